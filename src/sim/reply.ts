/** Writes one reply in OpenAI's format, and applies its faults. */

import type { ServerResponse } from 'node:http';
import { sumBy } from 'es-toolkit';
import type { Fault } from './faults.ts';
import type { Continuation, Token } from './model.ts';
import type { GenerationRequest } from './request.ts';
import type { Chunk, Usage, Wording } from './wording.ts';

export interface Choice {
  prompt: number[];
  inputTokens: number;
  cachedTokens: number;
  continuation: Continuation;
  /** The candidates at each position of the prompt, if they were asked for. */
  promptScores?: Token[][];
}

export interface ReplyPlan {
  id: string;
  model: string;
  isChat: boolean;
  wording: Wording;
  request: GenerationRequest;
  /** Each prompt has one choice. A stream has only one prompt. */
  choices: Choice[];
  /** Each choice gets this many tokens. */
  outputTokens: number;
  faults: Set<Fault>;
}

export type OnTokens = (count: number, isLast: boolean) => void;

export function usageOf(
  { choices }: ReplyPlan,
  generated: number,
): Usage & { total_tokens: number } {
  const inputTokens = sumBy(choices, (choice) => choice.inputTokens);
  return {
    prompt_tokens: inputTokens,
    completion_tokens: generated,
    total_tokens: inputTokens + generated,
    prompt_tokens_details: { cached_tokens: sumBy(choices, (choice) => choice.cachedTokens) },
  };
}

/** Generates a choice's next tokens, as the fields of a whole reply or of a chunk. */
function outputOf(plan: ReplyPlan, { continuation }: Choice, count: number): object {
  const { request, faults, isChat } = plan;
  const { logprobs, top_logprobs, stream } = request;
  const listed =
    typeof logprobs === 'number' ? logprobs : logprobs ? (top_logprobs ?? 0) : undefined;
  const entryOf = ({ id, text, logprob }: Token): object => ({ id, token: text, logprob });
  const steps = Array.from({ length: count }, () => ({
    top: continuation.rank(listed ?? 0),
    token: continuation.take(faults.has('runner-up') ? 1 : 0),
  }));

  const text = steps.map(({ token }) => token.text).join('');
  const message = stream
    ? { delta: { content: text } }
    : { message: { role: 'assistant', content: text } };
  const content = steps.map(({ token, top }) => ({
    ...entryOf(token),
    top_logprobs: top.map(entryOf),
  }));
  return {
    ...(isChat ? message : { text }),
    ...(listed !== undefined && !faults.has('no-logprobs') && { logprobs: { content } }),
  };
}

export function envelopeOf({ id, model, isChat }: ReplyPlan, chatObject: string): object {
  const created = Math.floor(Date.now() / 1000);
  return { id, object: isChat ? chatObject : 'text_completion', created, model };
}

function finishReasonOf(plan: ReplyPlan): string {
  return plan.faults.has('short-output') ? 'stop' : 'length';
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

export function refuse(response: ServerResponse, code: number, message: string): void {
  sendJson(response, code, { error: { message, code } });
}

export const FAILURE = { error: { message: 'simulated failure', code: 500 } };

export function sendWhole(response: ServerResponse, faults: Set<Fault>, body: object): void {
  const json = JSON.stringify(body);
  const half = json.slice(0, json.length / 2);
  response.writeHead(200, { 'content-type': 'application/json' });
  if (faults.has('stall')) response.write(half);
  else response.end(faults.has('truncated') ? half : json);
}

/** Returns the function to call when any of the reply's choices has new tokens. */
export function startReply(response: ServerResponse, plan: ReplyPlan): OnTokens {
  if (plan.request.stream) return startStream(response, plan);

  let unfinished = plan.choices.length;
  return (_, isLast) => {
    if (!isLast || --unfinished > 0) return;
    const { faults, wording } = plan;
    const reply = {
      ...envelopeOf(plan, 'chat.completion'),
      choices: plan.choices.map((choice, index) => ({
        index,
        ...outputOf(plan, choice, faults.has('empty-responses') ? 0 : plan.outputTokens),
        finish_reason: finishReasonOf(plan),
        ...(plan.request.return_token_ids && { prompt_token_ids: choice.prompt }),
        prompt_logprobs: choice.promptScores?.map((top, at) =>
          at === 0 ? null : Object.fromEntries(top.map(({ id, logprob }) => [id, { logprob }])),
        ),
      })),
      usage: faults.has('estimated-tokens')
        ? undefined
        : usageOf(plan, plan.outputTokens * plan.choices.length),
    };
    sendWhole(response, faults, wording.whole(faults.has('stream-error') ? FAILURE : reply));
  };
}

function startStream(response: ServerResponse, plan: ReplyPlan): OnTokens {
  const { faults, isChat, outputTokens, wording } = plan;
  const options = faults.has('estimated-tokens') ? {} : (plan.request.stream_options ?? {});
  const envelope = envelopeOf(plan, 'chat.completion.chunk');
  const visibleTokens = faults.has('empty-responses')
    ? 0
    : Math.ceil(outputTokens * (faults.has('silent-tail') ? 0.75 : 1));

  let held = '';
  const send = (chunk: Chunk): void => {
    const event = wording.events(chunk);
    if (faults.has('buffered-stream')) held += event;
    else response.write(event);
  };

  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  const opening = [{ index: 0, delta: { role: 'assistant', content: undefined } }];
  if (isChat) send({ ...envelope, choices: opening });

  let generated = 0;
  return (count, isLast) => {
    const visible = Math.max(0, Math.min(count, visibleTokens - generated));
    generated += count;
    const isPastHalf = generated > outputTokens / 2;
    if (response.writableEnded || (isPastHalf && faults.has('stall'))) return;
    if (isPastHalf && (faults.has('stream-error') || faults.has('truncated'))) {
      if (faults.has('stream-error')) send(FAILURE);
      response.end(held);
      return;
    }

    if (visible > 0 || isLast) {
      const output = outputOf(plan, plan.choices[0] as Choice, visible);
      const choice = { index: 0, ...output, finish_reason: isLast ? finishReasonOf(plan) : null };
      send({
        ...envelope,
        choices: [choice],
        ...(options.continuous_usage_stats && { usage: usageOf(plan, generated) }),
      });
    }
    if (!isLast) return;

    if (options.include_usage) send({ ...envelope, choices: [], usage: usageOf(plan, generated) });
    response.end(held + wording.end());
  };
}
