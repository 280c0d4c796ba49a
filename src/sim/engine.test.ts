import { expect, test } from 'vitest';
import { Engine } from './engine.ts';
import type { SimOptions } from './options.ts';

test('with a batch of one, the second request queues for as long as the first one runs', async () => {
  const options = {
    prefill: 4,
    decode: 10,
    decodePerRequest: 0,
    jitter: 0,
    seed: 0,
    maxBatch: 1,
    draftTokens: 0,
  };
  const engine = new Engine(options as SimOptions);
  const play = () =>
    new Promise<void>((resolve) =>
      engine.submit({
        prefillTokens: 10,
        outputTokens: 4,
        onTokens: (_, isLast) => isLast && resolve(),
      }),
    );
  await Promise.all([play(), play()]);

  // A prefill takes 50 ms and a decode 30 ms. Late timers lengthen them, or shorten one by up to 5 ms.
  const metrics = engine.metrics();
  expect(metrics.request_queue_time_seconds_sum).toBeGreaterThan(0.07);
  expect(metrics.request_prefill_time_seconds_sum).toBeGreaterThan(0.085);
  expect(metrics.request_decode_time_seconds_sum).toBeGreaterThan(0.045);
  expect(metrics).toMatchObject({
    request_queue_time_seconds_count: 2,
    'request_prefill_time_seconds_bucket{le="0.01"}': 0,
    iteration_tokens_total_count: 8,
  });
});
