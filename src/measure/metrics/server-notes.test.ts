import { expect, test } from 'vitest';
import { ENGINES } from '../engines/engines.ts';
import { parseScrape } from '../transport/prometheus.ts';
import { laggingGauges, preemptions } from './server-notes.ts';

test.each(['vllm:num_preemptions_total', 'sglang:num_retracted_requests_total'])(
  'a growth of %s is noted',
  (name) => {
    const noteOn = (after: number) =>
      preemptions([`${name} 2`, `${name} ${after}`].map(parseScrape));
    expect(noteOn(5)).toMatchObject({
      severity: 'note',
      message: expect.stringMatching(/3 times/),
    });
    expect(noteOn(2)).toBeUndefined();
  },
);

test("SGLang's gauges are noted if they show 0.5 of 4 requests, and not if 2.3 or if they are queued", () => {
  const fourInFlight = { metrics: { requests_per_s: 2, e2e_ms: { mean: 2000 } } };
  const noteOn = (running: number, queued = 0) =>
    laggingGauges(
      { server_running_mean: running, server_queue_mean: queued },
      fourInFlight,
      ENGINES.sglang,
    );
  expect(noteOn(0.5)?.message).toMatch(/--decode-log-interval 1/);
  expect([noteOn(2.3), noteOn(1, 3)]).toEqual([undefined, undefined]);
});
