/** What a gate may say when its sides come from different runs. */

import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { compare, run } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { gitIn } from './support/git.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';
import { serve } from './support/scripted.ts';
import { project } from './support/suites.ts';

const LIMIT = { output_tokens_per_s: '5%' };
const QUIET = [1000, 1004, 997, 1002, 998, 1001];
const tight = (level, more = {}) => cellWith([level - 1, level, level + 1], more);

/** Holds a cell against the last of these runs, unless the options name another baseline. */
function after(levels, cell, options = {}) {
  const out = scratch();
  const runs = levels.map((level, day) => storeRun(out, [tight(level)], day + 1));
  const candidate = [storeRun(out, [cell], levels.length + 1)];
  return compare({ baseline: runs.slice(-1), candidate, out, maxRegression: LIMIT, ...options });
}

const outcomeAfter = async (levels, cell, options = {}) =>
  (await after(levels, cell, options)).gates[0].outcome;

test.each([470, 1000])('tight trials at %i decide nothing against one other run', async (level) => {
  const { exit_code, gates, comparisons } = await after([1000], tight(level));
  expect([exit_code, gates]).toMatchObject([3, [{ outcome: 'inconclusive', more_runs: 4 }]]);
  expect(gates[0].message).toMatch(/needs 4 more runs.*--against/);
  expect(comparisons[0].metrics.output_tokens_per_s.interval).toBeUndefined();
});

test('without history a threshold is judged, and an improvement is not', async () => {
  const { gates } = await after([1000], tight(470), { threshold: LIMIT, minImprovement: LIMIT });
  expect(gates.map(({ outcome }) => outcome)).toEqual(['inconclusive', 'failed', 'inconclusive']);
});

test.each([
  ['a quiet history', QUIET, tight(900), 'failed'],
  ['a quiet history', QUIET, tight(1000), 'passed'],
  ['a history that varies as much', [1000, 800, 1150, 870, 1200, 1000], tight(800), 'inconclusive'],
  ['a history with a step', [500, 502, 499, 501, 498, ...QUIET], tight(900), 'failed'],
  [
    'a quiet history, with a spike in one trial',
    QUIET,
    cellWith([1000, 600, 1000]),
    'inconclusive',
  ],
])('%s decides what a change from a stored run means', async (_, levels, cell, outcome) => {
  expect(await outcomeAfter(levels, cell)).toBe(outcome);
});

test('a slow night like an earlier one that passed by fails only once it has lasted', async () => {
  const nights = [...QUIET, 700, ...QUIET];
  const outcomes = [[], [700], [700, 700]].map((slow) =>
    outcomeAfter([...nights, ...slow], tight(700), { baseline: ['history'] }),
  );
  expect(await Promise.all(outcomes)).toEqual(['inconclusive', 'inconclusive', 'failed']);
});

test('a young history exits 0, and counts the runs that it needs', async () => {
  expect(await after([1000, 1000], tight(600), { baseline: ['history'] })).toMatchObject({
    exit_code: 0,
    passed: false,
    reason: expect.stringContaining('needs 3 more runs'),
  });
});

describe('two servers of one run', () => {
  const within = async (before, now) => {
    const baseline = [storeRun(scratch(), [before, { ...now, server: 'b' }])];
    const sides = { baseline, baselineServer: 'a', candidateServer: 'b' };
    return (await compare({ ...sides, maxRegression: LIMIT })).gates[0].outcome;
  };
  const steady = [...QUIET, 1003, 999, 1005, 996];

  test('are of different runs if one was reused', async () => {
    const reused = tight(1000);
    for (const trial of reused.trials) trial.reused_from = '20251231-000000-1';
    expect(await within(reused, tight(700))).toBe('inconclusive');
  });

  test('differ despite a spike in the baseline', async () => {
    const slower = steady.toReversed().map((value) => 0.92 * value);
    expect(await within(cellWith(steady.with(2, 500)), cellWith(slower))).toBe('failed');
  });

  test('do not pass if a few rounds put the mean past the limit', async () => {
    const stalling = steady.toReversed().with(2, 500).with(6, 500);
    expect(await within(cellWith(steady), cellWith(stalling))).toBe('inconclusive');
  });
});

test('commit:REF falls back to the nearest ancestor that measured each cell, and names it', async () => {
  const cwd = scratch();
  const { git } = gitIn(cwd);
  const [first, second] = ['first', 'second', 'third'].map((subject) => {
    git('commit', '-qm', subject, '--allow-empty');
    return git('rev-parse', 'HEAD');
  });
  const store = join(cwd, 'results');
  const other = { workload: 'other' };
  storeRun(store, [tight(2000)], 1, { commit: second });
  storeRun(store, [tight(1000), tight(500, other), tight(1, { workload: 'retired' })], 2, {
    commit: first,
  });
  const candidate = basename(storeRun(store, [tight(2000), tight(500, other)], 3));

  const flags = ['--candidate', candidate, '--threshold', 'output_tokens_per_s=5%', '--json'];
  const { json } = await runCommand(['compare', '--baseline', 'commit:main', ...flags], { cwd });
  expect(json.gates).toMatchObject(
    [second, first].map((commit) => ({
      outcome: 'passed',
      change: 0,
      message: expect.stringContaining(`nearest measured ancestor, ${commit.slice(0, 10)}`),
    })),
  );
});

test('publishing runs build the history with exit 0, while other runs exit 3', async () => {
  const { url } = await serve();
  const { file, cwd } = project({
    servers: { s: { url } },
    load: { concurrency: 1, requests: 1 },
    baseline: 'published',
    repeats: '1..9',
    gates: { 'max-regression': { 'e2e_ms.p50': '5%' } },
  });
  const seen = [];
  for (const publish of [true, true, false]) {
    const { exit_code, gates, cells } = await run(file, { out: join(cwd, 'results'), publish });
    seen.push([exit_code, gates[0].more_runs, cells[0].trials.length]);
  }
  expect(seen).toEqual([
    [0, 5, 1],
    [0, 4, 1],
    [3, 3, 1],
  ]);
});
