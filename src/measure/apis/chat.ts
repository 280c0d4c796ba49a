import type { ApiDefinition } from './api.ts';
import { OPENAI_CHUNKS } from './chunk.ts';

export const chat = {
  ...OPENAI_CHUNKS,
  route: '/chat/completions',
  body: ({ messages, maxTokens, tools }, { chatLimitField }) => ({
    [chatLimitField]: maxTokens,
    messages,
    ...(tools && { tools }),
  }),
  log: {
    names: ['chat', 'completion', 'generate_content'],
    // A body with messages is taken for chat unless another API claims it.
    isOwn: () => false,
    promptFields: ['messages'],
    limitFields: ['max_tokens', 'max_completion_tokens'],
    read: ({ messages, tools }) => ({
      messages: [messages].flat(),
      tools: Array.isArray(tools) ? tools : undefined,
    }),
  },
} satisfies ApiDefinition;
