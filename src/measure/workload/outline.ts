/**
 * An outline is a conversation whose filler text is not written yet. Outlines are enough to count
 * the work of a cell, without a server.
 */

import type { WorkloadFacts } from '../../core/options/resolve.ts';
import type { Message, ToolCall } from '../../core/schema/conversation.ts';
import type { WorkloadSource } from '../../core/schema/run-plan.ts';
import type { Api } from '../../core/schema/settings.ts';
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
  turns: OutlineTurn[];
}

export interface Counting {
  seed: number;
  api: Api;
  tokenizer?: Tokenizer;
}

export interface Workload extends WorkloadFacts {
  /** Another host opens the same workload from this. */
  source: WorkloadSource;
  /** Sentences for the user on how the workload's files were read. */
  remarks: string[];
  usualInputTokens: number;
  usualOutputTokens: number;
  /** The number of conversations in each round. A round ends before the next begins. */
  roundSizes?: number[];
  /** The words of the natural text that prompts are filled with. */
  corpus?: string[];
  /** The text from the user's files that may have been sent so far. It stays out of results. */
  privateTexts?(): Iterable<string>;
  /** The sequence never ends, unless the workload has `roundSizes`. */
  outlines(counting: Counting): Iterator<Outline>;
}

export interface Scheduled extends Outline {
  index: number;
  dueMs?: number;
}

/** English takes about this many characters for a token. */
const CHARACTERS_PER_TOKEN = 4;

export function estimateTokens(text: string): number {
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}
