import { hash } from 'node:crypto';
import * as z from 'zod';
import type { Fault } from './faults.ts';
import { idOf } from './model.ts';

const IMAGE_TOKENS = 64;

/** An image counts as one word many times over, and another image as another word. */
const part = z
  .object({ text: z.string().default(''), image_url: z.object({ url: z.string() }).optional() })
  .transform(({ text, image_url: image }) =>
    image ? `${hash('md5', image.url)} `.repeat(IMAGE_TOKENS).trim() : text,
  );

const content = z.union([z.string(), z.array(part).transform((parts) => parts.join(' '))]);

const prompt = z.union([z.string(), z.array(z.int()).min(1)]);
const schema = z.record(z.string(), z.unknown()).optional();
const tool = z.object({ function: z.object({ name: z.string(), parameters: schema }).optional() });
const limit = z.int().min(1).nullish();

/** The fields of an OpenAI request that the simulator reads. */
export const generationRequest = z.object({
  model: z.string().optional(),
  prompt: z.union([prompt, z.array(prompt).min(1).max(1024)]).optional(),
  messages: z.array(z.object({ role: z.string(), content: content.nullish() })).optional(),
  max_tokens: limit,
  max_completion_tokens: limit,
  logprobs: z.union([z.boolean(), z.int().min(0)]).nullish(),
  top_logprobs: z.int().min(0).nullish(),
  prompt_logprobs: z.int().min(1).nullish(),
  cache_salt: z.string().nullish(),
  ignore_eos: z.boolean().nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z.unknown().optional(),
  response_format: z
    .object({ type: z.string(), json_schema: z.object({ schema }).optional() })
    .nullish(),
  return_token_ids: z.boolean().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z
    .object({ include_usage: z.boolean(), continuous_usage_stats: z.boolean() })
    .partial()
    .nullish(),
});

export type GenerationRequest = z.output<typeof generationRequest>;

/** Each word is one token. A text gets a start token, and each chat message gets three more tokens around it. */
export function tokenise(
  { prompt = '', messages }: GenerationRequest,
  faults: Set<Fault>,
): number[][] {
  const idsOf = (text: string): number[] => `<s> ${text}`.trim().split(/\s+/).map(idOf);
  if (messages) {
    const end = faults.has('wrong-template') ? '' : '<end>';
    const turns = messages
      .filter(({ role }) => role !== 'system' || !faults.has('no-system-prompt'))
      .map(({ role, content }) => `<start> ${role} ${content ?? ''} ${end}`);
    return [idsOf(`${turns.join(' ')} <start> assistant`)];
  }
  const prompts = Array.isArray(prompt) && typeof prompt[0] !== 'number' ? prompt : [prompt];
  return (prompts as (string | number[])[]).map((one) =>
    typeof one === 'string' ? idsOf(one) : one,
  );
}
