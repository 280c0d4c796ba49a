/** A nightly suite that is held against one of its own servers, and against its history. */

import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { run } from '../../src/index.ts';
import { gitIn } from '../support/git.ts';
import { BUSY_MACHINE, scratch } from '../support/product.ts';
import { serve } from '../support/scripted.ts';
import { project } from '../support/suites.ts';

const [CORE] = os.cpus();

afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
});

/** The gated figure is the hit rate that each server reports, so no verdict depends on a clock. */
async function nightly(more = {}) {
  const hits = { direct: 0, routed: 0 };
  const serverOf = async (name) => {
    const { url } = await serve((call) =>
      call.stream({ more: { prompt_tokens_details: { cached_tokens: hits[name] } } }),
    );
    return { url };
  };
  const made = project({
    servers: { direct: await serverOf('direct'), routed: await serverOf('routed') },
    workloads: { chat: { scenario: 'D(100,2)', prefix: 90 } },
    load: { concurrency: 1, requests: 2, warmup: 1 },
    audit: { ...BUSY_MACHINE, 'cache-hits': '100%' },
    baseline: ['direct', 'history'],
    gates: {
      threshold: { cache_hit_percent: '10%' },
      stored: { threshold: { cache_hit_percent: '30%' } },
    },
    ...more,
  });
  gitIn(made.cwd).commit();

  const kept = scratch();
  /** Each night has a new runner, whose store holds only two files of each earlier run. */
  const night = async (direct, routed, cpu = 'EPYC') => {
    Object.assign(hits, { direct, routed });
    vi.spyOn(os, 'hostname').mockReturnValue(`runner-${readdirSync(kept).length + 1}`);
    vi.spyOn(os, 'cpus').mockReturnValue([{ ...CORE, model: cpu }]);
    syncBuiltinESMExports();
    const out = scratch();
    cpSync(kept, out, { recursive: true });
    const result = await run(made.file, { out });
    for (const file of ['run.json', 'inventory.json'])
      cpSync(join(out, result.id, file), join(kept, result.id, file));
    const summary = readFileSync(join(out, result.id, 'summary.md'), 'utf8');
    return { ...result, summary };
  };
  return { ...made, night };
}

const verdictsOf = ({ gates }) =>
  gates.map(({ server, against, outcome }) => `${server} against ${against}: ${outcome}`);

test('the third night is held against the first two, on a new host each night', async () => {
  const { night } = await nightly();
  const first = await night(40, 40);
  expect(first).toMatchObject({ exit_code: 0, passed: false });
  expect(first.reason).toContain('There is no earlier night.');
  expect(verdictsOf(first)).toEqual([
    'routed against direct: passed',
    'direct against history: inconclusive',
    'routed against history: inconclusive',
  ]);

  expect(await night(48, 48)).toMatchObject({
    passed: true,
    reason: '3 gates passed. Held against 1 earlier night.',
  });

  // Both servers got worse alike, which only the history can show.
  const third = await night(20, 20);
  expect([first, third].map(({ provenance }) => provenance.host.name)).toEqual([
    'runner-1',
    'runner-3',
  ]);
  expect(verdictsOf(third)).toEqual([
    'routed against direct: passed',
    'direct against history: failed',
    'routed against history: failed',
  ]);
  expect(third.gates[1]).toMatchObject({ nights: 2, baseline: expect.closeTo(Math.sqrt(40 * 48)) });
  expect(third.exit_code).toBe(1);
  expect(third.reason).toContain('It was held against 2 earlier nights.');
});

test('a night on another CPU starts a history of its own, and is still held against the other server', async () => {
  const { night } = await nightly();
  await night(80, 80);
  const other = await night(40, 20, 'Xeon');
  expect(verdictsOf(other)).toEqual([
    'routed against direct: failed',
    'direct against history: inconclusive',
    'routed against history: inconclusive',
  ]);
  expect(other.reason).toMatch(
    /^Failed: routed chat c=1 threshold cache_hit_percent against direct/,
  );
  expect(other.summary).toContain('Why routed on chat at 1 user failed against direct');

  const back = await night(80, 80);
  expect(back.gates[1]).toMatchObject({ outcome: 'passed', nights: 1, baseline: 80 });
});

test('a cache that never hits is named as the cause', async () => {
  const { night } = await nightly();
  const { exit_code, reason } = await night(80, 0);
  expect(exit_code).toBe(1);
  expect(reason).toContain('The cache had no hits');
});

test.each([
  [{ gates: { threshold: { 'ttft_ms.p50': '10%' } } }, 'under "gates.stored"'],
  [{ baseline: 'history' }, 'need two baselines'],
  [{ baseline: ['drect', 'history'] }, 'drect'],
])('%j is refused', async (change, message) => {
  const { ask } = await nightly(change);
  const { code, stdout, stderr } = await ask('plan');
  expect(code).toBe(2);
  expect(stdout + stderr).toContain(message);
});

test('a filter that selects a server also selects the one that it is held against', async () => {
  const { ask } = await nightly();
  const { json } = await ask('plan', ['--server', 'routed']);
  expect(json.cells.map(({ server }) => server)).toEqual(['direct', 'routed']);
});
