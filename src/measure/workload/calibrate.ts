/**
 * Finds out how to write a prompt of an exact length.
 *
 * Random token ids change their number when they are decoded and encoded again. Words with spaces
 * between them do not merge, so a prompt's length is a sum: what the template and the first letter
 * cost, plus what each further word costs.
 */

import { chunk } from 'es-toolkit';
import { pickRandom, type Random, shuffled } from '../../core/base/random.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Engine } from '../../core/schema/run.ts';
import type { Tokenizer } from './tokenizer/tokenizer.ts';
import { LETTERS, WORDS } from './words.ts';

export interface Calibration {
  method: Engine['prompt_lengths'];
  words: readonly string[];
  tokensPerWord: number;
  /** The length of the shortest prompt: one letter in the template. */
  baseTokens: number;
}

/** Resolves to the server's count of a prompt's tokens, if it reports one. */
export type AskServer = (text: string) => Promise<number | undefined>;

export const UNCALIBRATED: Calibration = {
  method: 'assumed',
  words: WORDS,
  tokensPerWord: 1,
  baseTokens: 1,
};

const WORDS_PER_PROBE = 64;
const MIN_WORDS = 128;
const STEM_LETTERS = LETTERS.slice(0, 8);
const LETTER_SAMPLE = Array.from({ length: 4 }, () => LETTERS).flat();

/**
 * Returns text whose token count is fixed but whose word order varies, so that a probe cannot hit a
 * cache.
 */
export function probeText(words: readonly string[], random: Random): string {
  return [pickRandom(LETTERS, random), ...shuffled([...STEM_LETTERS, ...words], random)].join(' ');
}

/** Sends at most eleven probes, `atOnce` at a time. */
export async function calibrateByServer(
  ask: AskServer,
  random: Random,
  atOnce = 1,
): Promise<Calibration> {
  const groups = chunk(WORDS, WORDS_PER_PROBE);
  const texts = [[], LETTER_SAMPLE, ...groups].map((words) => probeText(words, random));
  const answers: (number | undefined)[] = [];
  const nextCount = async (): Promise<number> => {
    if (answers.length === 0)
      answers.push(...(await Promise.all(texts.splice(0, atOnce).map(ask))));
    return answers.shift() ?? Number.NaN;
  };

  const stemTokens = await nextCount();
  if (Number.isNaN(stemTokens)) return UNCALIBRATED;
  const tokensPerLetter = ((await nextCount()) - stemTokens) / LETTER_SAMPLE.length;
  if (!(tokensPerLetter > 0)) return UNCALIBRATED;

  const words: string[] = [];
  for (const group of groups) {
    // No word costs less than a token, so an exact sum means that each costs exactly one.
    const cost = (await nextCount()) - stemTokens;
    if (cost === group.length) words.push(...group);
    else if (!(cost < 1.5 * group.length)) break;
  }

  const baseTokens = Math.round(stemTokens - STEM_LETTERS.length * tokensPerLetter);
  return { method: 'server', baseTokens, ...chooseWords(words, tokensPerLetter) };
}

/** Another API or model often has the same vocabulary, which two probes show. Only its template is then new. */
export async function calibrateLike(
  known: Calibration,
  ask: AskServer,
  random: Random,
): Promise<Calibration | undefined> {
  if (known.method === 'assumed' || known.words === LETTERS) return undefined;
  const words = shuffled(known.words, random).slice(0, 2 * WORDS_PER_PROBE);
  const stemTokens = (await ask(probeText([], random))) ?? Number.NaN;
  const isAlike = (await ask(probeText(words, random))) === stemTokens + words.length;
  return isAlike ? { ...known, baseTokens: stemTokens - STEM_LETTERS.length } : undefined;
}

/**
 * The server may apply a different chat template than the tokenizer. Its count of the template is
 * used only if the two agree on the text itself, so that the audit still reports a wrong tokenizer.
 */
export async function calibrateByTokenizer(
  tokenizer: Tokenizer,
  api: Api,
  ask: AskServer,
  random: Random,
): Promise<Calibration> {
  const costOf = (words: readonly string[]): number =>
    tokenizer.countText(['a', ...words].join(' ')) - tokenizer.countText('a');
  const chosen = chooseWords(
    WORDS.filter((word) => costOf([word]) === 1),
    costOf(LETTER_SAMPLE) / LETTER_SAMPLE.length,
  );

  const surplusOf = async (words: readonly string[]): Promise<number> => {
    const text = probeText(words, random);
    return ((await ask(text)) ?? Number.NaN) - tokenizer.countPrompt(text, api);
  };
  const surplus = await surplusOf([]);
  const agrees = surplus === (await surplusOf(chosen.words.slice(0, WORDS_PER_PROBE)));

  const baseTokens = tokenizer.countPrompt('a', api) + (agrees ? surplus : 0);
  return { method: 'tokenizer', baseTokens, ...chosen };
}

function chooseWords(
  singleTokenWords: string[],
  tokensPerLetter: number,
): Pick<Calibration, 'words' | 'tokensPerWord'> {
  return singleTokenWords.length >= MIN_WORDS
    ? { words: singleTokenWords, tokensPerWord: 1 }
    : { words: LETTERS, tokensPerWord: tokensPerLetter };
}
