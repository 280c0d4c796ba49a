import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { gatherResults } from './read.ts';

const SUMMARY = 'profile_export_aiperf.json';
const WARM = { name: 'heat', kind: 'warmup', concurrency: 1, requests: 3 };
const LOW = { name: 'low', kind: 'profiling', concurrency: 2, requests: 10 };
const HIGH = { name: 'high', kind: 'profiling', concurrency: 8, requests: 40 };

/** Returns the files of a run, as AIPerf 0.13 lays them out. */
function filesOf(phases, summary = SUMMARY) {
  const summaryOf = (own) => ({
    aiperf_version: '0.13.0',
    request_count: { avg: own.reduce((sum, { requests }) => sum + requests, 0) },
    input_config: { phases },
  });
  const entries = phases.map(({ name, kind }) => ({ phase_name: name, phase_kind: kind }));
  const files = {
    [summary]: summaryOf(phases.filter(({ kind }) => kind === 'profiling')),
    'phase_manifest.json': { schema_version: 1, phases: entries },
    'inputs.json': {},
  };
  for (const phase of phases) {
    files[`phases/${phase.name}/${summary}`] = summaryOf([phase]);
    files[`phases/${phase.name}/server_metrics.json`] = {};
  }
  return files;
}

/** Returns the concurrency and the requests of each run's cells. No file may be reported as bad. */
function importOf(files, below = '.') {
  const folder = scratch();
  for (const [name, data] of Object.entries(files).filter(([, own]) => own)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), JSON.stringify(data));
  }
  return gatherResults([join(folder, below)], expect.unreachable).map(({ run }) =>
    run.cells.map(({ load, requests }) => `${load.concurrency ?? 'unknown'}: ${requests.ok}`),
  );
}

test.each([
  ['a warm-up and a measured phase', filesOf([WARM, LOW]), ['2: 10']],
  ['two measured phases', filesOf([WARM, LOW, HIGH]), ['2: 10', '8: 40']],
  [
    "a lost phase's summary",
    { ...filesOf([LOW, HIGH]), [`phases/high/${SUMMARY}`]: null },
    ['unknown: 50'],
  ],
  [
    'a lost summary of the whole',
    { ...filesOf([WARM, LOW]), [SUMMARY]: null, 'inputs.json': null },
    ['2: 10'],
  ],
  [
    'a prefix',
    { ...filesOf([WARM, LOW], 'a.json'), 'a.jsonl': {}, 'a_timeslices.json': {} },
    ['2: 10'],
  ],
  [
    'an aggregate',
    { ...filesOf([WARM, LOW]), 'aggregate/profile_export_aiperf_aggregate.json': {} },
    ['2: 10'],
  ],
])('a folder with %s is one run', (_, files, cells) => {
  expect(importOf(files)).toEqual([cells]);
});

test("a search among the phases leaves out the warm-up, and finds each phase's own load", () => {
  expect(importOf(filesOf([WARM, LOW, HIGH]), 'phases')).toEqual([['8: 40'], ['2: 10']]);
});
