/** What an engine's file may declare. `engines.ts` lists those files. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { ForcingField } from '../../core/schema/request-shape.ts';
import type { Speculation } from './speculation.ts';

export interface EngineDefinition {
  /** The engine's name, as its makers write it. */
  title: string;
  /** The version that this row was checked against, by running it or only by reading its source. */
  checked: { version: string; by: 'running' | 'reading' };
  /** What `init` writes: the usual command, and a small model if one can be named without a download by hand. */
  start?: { command: string; model?: string };
  /** Matches a command or a container image that starts the engine. */
  command?: RegExp;
  /** A route beside the API that answers with JSON, and the field of it that holds the version. */
  version?: { route: string; field: string };
  settings?: SettingsRoute;
  /** How to start the engine so that it does what it leaves out by default. */
  flags?: Partial<Record<Switchable, string>>;
  /** Holds only what differs from the generic dialect. */
  dialect?: Partial<Dialect>;
  /** The engine reuses the start of an earlier prompt, unless it is told not to. */
  cachesPrompts?: boolean;
  /** The route of its Prometheus metrics, beside the API, if that is not `/metrics`. */
  metricsRoute?: string;
  /** The engine updates its gauges only periodically. `remedy` is the flag that makes it do so at each step. */
  gaugeLag?: { period: string; remedy: string };
  /** Some exporters start a series name with this and an underscore, in place of a colon. */
  metricPrefix?: string;
  /**
   * Prometheus series names without `_total`. The first one found is used. A name without a prefix
   * matches under any prefix, and one may end in a label, which selects among its series.
   */
  metrics?: Partial<Record<ServerMetric, string[]>>;
  /**
   * Series that differ only in these labels count the same requests, so the largest is the total.
   * Series that differ in any other label add up.
   */
  repeatingLabels?: { all: string[]; gauges?: string[] };
  speculation?: Speculation;
  /** This route beside the API lists LoRA adapters, which a request then chooses by id and not as its model. */
  adaptersRoute?: string;
  /** Without this, all of the engine's processes get TERM at once. */
  stopping?: Stopping;
}

/** A route beside the API that answers with the engine's settings, as JSON. */
export interface SettingsRoute {
  route: string;
  query?: string;
  /** These fields change from one launch or request to the next. A name matches at any depth. */
  volatile?: string[];
}

export interface Stopping {
  /** With `leader`, a process gets TERM only once those that started it have ended. */
  termTo: 'leader' | 'all';
  /** How long the engine may take to act on TERM. The grace period starts after this. */
  delayMs: number;
}

export type Switchable =
  'chatTemplate' | 'metrics' | 'cachedTokens' | 'toolChoice' | 'longerContext' | 'images';

export const GAUGES = ['running', 'queued', 'kvUse', 'acceptanceLength'] as const;

export const COUNTERS = [
  'inputTokens',
  'outputTokens',
  'cacheHits',
  'cacheQueries',
  // An engine that has this series counts cache hits, though it has no counter before the first hit.
  'countsCacheHits',
  // A KV connector is asked for the tokens that the engine's own cache lacks.
  'connectorHits',
  'connectorQueries',
  // These connector hits were computed by a prefill server, so they come from no cache.
  'transferredTokens',
  'preemptions',
  // An engine that has this series counts preemptions, though it has no counter before the first.
  'countsPreemptions',
  // Each of these three adds up the time that all requests spent in a phase.
  'queueSeconds',
  'prefillSeconds',
  'decodeSeconds',
  // A step is one forward pass of a batch.
  'steps',
  'verifyCalls',
  'drafts',
  'acceptedTokens',
  'draftTokens',
  'verifiedTokens',
  'acceptedByPosition',
] as const;

export type ServerMetric = (typeof GAUGES)[number] | (typeof COUNTERS)[number];

/** How an engine departs from OpenAI's API. */
export interface Dialect {
  /** Any one match identifies the engine. `owners` are `owned_by` values in `/v1/models`. */
  signs: { owners?: string[]; serverHeader?: RegExp; hostname?: RegExp };
  /** This is false where the engine is known to refuse or ignore `ignore_eos`. */
  ignoreEos: boolean;
  /** These APIs force a length otherwise than their rows say. */
  forcedBy?: Partial<Record<Api, ForcingField | 'none'>>;
  /** The engine can put usage on every chunk, which tells how many tokens the first one holds. */
  continuousUsage: boolean;
  chatLimitField: 'max_tokens' | 'max_completion_tokens';
  reusesConnections: boolean;
  /** The model to use when none is given: the first listed, the only one listed, or a placeholder. */
  defaultModel: 'first' | 'sole' | { name: string };
  /** The engine answers to any model name, so the client has to catch a wrong one. */
  ignoresModelName: boolean;
  parity: ParityDialect;
}

/** How an engine returns logprobs. */
export interface ParityDialect {
  /** The engine returns no logprobs from `/v1/completions`, so it is checked only through chat. */
  lacksLogprobs?: boolean;
  /** A prompt may be a list of token ids. */
  takesIds: boolean;
  /** One request may hold several prompts. */
  takesLists: boolean;
  /** `takesIds` and `takesLists` are guesses, so a rejected request is retried without them. */
  isGuessed?: boolean;
  /** These request fields turn off sampling defaults. */
  fields: JsonObject;
  /** These ask for token ids in a whole completion, and in any reply of the chat API. */
  idFields?: Partial<Record<Api, JsonObject>>;
  /** These make the engine name a completion's candidates by their ids, in place of their texts. */
  idOnlyFields?: JsonObject;
  /** A request finds in the cache only what one with the same `cache_salt` left there. */
  takesCacheSalt?: boolean;
  /** These request fields keep the engine from reading its cache. */
  uncachedFields?: JsonObject;
  /** The engine lists this many candidates for a token, unless it was started with a lower limit. */
  usualTopK?: number;
  /** With `prompt_logprobs`, the engine scores each position of a prompt. */
  scoresPrompts?: boolean;
  /** The engine expects `logprobs: true` with `top_logprobs`, as in chat, in place of a count. */
  logprobsIsSwitch?: boolean;
  /** The engine reports any one of the top tokens as the chosen one. */
  hidesChoice?: boolean;
  /** Tokens are spelt as in the vocabulary, with Ġ or ▁ for a space. */
  givesPieces?: boolean;
  /** A token that ends inside a character gets no entry of its own. */
  mergesPartialTokens?: boolean;
  tokenize?: { textField: string; fields: JsonObject };
}
