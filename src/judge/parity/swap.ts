/** Judges a swap: a position at which the server and the reference chose different tokens. */

import type { Standing } from '../../core/schema/checks.ts';
import type { Candidate, Step } from '../../core/schema/reference.ts';

export interface Rule {
  name: 'near-tie' | 'top-k';
  /** Two tokens are a tie if their logprobs are at most this far apart, on both sides. */
  tie: number;
  topK: number;
  /** A wider gap is a tie too, if either side lists the other's token. */
  listedTie?: number;
}

interface Swap {
  allowed: boolean;
  reason: string;
  reference_token: Standing;
  server_token: Standing;
}

/** Whether a token is only part of a character, in any of the ways that engines show that. */
export function isUnprintable({ text = '', partial }: Candidate): boolean {
  return partial === true || text === '' || text.includes('\ufffd') || text.startsWith('bytes:');
}

export function isSame(a: Candidate, b: Candidate): boolean {
  if (a.id !== undefined && b.id !== undefined) return a.id === b.id;
  if (a.end || b.end)
    return (
      ((a.end === true || isUnprintable(a)) && (b.end === true || isUnprintable(b))) ||
      a.text === b.text
    );
  return (
    a.text !== undefined &&
    b.text !== undefined &&
    (a.text === b.text || (isUnprintable(a) && isUnprintable(b)))
  );
}

export function nameOf({ id, text, end }: Candidate): string {
  return end ? '<end>' : text || (id === undefined ? '' : `<${id}>`);
}

function placeOf(token: Candidate, side: Step, topK: number): { rank?: number; logprob?: number } {
  // If the chosen token is not among the top K, an engine lists it as an extra entry.
  const rank = side.top.slice(0, topK).findIndex((candidate) => isSame(candidate, token)) + 1;
  const logprob = isSame(side, token) ? side.logprob : side.top[rank - 1]?.logprob;
  return { rank: rank || undefined, logprob: Number.isNaN(logprob) ? undefined : logprob };
}

export function judgeSwap(expected: Step, actual: Step, rule: Rule): Swap {
  const { name, topK } = rule;
  const standingOf = (token: Candidate): Standing => {
    const [ours, theirs] = [placeOf(token, expected, topK), placeOf(token, actual, topK)];
    return {
      token: nameOf({ ...token, text: token.text ?? expected.top[(ours.rank ?? 0) - 1]?.text }),
      reference_rank: ours.rank,
      reference_logprob: ours.logprob,
      server_rank: theirs.rank,
      server_logprob: theirs.logprob,
    };
  };
  const [reference_token, server_token] = [standingOf(expected), standingOf(actual)];
  const swap = (allowed: boolean, reason: string): Swap => ({
    allowed,
    reason,
    reference_token,
    server_token,
  });

  const ranks = [server_token.reference_rank, reference_token.server_rank];
  const isMutual = ranks.every((rank) => rank !== undefined);

  if (Number.isNaN(expected.logprob) && !expected.end)
    return swap(true, 'the texts differ, and the reference has no logprobs to show a tie');
  // A side that gave only text lists no tokens, so the other side's list decides alone.
  const isTextOnly = Number.isNaN(actual.logprob) && !actual.end;
  const isListedByAll = isMutual || (isTextOnly && server_token.reference_rank !== undefined);

  if (name === 'top-k') {
    const subject = isListedByAll ? 'each token' : 'not each token';
    return swap(isListedByAll, `${subject} is in the other side's top ${topK}`);
  }

  const gaps = [gapTo(actual, expected, topK), gapTo(expected, actual, topK)];
  const known = gaps.filter((gap) => gap !== undefined);
  if (known.length === 0)
    return swap(false, 'neither side lists other tokens, so no tie can be shown');

  // If neither side lists the other's token, the logprobs of the two chosen tokens must still be
  // close.
  const isListed = ranks.some((rank) => rank !== undefined);
  const gap = Math.max(...known, isListed ? 0 : Math.abs(expected.logprob - actual.logprob) || 0);
  const tie = Math.max(rule.tie, (isListed && rule.listedTie) || 0);
  const size = `${isMutual ? '' : 'at least '}${gap.toFixed(3)}`;
  return gap <= tie
    ? swap(true, `a near tie, ${size} apart`)
    : swap(false, `the two are ${size} apart in logprob, and a tie is at most ${tie}`);
}

/**
 * Gives the gap in logprob between a token and the side's own choice. An unlisted token is at least
 * as far away as the last listed one.
 */
function gapTo(token: Candidate, side: Step, topK: number): number | undefined {
  const listed = side.top.slice(0, topK);
  const logprob =
    placeOf(token, side, topK).logprob ?? (listed.length > 1 ? listed.at(-1)?.logprob : undefined);
  return logprob === undefined ? undefined : Math.abs(side.logprob - logprob);
}
