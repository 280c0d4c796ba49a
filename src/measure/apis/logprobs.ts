/** Reads a completion with log probabilities, in any of the shapes that engines return. */

import * as z from 'zod';
import { ServerError } from '../../core/base/errors.ts';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import { validate } from '../../core/options/validate.ts';
import type { Candidate, Step } from '../../core/schema/reference.ts';
import type { Dialect } from '../engines/engine.ts';

export interface Generation {
  text: string;
  steps: Step[];
  /** The model stopped by itself, before it reached the token limit. */
  hasEnded: boolean;
  /** The prompt's tokens, if the server echoes them. */
  inputIds?: number[];
  /** The candidates at each position of the prompt, best first, if they were asked for. */
  promptCandidates?: Candidate[][];
}

export interface Completion {
  /** The generations are in the order of their prompts. */
  generations: Generation[];
  usage: { input?: number; output?: number };
}

/** JSON has no infinity, so engines write null or this for an impossible token. */
const FLOOR = -9999;
const logprob = z
  .number()
  .nullish()
  .transform((value) => value ?? FLOOR);
const entry = z.object({ id: z.int().nullish(), token: z.string().nullish(), logprob });

const choice = z.object({
  index: z.int().optional(),
  text: z.string().nullish(),
  finish_reason: z.string().nullish(),
  token_ids: z.array(z.int()).nullish(),
  prompt_token_ids: z.array(z.int()).nullish(),
  prompt_logprobs: z.array(z.record(z.string(), z.object({ logprob })).nullable()).nullish(),
  logprobs: z
    .object({
      content: z.array(entry.extend({ top_logprobs: z.array(entry).nullish() })).nullish(),
      tokens: z.array(z.string()).nullish(),
      token_logprobs: z.array(logprob).nullish(),
      top_logprobs: z.array(z.record(z.string(), logprob).nullable()).nullish(),
    })
    .nullish(),
});

const completion = z.object({
  choices: z.array(choice),
  usage: z.object({ prompt_tokens: z.number(), completion_tokens: z.number() }).partial().nullish(),
});

export function readCompletion(body: string, prompts: number, dialect: Dialect): Completion {
  const { value, problems } = validate(completion, parseObject(body));
  if (problems) {
    const where = problems[0]?.path.join('.') || 'body';
    throw new ServerError(`The answer is not a completion: ${where}: ${problems[0]?.message}`);
  }

  const indices = value.choices.map(({ index }) => index ?? (prompts === 1 ? 0 : 'none'));
  const ordered = Array.from(
    { length: prompts },
    (_, index) => value.choices[indices.indexOf(index)],
  );
  if (indices.length !== prompts || ordered.includes(undefined)) {
    throw new ServerError(
      `A request with ${prompts} prompts got choices with the indices [${indices.slice(0, 20).join(', ')}], so one is missing or duplicate.`,
    );
  }
  return {
    generations: ordered.flatMap((found) => (found ? readChoice(found, dialect) : [])),
    usage: { input: value.usage?.prompt_tokens, output: value.usage?.completion_tokens },
  };
}

/** Reads the tokens of one choice of a chat completion, or of one streamed event. */
export function stepsIn(found: JsonObject, dialect: Dialect): Step[] {
  const { logprobs, token_ids } = found;
  const { value, problems } = validate(choice, { logprobs, token_ids });
  if (!problems) return readChoice(value, dialect).steps;
  const [{ path, message } = { path: [], message: '' }] = problems;
  throw new ServerError(`The answer's logprobs cannot be read: ${path.join('.')}: ${message}`);
}

function readChoice(found: z.output<typeof choice>, { parity }: Dialect): Generation {
  const { content, tokens, token_logprobs, top_logprobs } = found.logprobs ?? {};
  const entries =
    content ??
    (tokens && token_logprobs ? tokens : []).map((token, at) => ({
      token,
      logprob: token_logprobs?.[at] ?? FLOOR,
      top_logprobs: Object.entries(top_logprobs?.[at] ?? {}).map(([text, value]) => ({
        token: text,
        logprob: value,
      })),
    }));
  const ids = found.token_ids?.length === entries.length ? found.token_ids : [];

  const steps = entries.map((chosen, at): Step => {
    const top = (chosen.top_logprobs ?? [])
      .map((other) => candidateOf(other, parity.givesPieces))
      .sort((a, b) => b.logprob - a.logprob || (a.id ?? 0) - (b.id ?? 0));
    const own = candidateOf({ id: ids[at], ...chosen }, parity.givesPieces);
    return { ...((parity.hidesChoice && top[0]) || own), top };
  });
  return {
    text: found.text ?? '',
    steps,
    hasEnded: found.finish_reason === 'stop',
    inputIds: found.prompt_token_ids ?? undefined,
    promptCandidates: found.prompt_logprobs?.map((position) =>
      Object.entries(position ?? {})
        .map(([id, { logprob }]) => ({ id: Number(id), logprob }))
        .sort((a, b) => b.logprob - a.logprob),
    ),
  };
}

function candidateOf({ id, token, logprob }: z.output<typeof entry>, isPiece = false): Candidate {
  const spelledId = /^token_id:(\d+)$/.exec(token ?? '')?.[1];
  if (spelledId) return { id: Number(spelledId), logprob };
  const text = isPiece ? token?.replace(/[Ġ▁]/g, ' ').replaceAll('Ċ', '\n') : token;
  return { id: id ?? undefined, text: text ?? undefined, logprob };
}
