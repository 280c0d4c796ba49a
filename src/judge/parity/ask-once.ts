/** Checks a prompt by a single request. A conversation cannot be sent again with part of its answer. */

import { isDeepStrictEqual } from 'node:util';
import { plural } from '../../core/format/numbers.ts';
import type { ParityInput, RecordedPrompt } from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import type { Client, Question } from './client.ts';
import type { Walk } from './walk.ts';

export type Manner = Pick<Question, 'isStreamed' | 'cacheKey'>;

export function questionOf(
  { prompt, messages, tools, input_ids }: ParityInput & Partial<RecordedPrompt>,
  maxTokens: number,
  { dialect: { parity } }: Client,
): Question {
  const ids = parity.takesIds && !parity.isGuessed ? input_ids : undefined;
  return {
    prompt: ids ?? prompt,
    messages,
    maxTokens,
    wantsLogprobs: true,
    more: tools && { tools },
  };
}

export async function askOnce(
  client: Client,
  walk: Walk,
  maxTokens: number,
  manner: Manner,
): Promise<Answer> {
  // A recording may have stopped before its limit, and a longer reply would not have its text.
  const { steps, ended } = walk.recorded;
  const limit = ended || steps.length === 0 ? maxTokens : steps.length;
  const answer = await client.answer({ ...questionOf(walk.recorded, limit, client), ...manner });
  walk.take(answer, manner.isStreamed ?? false);
  const difference = walk.recorded.messages && promptDifference(walk.recorded, answer);
  if (difference) walk.refuse(difference);
  return answer;
}

export function inputTokensOf({ input_ids, input_tokens }: RecordedPrompt): number | undefined {
  return input_ids?.length ?? input_tokens;
}

export function describeOtherPrompts(count: number): string {
  return `The server made another prompt of ${plural(count, 'conversation')} than the reference did. Check its chat template, and that no system prompt is dropped or added.`;
}

export function promptDifference(recorded: RecordedPrompt, answer: Answer): string | undefined {
  const { input_ids: ours } = recorded;
  const { inputIds: theirs } = answer;
  const [expected, counted] = [inputTokensOf(recorded), theirs?.length ?? answer.usage?.input];
  if (expected !== undefined && counted !== undefined && counted !== expected)
    return `the server's prompt has ${plural(counted, 'token')}, and the reference's ${expected}`;
  if (!ours || !theirs || isDeepStrictEqual(ours, theirs)) return undefined;
  const at = ours.findIndex((id, place) => id !== theirs[place]);
  return `token ${at} of the server's prompt has the id ${theirs[at]}, and the reference's ${ours[at]}`;
}
