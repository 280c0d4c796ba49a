/** Figures that must come out as a server's known costs say, however busy this machine is. */

import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import {
  alarmsOf,
  BUSY_MACHINE,
  benchAt,
  measure,
  recordsOf,
  startSim,
} from './support/product.ts';
import { serve } from './support/scripted.ts';
import { project } from './support/suites.ts';

const golden = { 'golden.yaml': 'm:\n  thinking_off: { 3: 2.5 }' };
const sim = (args, more) => ({ command: 'tokendyno sim --port "$PORT"', args, ...more });

test('a parser that swallows a quarter of the stream is found, and TPOT stays true', async () => {
  const args = {
    'draft-tokens': 3,
    'tool-call-parser': 'greedy',
    decode: '20ms',
    'decode-per-request': '0ms',
    prefill: '0ms',
  };
  const common = { speculative: { golden: 'golden.yaml', thinking: false, gate: false } };
  const servers = {
    parsing: sim(args, { ...common, throughput: { 'keep-parsers': true } }),
    dropped: sim(args, common),
  };
  const suite = project(
    { servers, workloads: { chat: 'D(20,201)' }, load: { concurrency: 25, requests: 25 } },
    golden,
  );
  const { json, store } = await suite.run();
  const [parsing, dropped] = json.cells;

  expect(alarmsOf(parsing).sort()).toEqual(['empty-responses', 'failed-requests', 'silent-tail']);
  // A step of 20 ms gives 2.5 tokens, and a busy machine can only slow that. The heard part alone gives 6 ms.
  expect(parsing.metrics.tpot_ms.mean).toBeGreaterThan(7.2);
  const whole = recordsOf(store, json, parsing.trials[0]).filter(({ status }) => status === 'ok');
  const decodeMs = whole.reduce((sum, { e2e_ms, ttft_ms }) => sum + e2e_ms - ttft_ms, 0);
  expect(parsing.metrics.tpot_ms.mean / (decodeMs / whole.length / 200)).toBeCloseTo(1, 1.3);
  expect(dropped.verdict).toBe('valid');
});

test('a search finds the concurrency at which replies get too slow', async () => {
  // A reply takes 200 ms beside up to 11 others, and 700 ms beside more.
  const server = await serve(async (call) => {
    await call.at(200);
    const together = server.calls.filter(
      ({ arrivedAt }) => Math.abs(arrivedAt - call.arrivedAt) < 190,
    );
    await call.stream({ ttftMs: together.length > 12 ? 700 : 0 });
  });
  const { url } = server;
  const flags = [
    '--search',
    'concurrency',
    '--max',
    'e2e_ms.p50=650ms',
    '--scenario',
    'D(20,4)',
    '--requests',
    '1x',
    ...Object.entries(BUSY_MACHINE).flatMap((limit) => ['--audit', limit.join('=')]),
  ];
  const { code, json } = await runCommand(['bench', '--url', url, '--json', ...flags]);
  const [{ metrics, trials }] = json.cells;

  expect([code, metrics.highest_concurrency]).toEqual([0, 12]);
  expect(trials[0].search).toMatchObject({ low: 12, high: 13, confirmed: true });
  expect(trials[0].search.points.filter(({ value }) => value === 12)).toHaveLength(2);
});

test('a search does not confirm a rate at which the queue grows, and judges throughput only at its end', async () => {
  // It serves a request every 25 ms, which is 40 a second, and catches up after a pause.
  let freeAt = 0;
  const script = (call) => {
    freeAt = Math.max(freeAt, call.arrivedAt) + 25;
    return call.stream({ ttftMs: freeAt - call.arrivedAt });
  };
  const { cell, run } = await measure(script, {
    search: 'rate',
    rate: 30,
    arrivals: 'constant',
    requests: 30,
    scenario: 'D(20,10)',
    max: { 'ttft_ms.p99': '1m' },
    min: { output_tokens_per_s: 320 },
  });
  expect(cell.metrics.highest_rate_per_s).toBeGreaterThan(35);
  expect(cell.metrics.highest_rate_per_s).toBeLessThan(48);
  expect(run.gates.map(({ outcome }) => outcome)).toEqual(['passed', 'passed']);
});

test("the server's own queue is reported", async () => {
  const url = await startSim('--max-batch', 2, '--decode', '10ms');
  const { cell } = await benchAt(url, { concurrency: 8, requests: 32, scenario: 'D(20,20)' });
  expect(cell.metrics).toMatchObject({
    server_queue_max: 6,
    // A scrape may fall between two batches.
    server_running_mean: expect.toSatisfy((mean) => mean > 1 && mean <= 2),
    kv_use_max_percent: 100,
  });
  expect(alarmsOf(cell)).toEqual([]);
});

test('warm documents are faster by what the cache saves', async () => {
  const url = await startSim('--prefill', '500us', '--decode', '10ms');
  const { cell, records } = await benchAt(url, {
    scenario: 'D(1000,2)',
    documents: 3,
    concurrency: 1,
  });

  // Cold: 500 ms of prefill and a step. Warm: a step, and the last block.
  expect(cell.metrics.cold_ttft_ms).toBeGreaterThan(510);
  expect(cell.metrics.ttft_speedup).toBeGreaterThan(4);
  expect(cell.metrics.warm_cache_hit_percent).toBeCloseTo(99.2);
  expect(records.map(({ part }) => part[0]).join('')).toBe('cccwwwwww');
  expect(alarmsOf(cell)).toEqual([]);
});
