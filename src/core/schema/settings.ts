/** Settings after their defaults are filled in. They are stored with each cell. */

import type { JsonObject } from '../base/json.ts';
import type { Resolved } from '../options/option.ts';
import type { REQUESTS } from '../options/requests.ts';
import type { Api } from './apis.ts';
import type { LoggedPart } from './request-kind.ts';
import type { Stage } from './stages.ts';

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

export const SPECULATING_ENGINES = [
  'sim',
  'vllm',
  'sglang',
  'tensorrt-llm',
  'atom',
  'tilert',
  'tokenspeed',
] as const;
export type SpeculatingEngine = (typeof SPECULATING_ENGINES)[number];

export const ARRIVALS = ['poisson', 'constant', 'gamma'] as const;
export type Arrivals = (typeof ARRIVALS)[number];

/**
 * A load is a closed loop unless it has a rate or a speed. In an open loop, `concurrency` caps the
 * requests in flight.
 */
export interface Load {
  concurrency?: number;
  rate?: number;
  /** A trace is replayed this many times faster than it was recorded. */
  speed?: number;
  /** A search varies this quantity, and the other fields are then absent. */
  search?: 'rate' | 'concurrency';
  /** The load has these stages, like `30s:10,120s:10..100`, and its rate or concurrency is their highest level. */
  shape?: string;
  /** Another tool's file did not say what its load was. */
  unknown?: true;
}

export function isOpenLoop({ rate, speed }: Load): boolean {
  return rate !== undefined || speed !== undefined;
}

export function loadOf({ concurrency, rate, speed, search, shape }: Load): Load {
  return { concurrency, rate, speed, search, ...(shape && { shape }) };
}

/** After a duration has ended, requests get this long to finish unless `drain` says otherwise. */
export const DEFAULT_DRAIN_MS = 120_000;

export interface LoadSettings extends Load {
  stages?: Stage[];
  stage_unit?: 'rate' | 'concurrency';
  arrivals?: Arrivals;
  burstiness?: number;
  /** A search numbers its loads after the first from 1, and each number has arrivals of its own. */
  redraw?: number;
  /** A replay has this many arrivals per second on average. */
  replay_per_s?: number;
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

type SnakeCase<Name> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

type RequestOptions = Omit<Resolved<typeof REQUESTS>, 'timeout' | `${string}Timeout`>;

/** Each option of a request is stored under its name in snake case. One without a default is absent unless it is set. */
export type RequestSettings = {
  [Name in keyof RequestOptions as SnakeCase<Name>]: RequestOptions[Name];
} & {
  body: JsonObject;
  timeouts: Timeouts;
  /** A replayed log decides these parts of its requests. */
  as_logged?: LoggedPart[];
  /** Every request to the cell's API names its own model, so the server is probed with one of them. */
  probed_model?: string;
};

export interface Slo {
  ttft_ms?: number;
  tpot_ms?: number;
  e2e_ms?: number;
}

/** Unless the user limits `slo_met_percent`, a load meets its SLO if this percentage of its requests do. */
export const DEFAULT_SLO_MET_PERCENT = 99;

/** By default, a trial is suspect if more than this share of its requests failed. */
export const TOLERATED_FAILURES = 0.001;

/** By default, a trial is suspect if a latency at one end exceeds that at the other by this share. */
export const DEFAULT_DRIFT = 0.4;

/** The limits are shares from 0 to 1, except for those that end in `_ms`. */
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
  token_mismatch: number;
  rate_missed: number;
  rate_missed_lag_ms: number;
  drift?: number;
}

/** A file is represented here by the hash of its content. */
export interface PartSettings {
  scenario?: string;
  dataset?: string;
  turns?: number;
  think_ms?: number;
  tools?: number;
  prefix?: { share?: number; tokens?: number };
  prefixes?: number;
  window?: { from_ms: number; to_ms?: number };
  scale?: number;
  output_tokens?: number;
  block_tokens?: number;
  time_unit?: string;
  drop_over?: number;
  shuffle?: boolean;
  replies?: string;
  fields?: Record<string, string>;
  /** This covers the images that a dataset's rows name. */
  row_images?: string;
  session_start?: { from: number; to: number };
  session_warmup?: number;
  session_idle_cap_ms?: number;
  idle_cap_ms?: number;
  sub_agent_time?: string;
  batch?: number;
  images?: number;
  image_size?: { width: number; height: number };
  token_ids?: true;
  response_format?: string;
  /** Each model has its share of the requests. */
  models?: Record<string, number>;
  /** Only a part of a mix has these two. */
  api?: Api;
  stream?: boolean;
}

export interface WorkloadSettings extends PartSettings {
  /** A workload is named after its scenario or its file. */
  name: string;
  documents?: number;
  warm_rounds?: number;
  warm_order?: string;
  misses?: number;
  mix?: Record<string, PartSettings & { share: number }>;
  filler?: string;
  verbatim?: boolean;
  session_header?: string;
}

export interface Count {
  amount: number;
  per_user: boolean;
}

export interface SearchSettings {
  by: 'rate' | 'concurrency';
  /** A search either starts `from` a load and may go anywhere, or stays between a floor and a ceiling. */
  from?: number;
  floor?: number;
  ceiling?: number;
  /** All of the cell's trials together take at most this long. */
  time_ms?: number;
  /** The limits are keyed by the metric's address. */
  max: Record<string, number>;
  min: Record<string, number>;
  /** These counts apply to each load that the search tries. */
  requests?: Count;
  warmup?: Count;
}

export interface CellSettings {
  workload: WorkloadSettings;
  /** Whether any conversation has a second turn. */
  multi_turn: boolean;
  search?: SearchSettings;
  /** Gates refer to these counters of the server. */
  counters?: string[];
  tokenizer?: string;
  seed: number;
  load: LoadSettings;
  /** The user set `warmup` to 0, so the server is not warmed. A fingerprint leaves this out. */
  starts_cold?: true;
  request: RequestSettings;
  /** Sentinels are this share of the requests. `reference` is the hash of the file that they come from. */
  verify?: { share: number; reference?: string };
  slo?: Slo;
  audit: AuditLimits;
}
