import { textOf } from '../../core/schema/conversation.ts';
import type { ApiDefinition } from './api.ts';
import { OPENAI_CHUNKS } from './chunk.ts';
import { inputsIn } from './values.ts';

export const completions = {
  ...OPENAI_CHUNKS,
  route: '/completions',
  body: ({ messages, maxTokens }) => ({
    max_tokens: maxTokens,
    prompt: messages[0]?.ids ?? messages.map(textOf).join(''),
  }),
  log: {
    names: ['text_completion'],
    isOwn: (body) => 'prompt' in body && !('messages' in body || 'input' in body),
    promptFields: ['prompt'],
    limitFields: ['max_tokens'],
    read: ({ prompt }) => ({ messages: inputsIn(prompt) }),
  },
} satisfies ApiDefinition;
