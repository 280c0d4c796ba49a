import { setTimeout } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { play } from '../src/measure/load/play.ts';
import { Threads } from '../src/measure/load/threads.ts';
import { resolveEndpoint } from '../src/measure/transport/endpoint.ts';
import { shapeRequests } from '../src/measure/transport/request.ts';
import { alarmsOf, benchAt, findingOf, measure, start } from './support/product.ts';
import { serve } from './support/scripted.ts';

const slowly = (ttftMs) => (call) => call.stream({ ttftMs });
const gapsBetween = (calls) =>
  calls.slice(1).map((call, at) => call.arrivedAt - calls[at].arrivedAt);

describe('an open loop', () => {
  test('keeps to an absolute schedule, and reports its rate and lag', async () => {
    const options = { rate: 200, arrivals: 'constant', requests: 400 };
    const { cell, records, server } = await measure(undefined, options);

    expect(records.map((record) => record.due_ms)).toEqual(records.map((_, index) => 5 * index));
    expect(records.every((record) => record.written_ms >= record.due_ms)).toBe(true);
    // Sleeps that add up lose about a millisecond each, so most late requests would be 300 ms late.
    const lastWaitsMs = records.slice(-100).map((record) => record.written_ms - record.due_ms);
    expect(Math.min(...lastWaitsMs)).toBeLessThan(100);
    const spanS = (server.calls.at(-1).arrivedAt - server.calls[0].arrivedAt) / 1000;
    expect(cell.metrics.sent_per_s / (400 / spanS)).toBeCloseTo(1, 0.5);
    expect(cell.metrics.wait_ms.n).toBe(400);
  });

  test('does not wait for replies', async () => {
    // No reply comes until all ten requests have arrived.
    const server = await serve((call) =>
      vi.waitUntil(() => server.calls.length === 10, 20_000).then(() => call.stream()),
    );
    const { cell } = await benchAt(server.url, {
      rate: 100,
      arrivals: 'constant',
      requests: 10,
    });
    expect([server.peak, cell.requests.ok]).toEqual([10, 10]);
  });

  test('counts the wait behind a cap, in latency from the due time and in SLOs', async () => {
    const load = { rate: 10, arrivals: 'constant', concurrency: 1, requests: 3 };
    const { cell } = await measure(slowly(500), {
      ...load,
      slo: { e2e: '800ms' },
      audit: undefined,
    });
    const { e2e_ms, e2e_from_due_ms: fromDue, slo_met_percent } = cell.metrics;

    const toSteps = (values) => values.map((ms) => Math.floor(ms / 400) * 400 + 100);
    expect(toSteps([fromDue.min, fromDue.p50, fromDue.max])).toEqual([500, 900, 1300]);
    expect(toSteps([e2e_ms.min, e2e_ms.max])).toEqual([500, 500]);
    expect(slo_met_percent).toBeCloseTo(100 / 3);
    expect(findingOf(cell, 'rate-missed').message).toMatch(/behind the cap of 1/);
  });
});

describe('a closed loop', () => {
  test('starts a request as soon as one ends, not a batch at a time', async () => {
    // The first reply waits for the third request, which a batch at a time would never send.
    const server = await serve(async (call) => {
      if (call.nth === 1) await vi.waitUntil(() => server.calls.length === 3, 20_000);
      await call.stream();
    });
    const { cell } = await benchAt(server.url, { concurrency: 2, requests: 3 });
    expect(cell.requests.ok).toBe(3);
  });

  test.each([1, 3])('holds its concurrency in warm-up too, on %i threads', async (threads) => {
    const options = { concurrency: 5, warmup: 12, requests: '3x', threads };
    const { server, cell } = await measure(slowly(250), options);
    expect([server.peak, server.calls.length]).toEqual([5, 27]);
    expect(cell.requests).toMatchObject({ sent: 15, ok: 15, peak_in_flight: 5 });
    expect(cell.trials[0].threads).toBe(threads);
  });

  test('can stagger its users, and records that', async () => {
    const options = { concurrency: 4, requests: 4, stagger: '600ms' };
    const { cell, records } = await measure(slowly(600), options);
    expect(records.map((record) => record.due_ms)).toEqual([0, 150, 300, 450]);
    expect(records.every((record) => record.written_ms >= record.due_ms)).toBe(true);
    expect(cell.settings.load.stagger_ms).toBe(600);
  });

  test('says when it never reached its concurrency', async () => {
    const { cell } = await measure(slowly(300), { concurrency: 8, requests: 3 });
    expect(findingOf(cell, 'rate-missed').message).toMatch(/At most 3 .* of the 8/);
  });
});

describe('the end of a load', () => {
  test('the first of count and duration stops new requests, and the rest drain', async () => {
    const byTime = await measure(slowly(500), { duration: '950ms', requests: 100 });
    expect(byTime.cell.requests).toMatchObject({ sent: 2, ok: 2 });
    const byCount = await measure(undefined, { duration: '1h', requests: 3 });
    expect(byCount.cell.requests.sent).toBe(3);
  });

  test('requests that outlast the drain are cut off, not failed', async () => {
    const script = (call) => (call.nth === 1 ? call.stream() : call.head());
    const { cell } = await measure(script, { duration: '300ms', drain: '50ms', requests: 9 });
    expect(cell.requests).toMatchObject({ sent: 2, ok: 1, failed: 0, cut_off: 1 });
  });

  test('a server that has died is not asked for the rest of the duration', async () => {
    const script = (call) => call.json(500, 'dead');
    const { cell } = await measure(script, { duration: '1h', requests: undefined });
    expect(alarmsOf(cell)).toEqual(['gave-up', 'failed-requests']);
  });
});

test("on the process's clock, a client that is kept from running says so, and by about how much", async () => {
  const trueMs = [];
  const server = await serve(async (call) => {
    client.child.kill('SIGSTOP');
    await call.stream({ ttftMs: 10 + 20 * (call.nth - 1) });
    trueMs.push(performance.now() - call.arrivedAt);
    await call.at(200);
    client.child.kill('SIGCONT');
  });
  const client = start(
    ['bench', '--url', server.url, '--requests', 10, '--scenario', 'D(9,2)', '--json'],
    { env: { TOKENDYNO_CLOCK: 'process' } },
  );
  const [cell] = (await client.ended).json.cells;

  const errorMs = cell.metrics.ttft_ms.mean - trueMs.reduce((a, b) => a + b) / trueMs.length;
  expect(alarmsOf(cell)).toContain('client-bound');
  expect(cell.metrics.client_delay_ms.mean / errorMs).toSatisfy(
    (ratio) => ratio > 0.5 && ratio < 2,
  );
});

test("a conversation's turns carry the server's replies, after their think time", async () => {
  const server = await serve(undefined);
  const endpoint = resolveEndpoint({ url: server.url }, {});
  const timeouts = { request_ms: 9000, first_token_ms: 9000, stall_ms: 9000 };
  const shape = shapeRequests(endpoint, 'generic', 'm', { api: 'chat', body: {}, timeouts });
  const turn = { inputTokens: 1, outputTokens: 3 };
  const turns = [
    { ...turn, messages: [{ role: 'user', content: 'one' }] },
    { ...turn, messages: [{ role: 'user', content: 'two' }], thinkMs: 100 },
  ];

  const threads = new Threads();
  await play(threads.take(1), {
    wire: { endpoint, shape, timeouts, reusesConnections: true, wantsText: false },
    load: { concurrency: 1, warmup: 0, stagger_ms: 0 },
    conversations: [{ index: 0, turns }].values(),
    usualInputTokens: 1,
    onFinished: () => {},
    onClock: () => {},
    signal: new AbortController().signal,
  }).finally(() => threads.close());

  expect(server.calls[1].body.messages).toEqual([
    { role: 'user', content: 'one' },
    { role: 'assistant', content: ' w w w' },
    { role: 'user', content: 'two' },
  ]);
  expect(gapsBetween(server.calls)[0]).toBeGreaterThanOrEqual(100);
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s keeps what was measured', async (signal, exitCode) => {
  const server = await serve((call) => (call.nth <= 7 ? call.stream() : call.head()));
  const client = start([
    'bench',
    '--url',
    server.url,
    '--concurrency',
    '1,2,4',
    '--requests',
    5,
    '--json',
  ]);
  await vi.waitUntil(() => server.calls.length === 9, { timeout: 20_000 });
  await setTimeout(50);
  client.child.kill(signal);

  const { code, json } = await client.ended;
  expect([code, json.status]).toEqual([exitCode, 'interrupted']);
  expect(json.cells.map(({ requests }) => [requests.ok, requests.cut_off])).toEqual([
    [5, 0],
    [2, 2],
    [0, 0],
  ]);
  expect(alarmsOf(json.cells[1])).toContain('interrupted');
  expect(alarmsOf(json.cells[2])).toEqual(['not-run']);
});
