/** Keeps the user's own prompts, and the output that continues them, out of stored results. */

import type { ParityPrompt, ParityResult } from '../../core/schema/checks.ts';
import type { ParityInput } from '../../core/schema/reference.ts';
import { BUILT_IN_CHATS } from './built-in-chats.ts';
import { BUILT_IN_PROMPTS } from './built-in-prompts.ts';
import { isLongPrompt } from './long-prompts.ts';
import { chatInputOf } from './prompts.ts';

const BUILT_IN = new Set([
  ...BUILT_IN_PROMPTS,
  ...BUILT_IN_CHATS.map((chat) => chatInputOf(chat).prompt),
]);

/** A long prompt is stored only by its end, which is all that a report shows. */
const MAX_STORED_PROMPT = 1000;

export function isPrivatePrompt(prompt: string): boolean {
  return !BUILT_IN.has(prompt) && !isLongPrompt(prompt);
}

/** Lists the user's own text among these prompts, which no stored message may quote. */
export function privateTextsIn(inputs: ParityInput[]): string[] {
  return inputs
    .filter(({ prompt }) => isPrivatePrompt(prompt))
    .flatMap(({ prompt, tools }) => (tools ? [prompt, JSON.stringify(tools)] : prompt));
}

/** Each difference keeps its position, its reason and the two tokens. */
export function withoutPrivatePrompts(result: ParityResult): ParityResult {
  const withoutText = (prompt: ParityPrompt): ParityPrompt => ({
    ...prompt,
    prompt: '',
    differences: prompt.differences.map((difference) => ({
      ...difference,
      prefix: '',
      reference_continuation: '',
      server_continuation: '',
    })),
  });
  const stored = (one: ParityPrompt): ParityPrompt =>
    isPrivatePrompt(one.prompt)
      ? withoutText(one)
      : { ...one, prompt: one.prompt.slice(-MAX_STORED_PROMPT) };
  const { modes, tool_calls } = result;
  return {
    ...result,
    modes: modes.map((mode) => ({ ...mode, prompts: mode.prompts.map(stored) })),
    tool_calls: tool_calls && {
      ...tool_calls,
      examples: tool_calls.examples.map((one) =>
        one.is_private ? { ...one, text: undefined } : one,
      ),
    },
  };
}
