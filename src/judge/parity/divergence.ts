/** Estimates the KL divergence of two distributions of which only the likeliest tokens are known. */

import type { Candidate } from '../../core/schema/reference.ts';
import { isSame, isUnprintable } from './swap.ts';

/** Logprobs have about seven digits, so a smaller remainder is only rounding. */
const LEAST_REMAINDER = 1e-6;

/** An impossible token would make the divergence infinite, and hide all others. */
const LEAST_PROBABILITY = 1e-30;

/**
 * Gives the candidates that the two sides can match, or nothing if a side's best is not among them. Without ids
 * that leaves out the pieces of a character, which all look alike, and an end that the server spells otherwise.
 */
export function comparable(
  ours: Candidate[],
  theirs: Candidate[],
  isInsideCharacter = false,
): { ours: Candidate[]; theirs: Candidate[] } | undefined {
  if (ours.length === 0 || theirs.length === 0) return undefined;
  if ([...ours, ...theirs].every(({ id }) => id !== undefined)) return { ours, theirs };
  const isNamed = (token: Candidate): boolean =>
    !isUnprintable(token) && (!token.end || theirs.some(({ text }) => text === token.text));
  const areBestNamed = [ours[0], theirs[0]].every((best) => best && isNamed(best));
  return areBestNamed && !isInsideCharacter
    ? { ours: ours.filter(isNamed), theirs: theirs.filter(isNamed) }
    : undefined;
}

/**
 * Gives KL(reference ‖ server) in nats, with all tokens that one side does not list counted as one. Merging
 * tokens can only lower a divergence, so this is a lower bound, which rises with longer lists.
 */
export function divergenceOf(reference: Candidate[], server: Candidate[]): number {
  const unmatched = new Set(server);
  const unlisted: number[] = [];
  const rest = { p: 1, q: 1 };
  let divergence = 0;
  const add = (p: number, q: number): void => {
    if (p > 0) divergence += p * Math.log(p / Math.max(q, LEAST_PROBABILITY));
    rest.p = Math.max(LEAST_REMAINDER, rest.p - p);
    rest.q = Math.max(LEAST_REMAINDER, rest.q - q);
  };

  for (const ours of reference) {
    const theirs = [...unmatched].find((other) => isSame(ours, other));
    if (theirs) {
      unmatched.delete(theirs);
      add(Math.exp(ours.logprob), Math.exp(theirs.logprob));
    } else {
      unlisted.push(Math.exp(ours.logprob));
    }
  }
  // The server gives a token that it does not list no more than the last one that it does. A token whose share
  // of the remainder would be more than that is counted apart.
  const most = Math.exp(Math.min(...server.map(({ logprob }) => logprob)));
  for (const p of unlisted) if ((p * rest.q) / rest.p > most) add(p, most);
  add(rest.p, rest.q);
  return Math.max(0, divergence);
}
