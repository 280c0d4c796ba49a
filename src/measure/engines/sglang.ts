import type { EngineDefinition } from './engine.ts';
import { byVariables, flagIn, type Launch } from './speculation.ts';

/** SGLang refuses `real-draft-token` unless the draft is a chain (`speculative/eagle_utils.py`). */
function tokenModeOf(launch: Launch): string {
  const algorithm = String(flagIn(launch, '--speculative-algorithm')).toLowerCase();
  // DFlash and DSpark reset the top-k to 1, and an n-gram draft is always a tree.
  const branches =
    !['dflash', 'dspark'].includes(algorithm) &&
    Number(flagIn(launch, '--speculative-eagle-topk')) > 1;
  return branches || algorithm === 'ngram' ? 'fixed' : 'real-draft-token';
}

export const sglang = {
  title: 'SGLang',
  checked: { version: '1.0.1', by: 'running' },
  start: {
    command:
      'sglang serve --model-path "$MODEL" --host 127.0.0.1 --port "$PORT" --enable-metrics --enable-cache-report',
    model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  },
  command: /sglang/,
  version: { route: '/server_info', field: 'version' },
  settings: {
    route: '/server_info',
    volatile: ['internal_states', 'startup_time', 'launch_command', 'instance_id', 'kv_events'],
  },
  flags: {
    chatTemplate: 'a --chat-template',
    metrics: '--enable-metrics',
    cachedTokens: '--enable-cache-report',
    longerContext: 'a larger --context-length',
  },
  dialect: {
    signs: { owners: ['sglang'] },
    continuousUsage: true,
    forcedBy: { responses: 'none' },
    ignoresModelName: true,
    parity: {
      takesIds: true,
      takesLists: true,
      takesCacheSalt: true,
      fields: { top_k: -1, min_p: 0, repetition_penalty: 1 },
      idFields: { completions: { return_token_ids: true } },
      usualTopK: 20,
    },
  },
  cachesPrompts: true,
  gaugeLag: { period: '40 decode steps', remedy: '--decode-log-interval 1' },
  metricPrefix: 'sglang',
  metrics: {
    running: ['num_running_reqs'],
    queued: ['num_queue_reqs'],
    kvUse: ['token_usage'],
    acceptanceLength: ['spec_accept_length'],
    inputTokens: ['prompt_tokens'],
    outputTokens: ['generation_tokens'],
    cacheHits: ['cached_tokens'],
    cacheQueries: ['prompt_tokens'],
    countsCacheHits: ['sglang:prompt_tokens'],
    preemptions: ['num_retracted_requests'],
    countsPreemptions: ['sglang:prompt_tokens'],
    queueSeconds: ['queue_time_seconds_sum'],
    prefillSeconds: ['per_stage_req_latency_seconds_sum{stage="prefill_forward"}'],
    // It has no stage for decode, but the gaps between tokens add up to that.
    decodeSeconds: ['inter_token_latency_seconds_sum'],
    verifyCalls: ['spec_verify_calls'],
  },
  repeatingLabels: {
    // Each of these ranks runs a scheduler over the same requests. Each dp_rank has its own.
    all: [
      'tp_rank',
      'pp_rank',
      'moe_ep_rank',
      'ep_rank',
      'attn_tp_rank',
      'attn_cp_rank',
      'cp_rank',
    ],
    // A gauge has its total under priority="", and its parts under each priority.
    gauges: ['priority'],
  },
  // It takes a worker that ends on TERM for a crash. It looks for a TERM every 5 s, and waits
  // another 5 s if a request is left (`sigterm_watchdog` in tokenizer_manager.py).
  stopping: { termTo: 'leader', delayMs: 10_000 },
  speculation: {
    draftTokens(args) {
      const algorithm = String(args['--speculative-algorithm']).toLowerCase();
      if (algorithm === 'dspark') return args['--speculative-dspark-block-size'];
      if (algorithm === 'dflash') return Number(args['--speculative-num-draft-tokens']) - 1;
      return args['--speculative-num-steps'];
    },
    ...byVariables((length, launch) => ({
      SGLANG_SIMULATE_ACC_LEN: String(length),
      SGLANG_SIMULATE_ACC_METHOD: 'match-expected',
      SGLANG_SIMULATE_ACC_TOKEN_MODE: tokenModeOf(launch),
    })),
  },
} satisfies EngineDefinition;
