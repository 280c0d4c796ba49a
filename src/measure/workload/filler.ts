/** Generates text of a given length in tokens. */

import { range } from 'es-toolkit';
import { pickRandom, type Random, shuffled } from '../../core/base/random.ts';
import type { AskServer, Calibration } from './calibrate.ts';
import type { Tokenizer } from './tokenizer/tokenizer.ts';
import { LETTERS } from './words.ts';

export interface Filler {
  /** The length of the shortest prompt: one letter in the template. */
  baseTokens: number;
  isEstimated: boolean;
  /** The mean number of tokens per word. It is set for natural text without a tokenizer. */
  wordTokens?: number;
  /**
   * Returns words, each after a space, and their true length in tokens. With the same random
   * numbers, a shorter piece is a prefix of a longer one.
   */
  piece(tokens: number, random: Random): { text: string; tokens: number };
}

export function randomFiller({ words, tokensPerWord, baseTokens }: Calibration): Filler {
  return {
    baseTokens,
    isEstimated: false,
    piece(tokens, random) {
      // The count is rounded at random, so that a length that cannot be hit is right on average.
      const count = Math.floor(Math.max(0, tokens) / tokensPerWord + random());
      const parts = [''];
      for (let written = 0; written < count; written++) parts.push(pickRandom(words, random));
      return { text: parts.join(' '), tokens: count * tokensPerWord };
    },
  };
}

/** Most vocabularies start with special tokens and 256 bytes, and even one made for tests has these ids after them. */
const IDS = range(260, 400).map(String);

/** Writes token ids as words, for `idsIn`. The server adds `addedTokens` to a prompt of ids. */
export function idFiller(addedTokens: number): Filler {
  return randomFiller({
    method: 'server',
    words: IDS,
    tokensPerWord: 1,
    baseTokens: 1 + addedTokens,
  });
}

/** A prompt opens with a letter, which stands for an id too. */
export function idsIn(text: string): number[] {
  return text.split(' ').map((word) => Number(word) || Number(IDS[word.charCodeAt(0)]));
}

/** Two passages may start at the same place, so each opens with a few random words. */
const OPENING_TOKENS = 2;
const SAMPLE_WORDS = 100;
const SAMPLES = 3;

/**
 * `measure` is a tokenizer, which makes lengths exact, or else the mean number of tokens per word.
 */
export function naturalFiller(
  corpus: string[],
  calibration: Calibration,
  measure: Tokenizer | number,
): Filler {
  const padding = randomFiller(calibration);
  const costs = new Map<string, number>();
  const costOf = (word: string): number => {
    if (typeof measure === 'number') return measure;
    if (!costs.has(word))
      costs.set(word, Math.max(1, measure.countText(`a ${word}`) - measure.countText('a')));
    return costs.get(word) as number;
  };

  return {
    baseTokens: calibration.baseTokens,
    isEstimated: typeof measure === 'number',
    wordTokens: typeof measure === 'number' ? measure : undefined,
    piece(tokens, random) {
      const start = Math.floor(random() * corpus.length);
      const opening = padding.piece(Math.min(OPENING_TOKENS, tokens), random);
      const parts = [opening.text];
      let total = opening.tokens;
      for (let at = start; ; at++) {
        const word = corpus[at % corpus.length] as string;
        if (total + costOf(word) > tokens) break;
        parts.push(word);
        total += costOf(word);
      }
      const rest = padding.piece(tokens - total, random);
      return { text: parts.join(' ') + rest.text, tokens: total + rest.tokens };
    },
  };
}

export async function askWordTokens(
  corpus: string[],
  { baseTokens }: Calibration,
  ask: AskServer,
  random: Random,
): Promise<number> {
  let tokens = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const words = Array.from({ length: SAMPLE_WORDS }, (_, index) => {
      const position = index * SAMPLES + sample;
      return corpus[Math.floor((position * corpus.length) / (SAMPLES * SAMPLE_WORDS))];
    });
    const counted = await ask([LETTERS[sample], ...shuffled(words, random)].join(' '));
    tokens += counted === undefined ? SAMPLE_WORDS : counted - baseTokens;
  }
  return Math.max(1, tokens / (SAMPLES * SAMPLE_WORDS));
}
