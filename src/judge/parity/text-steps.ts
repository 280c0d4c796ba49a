/** Stands in for the tokens of a side that gives only text. Spaces are ignored, since engines trim them. */

import type { Candidate, Step } from '../../core/schema/reference.ts';
import { withoutSpecialTokens } from './spelling.ts';

/** Scripts without spaces are split into characters, which are about as long as their tokens. */
const WORD = /\s*(?:[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|[\p{L}\p{N}]{1,8}|\S)/gu;

const unranked = (token: Pick<Candidate, 'id' | 'text' | 'end'>): Step => ({
  id: token.id,
  text: token.text,
  end: token.end,
  logprob: Number.NaN,
  top: [],
});

export function wordsOf(text: string): Step[] {
  return (text.match(WORD) ?? []).map((word) => unranked({ text: word }));
}

/**
 * Reads a text as the expected tokens for as long as it follows them. Where it departs, it is read as the
 * likeliest candidate that fits, which may start a token earlier, as " there" does beside " the".
 */
export function followText(written: string, hasEnded: boolean, expected: Step[]): Step[] {
  const tokens = expected.flatMap((step) => [step, ...step.top]);
  // An engine that decodes each token alone cannot spell a character of several, so then only ASCII counts.
  const ignored = expected.some(({ text }) => text?.includes('\ufffd')) ? /[^!-~]/g : /[\s\ufffd]/g;
  const plain = (piece = ''): string => withoutSpecialTokens(piece, tokens).replace(ignored, '');
  const text = plain(written);
  const fits = (token: Candidate, offset: number): boolean =>
    token.end ? hasEnded && offset === text.length : text.startsWith(plain(token.text), offset);

  const offsets = [0];
  for (const step of expected) {
    const offset = offsets.at(-1) as number;
    if (!fits(step, offset)) break;
    offsets.push(offset + plain(step.text).length);
  }
  const [matched, reached] = [offsets.length - 1, offsets.at(-1) as number];
  if (matched === expected.length && reached === text.length) return expected.map(unranked);

  const forks = expected.slice(0, matched + 1).flatMap((step, position) => {
    const offset = offsets[position] as number;
    const explains = (other: Candidate): boolean =>
      other.text !== step.text &&
      (other.end || other.text !== undefined) &&
      fits(other, offset) &&
      (offset === reached || offset + plain(other.text).length > reached);
    return step.top
      .filter(explains)
      .map((other) => ({ position, other, gap: step.logprob - other.logprob }));
  });
  const [fork] = forks.sort((a, b) => a.gap - b.gap);
  const position = fork?.position ?? Math.min(matched, expected.length - 1);
  const rest = restOf(written, plain, offsets[position] as number);
  const before = expected.slice(0, position).map(unranked);
  if (fork)
    return [
      ...before,
      unranked(fork.other),
      ...wordsOf(restOf(rest, plain, plain(fork.other.text).length)),
    ];
  // A space in place of the last token leaves that out, and it may have been two words.
  const isLastMissing =
    !hasEnded && position >= expected.length - (expected[position]?.top.length ? 1 : 2);
  // The rest stays in one piece, so that it cannot be taken for the expected token.
  return plain(rest) || isLastMissing ? [...before, unranked({ text: `${rest} ` })] : before;
}

/** Gives what follows the first `length` characters that count. */
function restOf(written: string, plain: (piece: string) => string, length: number): string {
  let start = length;
  while (start < written.length && plain(written.slice(0, start)).length < length) start++;
  return written.slice(start);
}
