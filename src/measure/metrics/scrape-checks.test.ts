import { expect, test } from 'vitest';
import { parseScrape, totalOf } from '../transport/prometheus.ts';
import { countedCachedIn } from './cache-counters.ts';
import { serverMetrics } from './observed.ts';
import { checkScrapes } from './scrape-checks.ts';

const sampled = (texts) => texts.map((text, atMs) => ({ atMs, value: parseScrape(text) }));

/** Four users, whose requests all succeeded. */
function observe(...texts) {
  const { usable, findings } = checkScrapes(sampled(texts), { ok: 9, sent: 9, peak_in_flight: 4 });
  return {
    ...serverMetrics(usable, []),
    findings: findings.map(({ code, severity }) => `${code} ${severity}`),
  };
}

test.each([
  [['tp_rank="0"', 'tp_rank="1"', 'tp_rank="2"'], 3],
  [['model_name="m",pp_rank="0",moe_ep_rank="0"', 'model_name="m",pp_rank="1",moe_ep_rank="1"'], 3],
  [['priority="",tp_rank="0"', 'priority="1",tp_rank="0"'], 3],
  [['dp_rank="0",tp_rank="0"', 'dp_rank="0",tp_rank="1"', 'dp_rank="1",tp_rank="2"'], 6],
  [['tp_rank="0",dp_rank="0"', 'tp_rank="0",dp_rank="1"'], 6],
  [['engine="0"', 'engine="1"'], 6],
  [['model_name="a",tp_rank="0"', 'model_name="b",tp_rank="0"'], 6],
])('3 requests under each of %j are %i in all', (labels, total) => {
  const text = labels.map((set) => `sglang:num_running_reqs{${set}} 3`).join('\n');
  expect(totalOf(parseScrape(text), 'running')).toBe(total);
});

test('counters add up over priorities, and not over ranks', () => {
  const text = ['priority="",tp_rank="0"', 'priority="",tp_rank="1"', 'priority="1",tp_rank="0"']
    .map((set) => `sglang:prompt_tokens_total{${set}} 10`)
    .join('\n');
  expect(totalOf(parseScrape(text), 'inputTokens')).toBe(20);
});

const vllm = (running, tokens = 0, kv = 0.5) =>
  `vllm:num_requests_running ${running}\nvllm:generation_tokens_total ${tokens}\nvllm:kv_cache_usage_perc ${kv}`;

test('a healthy server raises nothing, even if a gauge lags by a request or is NaN when idle', () => {
  expect(observe(vllm(0, 0, 'NaN'), vllm(5, 10), vllm(3, 10), vllm(0, 30))).toMatchObject({
    server_running_mean: 4,
    findings: [],
  });
});

test('a counter that falls and then rises past its start gives no figure', () => {
  expect(observe(vllm(0, 100), vllm(2, 20), vllm(2, 150), vllm(0, 200))).toMatchObject({
    server_running_mean: undefined,
    kv_use_max_percent: undefined,
    findings: ['metrics-inconsistent suspect'],
  });
});

test.each([
  [[24, 24], 'suspect'],
  [[24, 4], 'note'],
])('%j running of four users give no figure, and a %s', (running, severity) => {
  expect(observe(vllm(0), ...running.map((count) => vllm(count)), vllm(0))).toMatchObject({
    server_running_mean: undefined,
    findings: [`metrics-inconsistent ${severity}`],
  });
});

test.each(['NaN', '+Inf', '-1', '50'])('a KV use of %s gives no figure, and a note', (use) => {
  expect(observe(vllm(0), vllm(4, 0, use), vllm(4), vllm(0))).toMatchObject({
    server_running_mean: 4,
    kv_use_max_percent: undefined,
    findings: ['metrics-unknown note'],
  });
});

test.each([
  ['tokens', 800, 1000, 800],
  ['blocks', 40, 50, 800],
  ['tokens, with preempted requests that find their own', 500, 1500, 0],
])('cache hits are read from counters of %s', (_, hits, queries, cached) => {
  const after = `vllm:prefix_cache_hits_total ${hits}\nvllm:prefix_cache_queries_total ${queries}`;
  expect(countedCachedIn(['', after].map(parseScrape), 1000)).toBe(cached);
});
