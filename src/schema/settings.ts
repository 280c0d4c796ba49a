/** Settings after their defaults are filled in. They are stored with each cell. */
import type { JsonObject } from '../base/json.ts';

export const APIS = ['chat', 'completions'] as const;
export type Api = (typeof APIS)[number];

export const DIALECT_NAMES = [
  'vllm',
  'sglang',
  'tensorrt-llm',
  'llama.cpp',
  'mlx-lm',
  'ollama',
  'openai',
  'sim',
  'generic',
] as const;
export type DialectName = (typeof DIALECT_NAMES)[number];

export const ARRIVALS = ['poisson', 'constant', 'gamma'] as const;
export type Arrivals = (typeof ARRIVALS)[number];

/** Without a rate, the loop is closed. With one it is open, and `concurrency` is its cap. */
export interface Load {
  concurrency?: number;
  rate?: number;
}

export function describeLoad({ concurrency, rate }: Load): string {
  const users = concurrency && `c=${concurrency}`;
  return [rate && `${rate}/s`, users].filter(Boolean).join(' ') || 'all at once';
}

export function describeCell(cell: { server: string; workload: string; load: Load }): string {
  return `${cell.server} ${cell.workload} ${describeLoad(cell.load)}`;
}

export interface LoadSettings extends Load {
  arrivals?: Arrivals;
  burstiness?: number;
  requests?: number;
  duration_ms?: number;
  warmup: number;
  stagger_ms: number;
  drain_ms?: number;
}

export interface Timeouts {
  request_ms: number;
  first_token_ms: number;
  stall_ms: number;
}

export interface RequestSettings {
  api: Api;
  temperature: number;
  /** Absent: the dialect decides. */
  ignore_eos?: boolean;
  body: JsonObject;
  timeouts: Timeouts;
}

export interface Slo {
  ttft_ms?: number;
  tpot_ms?: number;
  e2e_ms?: number;
}

/** Shares from 0 to 1, apart from the durations. */
export interface AuditLimits {
  failed_requests: number;
  failed_requests_invalid: number;
  silent_tail: number;
  buffered_stream: number;
  short_output: number;
  input_drift: number;
  cache_hits: number;
  client_bound: number;
  client_bound_delay_ms: number;
  rate_missed: number;
  rate_missed_lag_ms: number;
}

export interface CellSettings {
  scenario: string;
  tokenizer?: string;
  seed: number;
  load: LoadSettings;
  request: RequestSettings;
  slo?: Slo;
  audit: AuditLimits;
}
