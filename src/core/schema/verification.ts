/** What `verify` found in the answers of one trial. It is part of `run.json`. */

import type { Outcome } from './checks.ts';

export interface WrongAnswer {
  kind: 'sentinel' | 'leak' | 'collapse';
  /** This names a sentinel, a conversation and its turn, or a dataset's row. */
  request: string;
  marker?: string;
  reason: string;
  /** The load had this many requests in flight around the reply, so long after its start. */
  in_flight: number;
  at_ms: number;
  /** These texts are shortened, and are left out if they may hold the user's own. */
  prompt?: string;
  expected?: string;
  answer?: string;
}

export interface Verification {
  outcome: Outcome;
  message: string;
  /** Without logprobs, sentinels are judged by their text alone. */
  judged_by: 'logprobs' | 'text';
  /** A sentinel that is not `judged` got an error, or no answer in time. */
  sentinels: { sent: number; judged: number; swapped: number; wrong: number; cache_hits: number };
  /** These count the load's own replies. */
  replies: { read: number; leaked: number; collapsed: number };
  /** A fault in this share of the replies would have hit a sentinel 19 times in 20. */
  catches?: number;
  /** These are the first few. */
  wrong_answers: WrongAnswer[];
  /** This command measures the same load again. */
  command?: string;
}

/** A trial whose verification failed has this finding, so that its figures cannot become a baseline. */
export const WRONG_ANSWERS = 'wrong-answers';

export function catchesOf(sentinels: number): number {
  return 1 - 0.05 ** (1 / sentinels);
}

const GRAVEST_FIRST: Outcome[] = ['failed', 'error', 'inconclusive', 'passed'];

export function worstOf<Judged extends { outcome: Outcome }>(all: Judged[]): Judged | undefined {
  return GRAVEST_FIRST.flatMap((worse) => all.find(({ outcome }) => outcome === worse) ?? [])[0];
}
