/** A parity reference file. Fields may be added within a format; none may change or go. */

import * as z from 'zod';
import type { Message } from './conversation.ts';

export const REFERENCE_FORMAT = 1;

const candidate = z.object({
  id: z.int().optional(),
  text: z.string().optional(),
  logprob: z.number(),
  /** This token ends the output. */
  end: z.boolean().optional(),
  /** This token ends in the middle of a character. */
  partial: z.boolean().optional(),
});

/** A step holds the token that was chosen and the likeliest candidates, best first. */
const step = candidate.extend({ top: z.array(candidate) });

const message = z.object({
  role: z.string(),
  tool_calls: z.array(z.object({ function: z.object({ name: z.string() }) })).optional(),
});

const messages = z
  .array(
    z.custom<Message>(
      (one) => message.safeParse(one).success,
      'it needs a role, and each of its tool_calls a function.',
    ),
  )
  .min(1, 'there are none.');

const recordedPrompt = z.object({
  /** For a conversation, this only shows its messages. */
  prompt: z.string(),
  /** A prompt that has these goes through the chat API. */
  messages: messages.optional(),
  tools: z.array(z.unknown()).optional(),
  /** For a conversation, these two include the template. */
  input_ids: z.array(z.int()).min(1).optional(),
  input_tokens: z.int().optional(),
  text: z.string(),
  /** There are none if the source gave no logprobs. */
  steps: z.array(step),
  /** The model ended the output after these steps. The last step may be the end token itself. */
  ended: z.boolean().optional(),
});

const schema = z.looseObject({}).optional();

/** A chat request that offers tools, or asks for JSON. */
export const toolCase = z.object({
  messages,
  tools: z
    .array(z.looseObject({ function: z.looseObject({ name: z.string(), parameters: schema }) }))
    .optional(),
  tool_choice: z.union([z.string(), z.looseObject({})]).optional(),
  response_format: z
    .looseObject({ type: z.string(), json_schema: z.looseObject({ schema }).optional() })
    .optional(),
  /** Without a reference, this says whether the reply should call a tool. */
  expects_call: z.boolean().optional(),
});

/** What one reply to a case did. `parsed` and `fitted` are absent where there was nothing to parse or to fit. */
const toolReply = z.object({
  streamed: z.boolean(),
  called: z.boolean(),
  parsed: z.boolean().optional(),
  fitted: z.boolean().optional(),
  leaked: z.boolean(),
  /** The calls or the JSON in a canonical form, so that two replies can be compared. */
  output: z.string(),
});

const recordedCase = toolCase.extend({ replies: z.array(toolReply).min(2) });

const referenceFields = z.object({
  format: z.int().max(REFERENCE_FORMAT, 'it was written by a newer tokendyno. Upgrade to read it.'),
  provenance: z.looseObject({
    recorded_at: z.string(),
    /** This names the library, or the server's dialect, that produced the reference. */
    source: z.string(),
    model: z.string(),
    url: z.string().optional(),
    revision: z.string().optional(),
    dtype: z.string().optional(),
    /** The template refused this many conversations, or had no place for their tools. */
    left_out: z.int().optional(),
    versions: z.record(z.string(), z.string()),
  }),
  max_tokens: z.int().min(1),
  top_k: z.int().min(1),
  prompts: z.array(recordedPrompt),
  /** A reference of tool calls has these in place of prompts. */
  cases: z.array(recordedCase).min(1, 'there are none.').optional(),
});

export const reference = referenceFields.refine(
  ({ prompts, cases }) => prompts.length > 0 || cases,
  {
    path: ['prompts'],
    message: 'there are none.',
  },
);

export type Candidate = z.output<typeof candidate>;
export type Step = z.output<typeof step>;
export type RecordedPrompt = z.output<typeof recordedPrompt>;
export type ParityInput = Pick<RecordedPrompt, 'prompt' | 'messages' | 'tools'>;
export type ToolCase = z.output<typeof toolCase>;
export type ToolReply = z.output<typeof toolReply>;
export type RecordedCase = z.output<typeof recordedCase>;
export type Reference = z.output<typeof reference>;
