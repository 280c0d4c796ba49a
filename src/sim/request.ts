import { z } from 'zod';

const content = z.union([
  z.string(),
  z
    .array(z.object({ text: z.string().default('') }))
    .transform((parts) => parts.map(({ text }) => text).join(' ')),
]);

const limit = z.int().min(1).nullish();

/** The fields of an OpenAI request that the simulator reads. */
export const generationRequest = z.object({
  model: z.string().optional(),
  prompt: z.string().optional(),
  messages: z.array(z.object({ role: z.string(), content: content.nullish() })).optional(),
  max_tokens: limit,
  max_completion_tokens: limit,
  stream: z.boolean().nullish(),
  stream_options: z
    .object({ include_usage: z.boolean(), continuous_usage_stats: z.boolean() })
    .partial()
    .nullish(),
});

export type GenerationRequest = z.output<typeof generationRequest>;

/** A token is a word. A prompt gets a start token, and each message three more round it. */
export function tokenise({ prompt, messages }: GenerationRequest): string[] {
  const text = messages
    ? `${messages.map((message) => `<start> ${message.role} ${message.content ?? ''} <end>`).join(' ')} <start> assistant`
    : prompt;
  return `<s> ${text ?? ''}`.trim().split(/\s+/);
}
