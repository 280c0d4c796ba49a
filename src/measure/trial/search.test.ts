import { expect, test } from 'vitest';
import { measureCell } from './search.ts';

/** The kernel stamps the loads for which `isStamping` says so, unless the process's clock is asked for. */
async function searchWith(isStamping) {
  const loads = [];
  const measureLoad = async ({ target, recordsFile }) => {
    const clock = target.wire.clock ?? (isStamping(loads.length) ? 'kernel' : 'process');
    const requests = { sent: 50, ok: 50, failed: 0, cut_off: 0 };
    const metrics = { ttft_ms: { p99: 1 } };
    loads.push({ clock, records: recordsFile, verdict: 'valid', findings: [], requests, metrics });
    return loads.at(-1);
  };
  const search = { by: 'concurrency', floor: 1, ceiling: 8, max: { 'ttft_ms.p99': 10 }, min: {} };
  const plan = {
    settings: { search, load: { concurrency: 1, requests: 50 } },
    workload: { turns: 1 },
    target: { wire: {} },
    recordsFile: 'r.jsonl',
  };
  const trial = await measureCell(
    plan,
    { signal: new AbortController().signal, emit() {} },
    measureLoad,
  );
  const clockOf = ({ records }) => loads.find((load) => load.records === records).clock;
  return [trial.search.low, trial.clock, ...new Set(trial.search.points.map(clockOf))];
}

test.each([
  ['throughout', () => true, 'kernel'],
  ['only at first', (load) => load < 2, 'process'],
  ['only later', (load) => load > 0, 'process'],
])('the loads of a search share a clock if the kernel stamps %s', async (_, isStamping, clock) => {
  expect(await searchWith(isStamping)).toEqual([8, clock, clock]);
});
