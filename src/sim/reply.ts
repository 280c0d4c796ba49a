/** Writes one reply in OpenAI's format, faults and all. */
import type { ServerResponse } from 'node:http';
import type { Fault } from './faults.ts';
import type { GenerationRequest } from './request.ts';

export interface ReplyPlan {
  id: string;
  model: string;
  isChat: boolean;
  request: GenerationRequest;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  faults: Set<Fault>;
}

const WORDS = 'the engine turns and the needle climbs while every token is weighed'.split(' ');

function wordAt(position: number): string {
  return ` ${WORDS[position % WORDS.length]}`;
}

function usageOf(plan: ReplyPlan, generated: number): object {
  return {
    prompt_tokens: plan.inputTokens,
    completion_tokens: generated,
    total_tokens: plan.inputTokens + generated,
    prompt_tokens_details: { cached_tokens: plan.cachedTokens },
  };
}

function envelopeOf(plan: ReplyPlan, chatObject: string): object {
  const { id, model, isChat } = plan;
  const created = Math.floor(Date.now() / 1000);
  return { id, object: isChat ? chatObject : 'text_completion', created, model };
}

function finishReasonOf(plan: ReplyPlan): string {
  return plan.faults.has('short-output') ? 'stop' : 'length';
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** Returns what to call for each generated token. */
export function startReply(response: ServerResponse, plan: ReplyPlan): (isLast: boolean) => void {
  if (plan.request.stream) return startStream(response, plan);

  return (isLast) => {
    if (!isLast) return;
    const text = Array.from({ length: plan.outputTokens }, (_, at) => wordAt(at)).join('');
    const output = plan.isChat ? { message: { role: 'assistant', content: text } } : { text };
    sendJson(response, 200, {
      ...envelopeOf(plan, 'chat.completion'),
      choices: [{ index: 0, ...output, finish_reason: finishReasonOf(plan) }],
      usage: usageOf(plan, plan.outputTokens),
    });
  };
}

function startStream(response: ServerResponse, plan: ReplyPlan): (isLast: boolean) => void {
  const { faults, isChat, outputTokens } = plan;
  const options = faults.has('estimated-tokens') ? {} : (plan.request.stream_options ?? {});
  const envelope = envelopeOf(plan, 'chat.completion.chunk');
  const heardTokens = faults.has('empty-responses')
    ? 0
    : Math.ceil(outputTokens * (faults.has('silent-tail') ? 0.75 : 1));

  let held = '';
  const send = (data: object): void => {
    const event = `data: ${JSON.stringify(data)}\n\n`;
    if (faults.has('buffered-stream')) held += event;
    else response.write(event);
  };

  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  if (isChat) send({ ...envelope, choices: [{ index: 0, delta: { role: 'assistant' } }] });

  let generated = 0;
  return (isLast) => {
    const isPastHalf = ++generated > outputTokens / 2;
    if (response.writableEnded || (isPastHalf && faults.has('stall'))) return;
    if (isPastHalf && (faults.has('stream-error') || faults.has('truncated'))) {
      if (faults.has('stream-error')) send({ error: { message: 'simulated failure', code: 500 } });
      response.end(held);
      return;
    }

    const text = generated <= heardTokens ? wordAt(generated - 1) : '';
    if (text || isLast) {
      const output = isChat ? { delta: { content: text } } : { text };
      send({
        ...envelope,
        choices: [{ index: 0, ...output, finish_reason: isLast ? finishReasonOf(plan) : null }],
        ...(options.continuous_usage_stats && { usage: usageOf(plan, generated) }),
      });
    }
    if (!isLast) return;

    if (options.include_usage) send({ ...envelope, choices: [], usage: usageOf(plan, generated) });
    response.end(`${held}data: [DONE]\n\n`);
  };
}
