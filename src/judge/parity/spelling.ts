/** Checks that a reply's text, which is what a user sees, matches its tokens. */

import type { Candidate } from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import type { ParityDialect } from '../../measure/engines/engine.ts';
import { isUnprintable } from './swap.ts';

/** Engines differ in whether they print a token such as `<|im_end|>`. */
const SPECIAL_TOKEN = /^<[^<>\s]+>$/;

export function withoutSpecialTokens(text: string, tokens: Candidate[]): string {
  return tokens.reduce(
    (rest, { text: token = '', end }) =>
      token && (end || SPECIAL_TOKEN.test(token)) ? rest.replaceAll(token, '') : rest,
    text,
  );
}

/**
 * Compares the text of a reply whose tokens all match the reference's. Engines differ in whether
 * they keep a leading space, and in how they print a character whose last token never came.
 */
export function hasSameText(text: string, reference: string, tokens: Candidate[]): boolean {
  const hasSplitCharacter = reference.includes('\ufffd') || tokens.some(isSplit);
  const plain = (written: string): string => {
    const rest = withoutSpecialTokens(written, tokens);
    return (hasSplitCharacter ? rest.replaceAll('\ufffd', '') : rest).trim();
  };
  return plain(text) === plain(reference);
}

/**
 * Compares any other reply's text with its own tokens. A token that is decoded alone may lose its
 * space, so spaces are ignored. If tokens split a character, or are spelt as in the vocabulary,
 * only ASCII is compared. The comparison stops at a token without a text.
 */
export function isSpeltBy(text: string, tokens: Candidate[], givesPieces = false): boolean {
  const unknown = tokens.findIndex((token) => token.text === undefined && !token.end);
  const known = unknown < 0 ? tokens : tokens.slice(0, unknown);
  const ignored = givesPieces || known.some(isSplit) ? /[^!-~]/g : /\s/g;
  const plain = (written: string): string =>
    withoutSpecialTokens(written, tokens).replace(ignored, '');
  const spelt = plain(
    known.map((token) => (token.text?.startsWith('bytes:') ? '' : (token.text ?? ''))).join(''),
  );
  // The limit may cut the last character in two, and its tokens may then have no entry.
  const whole = plain(text).replace(/\ufffd{1,3}$/, '');
  return unknown < 0 ? whole === spelt : whole.startsWith(spelt);
}

/** A stream may leave out the logprobs of a token that it held back, or that a parser took. */
export function hasAllTokens(
  { text, steps, usage, hasEnded }: Answer,
  dialect: ParityDialect,
): boolean {
  const mayBeMerged =
    dialect.mergesPartialTokens && steps.some((step) => /\P{ASCII}/u.test(step.text ?? ''));
  const isShort = (usage?.output ?? 0) > steps.length + Number(hasEnded) && !mayBeMerged;
  return !isShort && isSpeltBy(text, steps, dialect.givesPieces);
}

function isSplit(token: Candidate): boolean {
  return token.text !== undefined && !token.end && isUnprintable(token);
}
