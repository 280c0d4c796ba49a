/** Serves the APIs that give a vector or a score for each input. */

import * as z from 'zod';
import { idOf } from './model.ts';

export interface PoolingRequest {
  model?: string;
  prompts: number[][];
  /** Words the reply. `values` has a number from 0 to 1 for each prompt, or NaN where the model broke. */
  reply(values: number[], inputTokens: number): object;
}

const DEFAULT_WIDTH = 64;

const ids = z.array(z.int()).min(1);
const text = z
  .string()
  .min(1)
  .transform((words) => `<s> ${words}`.trim().split(/\s+/).map(idOf));

const embeddingRequest = z.object({
  model: z.string().optional(),
  input: z.union([
    z.union([text, ids]).transform((one) => [one]),
    z
      .array(z.union([text, ids]))
      .min(1)
      .max(2048),
  ]),
  dimensions: z.int().min(1).max(8192).default(DEFAULT_WIDTH),
  encoding_format: z.enum(['float', 'base64']).default('float'),
});

export function embeddings(body: unknown): PoolingRequest {
  const { model, input, dimensions, encoding_format } = embeddingRequest.parse(body);
  const vectorOf = (value: number): number[] | string => {
    const vector = Float32Array.from({ length: dimensions }, (_, at) => Math.cos(at * 1e3 * value));
    return encoding_format === 'float'
      ? [...vector]
      : Buffer.from(vector.buffer).toString('base64');
  };
  return {
    model,
    prompts: input,
    reply: (values, tokens) => ({
      object: 'list',
      data: values.map((value, index) => ({
        object: 'embedding',
        index,
        embedding: vectorOf(value),
      })),
      usage: { prompt_tokens: tokens, total_tokens: tokens },
    }),
  };
}

const rerankRequest = z.object({
  model: z.string().optional(),
  query: text,
  documents: z.array(text).min(1).max(2048),
  top_n: z.int().min(1).optional(),
});

export function rerank(body: unknown): PoolingRequest {
  const { model, query, documents, top_n } = rerankRequest.parse(body);
  return {
    model,
    prompts: documents.map((document) => [...query, ...document]),
    reply: (values, tokens) => ({
      results: values
        .map((relevance_score, index) => ({ index, relevance_score }))
        .sort((a, b) => b.relevance_score - a.relevance_score)
        .slice(0, top_n),
      usage: { total_tokens: tokens },
    }),
  };
}
