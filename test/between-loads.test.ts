import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { resolveRequest } from '../src/core/options/resolve-request.ts';
import { prepareTarget } from '../src/measure/server/target.ts';
import { resolveEndpoint } from '../src/measure/transport/endpoint.ts';
import { awaitIdle } from '../src/measure/trial/leftovers.ts';
import { alarmsOf, benchAt, measure } from './support/product.ts';
import { serve } from './support/scripted.ts';
import { fake, project } from './support/suites.ts';

describe('warming', () => {
  test('a server that compiles at its first reply does so before it is measured', async () => {
    let compiled: Promise<number> | undefined;
    const script = async (call) => {
      compiled ??= setTimeout(1000).then(() => performance.now());
      await compiled;
      await call.stream();
    };
    const options = { concurrency: [3, 2], requests: 4, scenario: 'D(20,40)' };
    const { server } = await measure(script, options, { warm: script });
    expect(server.warming.map(({ maxTokens }) => maxTokens)).toEqual([8, 8, 8]);
    expect(server.calls[0].arrivedAt).toBeGreaterThan(await compiled);
  });

  test("a warmup of the user's replaces it, and 0 changes no fingerprint", async () => {
    const server = await serve();
    const cold = await benchAt(server.url, { warmup: 0 });
    await benchAt(server.url, { warmup: 2 });
    expect([server.warming.length, server.calls.length]).toEqual([0, 4]);
    expect((await benchAt(server.url)).cell.fingerprint).toBe(cold.cell.fingerprint);
  });

  test('each launch is warmed once', async () => {
    const workloads = { chat: 'D(20,4)', text: { scenario: 'D(20,4)', api: 'completions' } };
    const server = fake({ TELLS_WARM_UP: '1' });
    const suite = project({ servers: { a: server, b: { ...server } }, workloads, repeats: 2 });
    await suite.run();
    const pidsOf = (kind) => suite.events(kind).map(({ pid }) => pid);
    expect(pidsOf('warm-up')).toEqual(pidsOf('start'));
  });
});

describe('a load that leaves requests behind', () => {
  const gauge = (running) => (call) =>
    call.target === '/metrics'
      ? call.json(200, `vllm:num_requests_running ${running()}\n`)
      : call.json(200, { data: [{ id: 'scripted' }] });

  test.each(['gauges', 'probes'])(
    'is finished before the next starts, as %s show',
    async (sign) => {
      let freeAt = 0;
      const isBusy = () => performance.now() < freeAt;
      const script = (call) => {
        if (call.nth > 1) return call.stream();
        freeAt = performance.now() + 1000;
      };
      const probe = (call) => call.stream({ ttftMs: Math.max(0, freeAt - call.arrivedAt) });
      const signs = sign === 'gauges' ? { get: gauge(() => Number(isBusy())) } : { probe };
      const { server } = await measure(script, { concurrency: [1, 2], drain: '100ms' }, signs);
      expect(server.calls[1].arrivedAt).toBeGreaterThanOrEqual(freeAt);
    },
  );

  test('is reported if the server never finishes them', async () => {
    const { url } = await serve(undefined, { get: gauge(() => 3) });
    const endpoint = resolveEndpoint({ url }, {});
    const controls = { signal: new AbortController().signal, env: {}, emit: () => {} };
    const settings = { endpoint, metricsEndpoint: endpoint, request: resolveRequest({}) };
    const target = await prepareTarget(settings, undefined, controls);
    expect(await awaitIdle(target, controls.signal, 100)).toMatchObject({
      code: 'server-busy',
      severity: 'suspect',
      message: expect.stringMatching(/100ms the server still held 3 requests/),
    });
  });
});

test.each([429, 503])('users wait as a %i tells them, and the cell is flagged', async (status) => {
  const script = (call) =>
    call.nth === 1 ? call.stream() : call.json(status, 'busy', 'Retry-After: 30\r\n');
  const options = { concurrency: 2, duration: '2s', requests: undefined };
  const { server, cell } = await measure(script, options);
  expect([server.calls.length, alarmsOf(cell)[0]]).toEqual([3, 'failed-requests']);
});

describe('the drain', () => {
  test('starts when the last turn is sent', async () => {
    const load = { turns: 5, think: '400ms', concurrency: 2, requests: 10, drain: '1s' };
    const { cell } = await measure(undefined, { scenario: 'D(50,5)', ...load });
    expect(cell.requests).toMatchObject({ sent: 10, ok: 10 });
  });

  test('waits for the last turn of every thread', async () => {
    // The first request takes longer than the drain. The other user is still sending meanwhile.
    const script = (call) => call.stream({ ttftMs: call.nth === 1 ? 1500 : 0 });
    const load = { concurrency: 2, threads: 2, requests: 2, stagger: '3s', drain: '1s' };
    expect((await measure(script, load)).cell.requests).toMatchObject({ ok: 2, cut_off: 0 });
  });

  test('starts although a conversation failed before its last turn', async () => {
    const script = (call) => {
      if (call.nth === 1) return call.json(500, 'broken');
      return call.nth === 2 ? call.stream() : call.head();
    };
    const { cell } = await measure(script, { turns: 2, requests: 4, drain: '100ms' });
    expect(cell.requests).toMatchObject({ sent: 3, failed: 1, cut_off: 1 });
  });
});
