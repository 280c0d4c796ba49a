/**
 * Writes prompts of a chosen length whose answer depends on their depths. Each is a list of sentences of
 * random words, and then the start of one of them again, which even a small model goes on to copy.
 */

import { chunk } from 'es-toolkit';
import { pickRandom, type Random, seededRandom } from '../../core/base/random.ts';
import { WORDS } from '../../measure/workload/words.ts';

const SENTENCE_WORDS = 7;
const CUE_WORDS = 3;
const CUE = '\nAgain:';

/** The repeated sentence lies this far into the prompt. */
export const DEPTHS = [0.1, 0.5, 0.8];

/** `length` counts words and full stops, each of which is one token in common vocabularies. */
export function writeLongPrompt(length: number, depth: number, words = WORDS): string {
  const random = seededRandom('long prompt', length, depth);
  const count = Math.round(((length - CUE_WORDS - 3) * SENTENCE_WORDS) / (SENTENCE_WORDS + 1));
  const drawn = Array.from({ length: Math.max(SENTENCE_WORDS, count) }, () =>
    pickRandom(words, random),
  );
  const sentences = chunk(drawn, SENTENCE_WORDS);
  const cue = sentences[Math.floor(depth * (sentences.length - 1))]?.slice(0, CUE_WORDS) ?? [];
  return `${sentences.map((sentence) => `${sentence.join(' ')}.`).join(' ')}${CUE} ${cue.join(' ')}`;
}

export function randomWords(count: number, random: Random): string {
  return Array.from({ length: count }, () => pickRandom(WORDS, random)).join(' ');
}

const KNOWN_WORDS = new Set(WORDS);

export function isLongPrompt(prompt: string): boolean {
  const words = prompt.replace(CUE, '').split(/\.? /);
  return prompt.includes(CUE) && words.every((word) => KNOWN_WORDS.has(word));
}
