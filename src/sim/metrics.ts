import type { Engine } from './engine.ts';

export interface Totals {
  promptTokens: number;
  cachedTokens: number;
}

/** In Prometheus's text format, with the names that vLLM uses. */
export function renderMetrics(engine: Engine, { promptTokens, cachedTokens }: Totals): string {
  const { running, waiting, batchShare, generatedTokens, drafts, acceptedTokens } =
    engine.describe();
  const values = {
    num_requests_running: running,
    num_requests_waiting: waiting,
    kv_cache_usage_perc: batchShare,
    prompt_tokens_total: promptTokens,
    generation_tokens_total: generatedTokens,
    prefix_cache_queries_total: promptTokens,
    prefix_cache_hits_total: cachedTokens,
    ...(drafts > 0 && {
      spec_decode_num_drafts_total: drafts,
      spec_decode_num_accepted_tokens_total: acceptedTokens,
    }),
  };
  return Object.entries(values)
    .map(([name, value]) => `sim:${name} ${value}\n`)
    .join('');
}
