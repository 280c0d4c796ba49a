import { pick, type Random, seededRandom } from '../base/random.ts';
import type { Conversation } from '../schema/conversation.ts';
import type { Scenario } from '../schema/scenario.ts';
import type { Calibration } from './calibrate.ts';
import { lengthsOf } from './lengths.ts';
import { LETTERS } from './words.ts';

/** A prompt as near to `tokens` as the vocabulary and the template allow, and its true length. */
export function writePrompt(
  tokens: number,
  { words, tokensPerWord, baseTokens }: Calibration,
  random: Random,
): { text: string; inputTokens: number } {
  const exactCount = Math.max(0, (tokens - baseTokens) / tokensPerWord);
  // Rounded at random, so that lengths that cannot be hit are still right on average.
  const wordCount = Math.floor(exactCount + random());

  // A word may split when no space comes before it. A letter cannot.
  const parts = [pick(LETTERS, random)];
  for (let written = 0; written < wordCount; written++) parts.push(pick(words, random));
  return { text: parts.join(' '), inputTokens: Math.round(baseTokens + wordCount * tokensPerWord) };
}

/** A one-turn conversation for each due time. The seed gives the lengths, and the salt the text. */
export function* syntheticConversations(
  source: { scenario: Scenario; calibration: Calibration; seed: number; salt: string },
  dueTimesMs: Iterable<number | undefined>,
): Generator<Conversation> {
  const nextLengths = lengthsOf(source.scenario, source.seed);
  const random = seededRandom(source.salt, 'text');

  let index = 0;
  for (const dueMs of dueTimesMs) {
    const { inputTokens, outputTokens } = nextLengths();
    const prompt = writePrompt(inputTokens, source.calibration, random);
    yield { index: index++, dueMs, turns: [{ ...prompt, outputTokens }] };
  }
}
