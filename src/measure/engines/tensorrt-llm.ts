import type { EngineDefinition } from './engine.ts';
import { byVariables } from './speculation.ts';

export const tensorrtLlm = {
  title: 'TensorRT-LLM',
  checked: { version: 'commit 045fe24', by: 'reading' },
  start: {
    command: 'trtllm-serve "$MODEL" --host 127.0.0.1 --port "$PORT"',
    model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  },
  command: /trtllm|tensorrt/,
  version: { route: '/version', field: 'version' },
  flags: {
    metrics: 'return_perf_metrics and enable_iter_perf_stats set to true in its YAML options',
  },
  dialect: { signs: { owners: ['tensorrt_llm'] }, continuousUsage: true },
  cachesPrompts: true,
  // Its /metrics is JSON.
  metricsRoute: '/prometheus/metrics',
  metricPrefix: 'trtllm',
  metrics: {
    running: ['num_requests_running'],
    queued: ['num_requests_waiting'],
    kvUse: ['kv_cache_utilization'],
    acceptanceLength: ['spec_decode_acceptance_length'],
    inputTokens: ['prompt_tokens'],
    outputTokens: ['generation_tokens'],
    queueSeconds: ['request_queue_time_seconds_sum'],
    prefillSeconds: ['request_prefill_time_seconds_sum'],
    decodeSeconds: ['request_decode_time_seconds_sum'],
    cacheHits: ['prompt_cached_tokens'],
    cacheQueries: ['prompt_tokens'],
    countsCacheHits: ['prompt_cached_tokens_per_request_count'],
  },
  // The number of draft tokens is set in a separate file, so the suite has to give it.
  speculation: {
    parserFlags: { '--tool-parser': 'value' },
    ...byVariables((length) => ({
      TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS: String(Number((length - 1).toFixed(6))),
    })),
  },
} satisfies EngineDefinition;
