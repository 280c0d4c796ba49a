import { expect, test } from 'vitest';
import type { Figures } from '../../core/schema/run.ts';
import { parseScrape } from '../transport/prometheus.ts';
import { phaseMetrics } from './phases.ts';

const metricsOf = (lines: string[], ok = 10) =>
  phaseMetrics([parseScrape(''), parseScrape(lines.join('\n'))], {
    requests: { ok, sent: 10 } as Figures['requests'],
  });

test("SGLang's prefill is one stage of a histogram, which each tensor-parallel rank repeats", () => {
  const metrics = metricsOf([
    'sglang:prompt_tokens_total 100',
    'sglang:queue_time_seconds_sum{tp_rank="0"} 1',
    'sglang:queue_time_seconds_sum{tp_rank="1"} 1',
    'sglang:per_stage_req_latency_seconds_sum{stage="prefill_forward",tp_rank="0"} 2',
    'sglang:per_stage_req_latency_seconds_sum{stage="prefill_forward",tp_rank="1"} 2',
    'sglang:per_stage_req_latency_seconds_sum{stage="request_process",tp_rank="0"} 7',
    'sglang:inter_token_latency_seconds_sum 3',
  ]);
  expect(metrics).toEqual({
    server_queue_ms: 100,
    server_prefill_ms: 200,
    server_decode_ms: 300,
    preemptions_per_request: 0,
  });
});

const LLAMA = [
  'llamacpp:prompt_seconds_total 0.5',
  'llamacpp:tokens_predicted_seconds_total 2',
  'llamacpp:tokens_predicted_total 300',
  'llamacpp:n_decode_total 100',
];

test('llama.cpp gives no queue time and no preemptions', () => {
  expect(metricsOf(LLAMA)).toEqual({
    server_prefill_ms: 50,
    server_decode_ms: 200,
    server_tokens_per_step: 3,
  });
});

test('a trial with many failures has no times', () => {
  expect(metricsOf(LLAMA, 8)).toEqual({});
});
