import { expect, test } from 'vitest';
import { wattsIn } from '../server/power.ts';
import { parseScrape } from '../transport/prometheus.ts';
import { joulesBetween, serverMetrics } from './observed.ts';

const over = (...texts) =>
  serverMetrics(
    texts.map((text, at) => ({ atMs: at, value: parseScrape(text) })),
    [],
  );

test("vLLM's series are summed over their labels, and its counters differenced", () => {
  const scrape = (waiting, hits, drafts) => `# HELP vllm:num_requests_waiting Waiting.
vllm:num_requests_waiting{engine="0",model_name="a} b"} ${waiting}.0
vllm:num_requests_waiting{engine="1",model_name="a} b"} 1.0 1700000000
vllm:kv_cache_usage_perc{engine="0"} 0.5
vllm:kv_cache_usage_perc{engine="1"} 0.7
vllm:prefix_cache_hits_total{engine="0"} ${hits}
vllm:prefix_cache_hits_created{engine="0"} 1.7e+09
vllm:prefix_cache_queries_total{engine="0"} ${4 * hits}
vllm:spec_decode_num_drafts_total ${drafts}
vllm:spec_decode_num_accepted_tokens_total ${drafts === 10 ? 10 : 190}`;
  expect(
    over(scrape(0, 100, 10), scrape(2, 150, 50), scrape(6, 180, 80), scrape(0, 200, 110)),
  ).toMatchObject({
    server_queue_mean: 5,
    server_queue_max: 7,
    kv_use_max_percent: 60,
    server_cache_hit_percent: 25,
    acceptance_length: 2.8,
  });
});

test("SGLang's and llama.cpp's names are known", () => {
  const sglang =
    'sglang:num_queue_reqs{tp="0"} 3\nsglang:token_usage 0.25\nsglang:spec_accept_length 2.5';
  expect(over(sglang, sglang, sglang)).toMatchObject({
    server_queue_max: 3,
    kv_use_max_percent: 25,
    acceptance_length: 2.5,
  });
  const llama = 'llamacpp:requests_deferred 2\nllamacpp:requests_processing 4';
  expect(over(llama, llama, llama)).toMatchObject({
    server_queue_max: 2,
    server_running_mean: 4,
    kv_use_max_percent: undefined,
  });
});

test('energy is the area under the samples, and unknown across a gap', () => {
  const watts = [
    [0, 100],
    [1000, 300],
    [2000, 300],
    [6000, 300],
  ].map(([atMs, value]) => ({ atMs, value }));
  expect(joulesBetween(watts, 500, 1500)).toBe(0.5 * 250 + 0.5 * 300);
  expect(joulesBetween(watts, 500, 2500)).toBeUndefined();
  expect(joulesBetween(watts, -1, 500)).toBeUndefined();
});

test('watts are read for each device, unless one gives none', () => {
  expect(wattsIn('71.5\n120.25\n', 'nvidia-smi')).toEqual([71.5, 120.25]);
  expect(wattsIn('71.5\n[N/A]\n', 'nvidia-smi')).toBeUndefined();
  expect(
    wattsIn(
      'GPU: 0\n    POWER:\n        SOCKET_POWER: 139 W\n        GFX_VOLTAGE: N/A\nGPU: 1\n    POWER:\n        SOCKET_POWER: 141 W\n',
      'amd-smi',
    ),
  ).toEqual([139, 141]);
});
