/**
 * An outline is a conversation whose filler text is not written yet. Outlines are enough to count
 * the work of a cell, without a server.
 */

import type { JsonObject } from '../../core/base/json.ts';
import type { WorkloadFacts } from '../../core/options/resolve-load.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Message, ToolCall } from '../../core/schema/conversation.ts';
import type { RequestKind } from '../../core/schema/request-kind.ts';
import type { WorkloadSource } from '../../core/schema/run-plan.ts';
import type { Play, SessionReplay } from '../../core/schema/session.ts';
import type { LoadSettings, RequestSettings } from '../../core/schema/settings.ts';
import type { Tokenizer } from './tokenizer/tokenizer.ts';

/** Describes a shared prefix. Prompts with the same leading blocks get the same leading text. */
export interface Sharing {
  blocks: ArrayLike<number>;
  /**
   * The prompt's range within `blocks`. A subarray is not used, since V8 makes a hidden class for
   * each view of a resizable buffer.
   */
  from: number;
  to: number;
  blockTokens: number;
}

export interface OutlineTurn {
  /** This counts the whole prompt, including the earlier turns. */
  inputTokens: number;
  outputTokens: number;
  thinkMs?: number;
  isEstimated?: boolean;
  /** If there are no messages, `fillerTokens` tokens of filler are written. */
  messages?: Message[];
  /** In a first turn, this includes the tokens of the chat template. */
  fillerTokens?: number;
  sharing?: Sharing;
  calls?: ToolCall[];
  /** A request for embeddings or scores has these inputs, and `inputTokens` is their sum. */
  inputs?: OutlineTurn[];
  /** `outputTokens` is only a limit, and 0 if there is none. */
  isLimit?: boolean;
  /** A batch may hold rows from two passes through a dataset, so each input says which it is of. */
  lap?: number;
}

/** What all of a part's requests hold besides their text. */
export interface Content {
  images?: { count: number; width: number; height: number };
  /** Replies are asked to be JSON, which fits the schema if there is one. */
  format?: { schema?: JsonObject };
}

/** The request that a row of a log holds. */
export interface LoggedRequest {
  /** These are the fields of its prompt and tools. They are absent if other text stands in. */
  prompt?: JsonObject;
  /** These are all its other fields, but for its model, its streaming and its limit. */
  fields: JsonObject;
  limitField?: string;
  hasStreamField: boolean;
  /** The log has the request's own fields, so one that it lacks was not sent. */
  isWhole: boolean;
}

export interface Outline {
  part?: string;
  /** The arrival time, if the conversation comes from a trace. */
  atMs?: number;
  /** How many times the whole dataset had been used before this conversation. */
  lap?: number;
  tools?: unknown[];
  /** Several rows of a trace can belong to one session. */
  session?: string;
  /** This is its place in a dataset that has text. */
  row?: string;
  /** This is one of the workload's `kinds`. Without it, the conversation is of the first. */
  kind?: RequestKind;
  content?: Content;
  logged?: LoggedRequest;
  /** An agent's session has this, and its `turns` only count its requests. */
  play?: Play;
  turns: OutlineTurn[];
}

export interface Counting {
  seed: number;
  api: Api;
  tokenizer?: Tokenizer;
  /** This is absent where the work is only counted. Sessions start midway in some loads, after a warm-up of their own. */
  played?: { load: LoadSettings; isPriming?: boolean };
}

/** These count one pass through the traces of agents' sessions. */
export interface SessionTotals {
  sessions: number;
  sub_agents: number;
  blocks: number;
  hit_blocks: number;
  theoretical_cache_hit_percent?: number;
  longest_tokens: number;
}

export interface Workload extends WorkloadFacts {
  /** Another host opens the same workload from this. */
  source: WorkloadSource;
  /** Sentences for the user on how the workload's files were read. */
  remarks: string[];
  /** Says what is sent otherwise than the workload's files have it, under these settings. */
  describeRequests?(request: RequestSettings): string[];
  usualInputTokens: number;
  usualOutputTokens: number;
  /** A conversation takes as much memory as a prompt of this many tokens, if that is not `usualInputTokens`. */
  heldTokens?: number;
  /** The number of conversations in each round. A round ends before the next begins. */
  roundSizes?: number[];
  /** A workload of agents' sessions has this. */
  replay?: Pick<SessionReplay, 'sessions' | 'sessionIdleCapMs' | 'idleCapMs'> & {
    totals: SessionTotals;
    needsPriming(load: LoadSettings): boolean;
  };
  /** The words of the natural text that prompts are filled with. */
  corpus?: string[];
  /** The text from the user's files that may have been sent so far. It stays out of results. */
  privateTexts?(): Iterable<string>;
  /** The sequence never ends, unless the workload has `roundSizes` or is being primed. */
  outlines(counting: Counting): Iterator<Outline>;
}

/** A workload, or a part of a mix, before it is told where it came from. */
export type Opened = Omit<Workload, 'source'>;

export interface Scheduled extends Outline {
  kind: RequestKind;
  index: number;
  dueMs?: number;
}

/** English takes about this many characters for a token. */
const CHARACTERS_PER_TOKEN = 4;

export function estimateTokens(text: string): number {
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

export function privateTextsOf(all: Pick<Workload, 'privateTexts'>[]): Workload['privateTexts'] {
  const sources = all.flatMap(({ privateTexts }) => privateTexts ?? []);
  if (sources.length === 0) return undefined;
  return function* () {
    for (const source of sources) yield* source();
  };
}

/** Makes one request for embeddings or scores of several prompts. */
export function batchOf(inputs: OutlineTurn[]): OutlineTurn {
  return {
    inputTokens: inputs.reduce((sum, input) => sum + input.inputTokens, 0),
    outputTokens: 0,
    isEstimated: inputs.some((input) => input.isEstimated),
    inputs: inputs.map((input) => ({ ...input, outputTokens: 0, isLimit: undefined })),
  };
}
