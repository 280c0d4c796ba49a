import { expect, test } from 'vitest';
import { wasStreaming } from '../metrics/request.ts';
import { livenessAfter } from './liveness.ts';

/** Its tokens came at 100, 150 and 200 ms. */
const cutOffAt = (e2e_ms) => ({
  status: 'cut-off',
  ttft_ms: 100,
  gaps_us: [50_000, 50_000],
  e2e_ms,
});

test('a reply that keeps its pace is streaming, and one that has fallen silent is not', () => {
  expect([240, 900].map((ms) => wasStreaming(cutOffAt(ms)))).toEqual([true, false]);
});

test('a server that was still sending tokens is slow, and is asked nothing', async () => {
  expect(await livenessAfter([cutOffAt(240)])).toMatchObject({
    isServing: true,
    finding: { code: 'too-slow' },
  });
});

test("slowness does not excuse a server's own errors", async () => {
  const failed = { status: 'failed', error: { cause: 'http-error', http_status: 500 } };
  expect(await livenessAfter([cutOffAt(240), failed])).toEqual({ isServing: false });
});
