import { expect, test } from 'vitest';
import { resolveEndpoint } from './endpoint.ts';
import {
  acceptanceLengthOf,
  growthOf,
  keysOf,
  metricsEndpointOf,
  parseScrape,
  totalOf,
  withMetricsRoute,
} from './prometheus.ts';

test.each([
  '  \tvllm:num_requests_running 2',
  'vllm:num_requests_running {a="b"} 2',
  'vllm:num_requests_running{a="b"}2',
  'vllm:num_requests_running{ a = "b" , }\t2.0e0 1700000000\r\n',
  'vllm:num_requests_running{} +2',
  String.raw`vllm:num_requests_running{a="} 7 \" # \\"} 2`,
  'vllm:num_requests_running{a="b"} 2 # {trace_id="c"} 9 1700000000',
  'vllm:num_requests_running 2 # {trace_id="c"} 9',
  '# vllm:num_requests_running 9\nvllm:num_requests_running 2\n# EOF',
  'router:num_requests_running 3\nvllm:num_requests_running 2',
  'vllm_num_requests_running 2\nnum_requests_running 2\nvllm:num_requests_running 2',
  'gateway:num_requests_running 2\nrouter:num_requests_running 2',
  'sglang:num_running_reqs{priority=""} 2\nsglang:num_running_reqs{priority="0"} 2',
  'sglang:num_running_reqs{a="b", tp_rank = "0"} 2\nsglang:num_running_reqs{tp_rank="1",a="b"} 2',
  'trtllm_num_requests_running{model_name="m"} 2',
])('%j is 2 running requests', (text) => expect(totalOf(parseScrape(text), 'running')).toBe(2));

test("SGLang's queue is its total, and not that plus each priority's part", () => {
  const text = [
    ['', 4],
    ['0', 1],
    ['5', 3],
  ]
    .map(([priority, count]) => `sglang:num_queue_reqs{priority="${priority}"} ${count}`)
    .join('\n');
  expect(totalOf(parseScrape(text), 'queued')).toBe(4);
});

test.each([
  ['router:steps_total', 5],
  ['vllm_steps', 3],
  ['steps', 3],
  ['sglang:steps', 3],
])('a gate on the counter %s reads %i', (name, growth) => {
  const scrapes = ['', 'router:steps_total 5\nvllm:steps_total 3'].map(parseScrape);
  expect(growthOf(scrapes, keysOf(name))).toBe(growth);
});

test("SGLang's acceptance length is tokens over verify calls, and its gauge only without them", () => {
  const gauge =
    'sglang:spec_accept_length{dp_rank="0"} 1.5\nsglang:spec_accept_length{dp_rank="1"} 0';
  const counted = (tokens: number, calls: number) =>
    `${gauge}\nsglang:generation_tokens_total ${tokens}\nsglang:spec_verify_calls_total ${calls}`;
  expect(acceptanceLengthOf([counted(10, 2), counted(130, 50)].map(parseScrape))).toBe(2.5);
  expect(acceptanceLengthOf([gauge, gauge].map(parseScrape))).toBe(1.5);
});

test.each([
  ['http://h/v1/metrics', 'vllm', '/v1/metrics'],
  ['h:9/stats/prometheus?token=a', 'generic', '/stats/prometheus'],
  ['http://h/v1/models', 'generic', '/v1/models'],
  ['http://h/metrics/', 'tensorrt-llm', '/metrics/'],
  ['http://h/', 'tensorrt-llm', '/prometheus/metrics'],
  [undefined, 'tensorrt-llm', '/prometheus/metrics'],
] as const)('the metrics-url %s of %s has the path %s', (url, dialect, path) => {
  const endpoint = metricsEndpointOf(url, resolveEndpoint({ url: 'http://h' }, {}));
  expect(endpoint && withMetricsRoute(endpoint, dialect).metricsPath).toBe(path);
});
