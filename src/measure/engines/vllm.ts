import { isEqual, omitBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { isObject, type JsonObject, parseObject } from '../../core/base/json.ts';
import type { Arguments } from '../../core/schema/server.ts';
import type { EngineDefinition } from './engine.ts';
import { flagIn } from './speculation.ts';

const CONFIG = '--speculative-config';

/** A suite may write the config as a map or as JSON text. */
function configIn({ [CONFIG]: value }: Arguments): JsonObject | undefined {
  return typeof value === 'string' ? parseObject(value) : isObject(value) ? value : undefined;
}

const METHOD = 'rejection_sample_method';
const LENGTH = 'synthetic_acceptance_length';
const RATES = 'synthetic_acceptance_rates';

/** vLLM takes a key of the config with hyphens too, and a null as not given. */
function without(config: JsonObject, keys: string[]): JsonObject {
  const isRemoved = (value: unknown, key: string | number): boolean =>
    value !== null && keys.includes(String(key).replaceAll('-', '_'));
  return omitBy(config, isRemoved) as JsonObject;
}

function valueIn(config: JsonObject | undefined, key: string): unknown {
  return config?.[key] ?? config?.[key.replaceAll('_', '-')];
}

export const vllm = {
  title: 'vLLM',
  checked: { version: '0.36.0', by: 'running' },
  start: {
    command: 'vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT" --enable-prompt-tokens-details',
    model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  },
  command: /vllm/,
  version: { route: '/version', field: 'version' },
  // The route exists only with VLLM_SERVER_DEV_MODE=1.
  settings: {
    route: '/server_info',
    query: 'config_format=json',
    volatile: [
      'instance_id',
      'engine_id',
      'cache_dir',
      'local_cache_dir',
      'compilation_time',
      'system_env',
    ],
  },
  flags: {
    chatTemplate: 'a --chat-template',
    metrics: 'its default logging, without --disable-log-stats',
    cachedTokens: '--enable-prompt-tokens-details',
    toolChoice: '--enable-auto-tool-choice and a --tool-call-parser',
    longerContext: 'a larger --max-model-len',
  },
  dialect: {
    signs: { owners: ['vllm', 'vllm-frontend-rs'] },
    continuousUsage: true,
    forcedBy: { messages: 'min_tokens' },
    parity: {
      takesIds: true,
      takesLists: true,
      takesCacheSalt: true,
      fields: { top_k: -1, min_p: 0, repetition_penalty: 1 },
      idFields: { completions: { return_token_ids: true }, chat: { return_token_ids: true } },
      idOnlyFields: { return_tokens_as_token_ids: true },
      usualTopK: 20,
      scoresPrompts: true,
    },
  },
  cachesPrompts: true,
  metricPrefix: 'vllm',
  metrics: {
    running: ['num_requests_running'],
    queued: ['num_requests_waiting'],
    kvUse: ['kv_cache_usage_perc', 'gpu_cache_usage_perc'],
    inputTokens: ['prompt_tokens'],
    outputTokens: ['generation_tokens'],
    cacheHits: ['prefix_cache_hits', 'gpu_prefix_cache_hits'],
    cacheQueries: ['prefix_cache_queries', 'gpu_prefix_cache_queries'],
    connectorHits: ['external_prefix_cache_hits'],
    connectorQueries: ['external_prefix_cache_queries'],
    transferredTokens: ['prompt_tokens_cached_by_source{source="p2p"}'],
    preemptions: ['num_preemptions'],
    queueSeconds: ['request_queue_time_seconds_sum'],
    prefillSeconds: ['request_prefill_time_seconds_sum'],
    decodeSeconds: ['request_decode_time_seconds_sum'],
    steps: ['iteration_tokens_total_count'],
    drafts: ['spec_decode_num_drafts'],
    acceptedTokens: ['spec_decode_num_accepted_tokens'],
    draftTokens: ['spec_decode_num_draft_tokens'],
    verifiedTokens: ['spec_decode_num_verified_tokens'],
    acceptedByPosition: ['spec_decode_num_accepted_tokens_per_pos'],
  },
  // Its labels are model_name and engine, which is the data-parallel rank, and both add up.
  repeatingLabels: { all: [] },
  speculation: {
    // vLLM refuses this flag without a tool parser.
    parserFlags: { '--enable-auto-tool-choice': 'switch' },
    draftTokens: (args) => valueIn(configIn(args), 'num_speculative_tokens'),
    synthetic({ args, env }, length) {
      const config = configIn(args);
      if (!config) {
        throw new UsageError(
          `synthetic acceptance goes inside ${CONFIG}, so write that under args, as a map.`,
        );
      }
      // vLLM refuses rates beside a length (`config/speculative.py`).
      const synthetic = { ...without(config, [RATES]), [METHOD]: 'synthetic', [LENGTH]: length };
      return { env, args: { ...args, [CONFIG]: synthetic } };
    },
    real(launch) {
      const { args, env } = launch;
      const config = configIn(args);
      if (!config) return { args, env };
      // vLLM refuses a length or rates with any method but the synthetic one.
      const rest = without(config, [LENGTH, RATES]);
      if (valueIn(config, METHOD) !== 'synthetic')
        return { env, args: isEqual(rest, config) ? args : { ...args, [CONFIG]: rest } };

      // DFly refuses `block`. For other methods it is a part of users' fingerprints.
      const isDfly = (config.method ?? flagIn(launch, '--spec-method')) === 'dfly';
      const real = { ...without(rest, [METHOD]), [METHOD]: isDfly ? 'standard' : 'block' };
      return { env, args: { ...args, [CONFIG]: real } };
    },
  },
} satisfies EngineDefinition;
