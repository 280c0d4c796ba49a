/** Answers a request with a tool call or with JSON, and applies the faults of a parser. */

import type { ServerResponse } from 'node:http';
import { isObject, type JsonObject } from '../core/base/json.ts';
import type { Fault } from './faults.ts';
import { envelopeOf, type OnTokens, type ReplyPlan, sendJson, usageOf } from './reply.ts';
import type { GenerationRequest } from './request.ts';

/** Every such reply takes this many steps, and a stream has a piece for each. */
export const STRUCTURED_TOKENS = 4;

const MAX_DEPTH = 16;

export interface Structured {
  /** It is absent if the JSON is the reply's content. */
  tool?: string;
  json: string;
}

/** The model calls the tool whose name ends in a word of the user's message. A load with forced lengths gets text. */
export function structuredFor(
  request: GenerationRequest,
  faults: Set<Fault>,
): Structured | undefined {
  const { tools, tool_choice, response_format: format, messages, ignore_eos } = request;
  const last = messages ? messages.at(-1) : { role: 'user', content: '' };
  if (ignore_eos || last?.role !== 'user') return undefined;
  const words = last.content?.toLowerCase().split(/\W+/) ?? [];
  const offered = tool_choice === 'none' ? [] : (tools ?? []).flatMap((one) => one.function ?? []);
  const named = offered.find(({ name }) =>
    words.includes(name.toLowerCase().split('_').at(-1) ?? ''),
  );
  const called = named ?? (tool_choice === 'required' ? offered[0] : undefined);
  if (called ? faults.has('missed-calls') : !format?.type.startsWith('json')) return undefined;

  const schema = (called ? called.parameters : format?.json_schema?.schema) ?? {};
  const json = JSON.stringify(
    faults.has('wrong-arguments') ? {} : exampleOf({ type: 'object', ...schema }),
  );
  return { tool: called?.name, json: faults.has('broken-arguments') ? json.slice(0, -1) : json };
}

function exampleOf(schema: unknown, depth = 0): unknown {
  if (!isObject(schema) || depth > MAX_DEPTH) return null;
  if (Array.isArray(schema.enum)) return schema.enum[0];
  if (schema.type === 'array') return [exampleOf(schema.items, depth + 1)];
  if (schema.type !== 'object')
    return { string: 'steady', boolean: true }[String(schema.type)] ?? 1;
  const fields = Object.entries(isObject(schema.properties) ? schema.properties : {});
  return Object.fromEntries(fields.map(([name, field]) => [name, exampleOf(field, depth + 1)]));
}

export function startStructuredReply(
  response: ServerResponse,
  plan: ReplyPlan,
  { tool, json }: Structured,
): OnTokens {
  const { faults, request, wording } = plan;
  const isLeaked = tool !== undefined && faults.has('leaked-markup');
  const isCall = tool !== undefined && !isLeaked;
  const text = isLeaked ? `<tool_call>{"name": "${tool}", "arguments": ${json}}</tool_call>` : json;
  const finish_reason = isCall ? 'tool_calls' : 'stop';
  const messageOf = (piece: string, isFirst: boolean): JsonObject => {
    const opening = isFirst && { id: `call-${plan.id}`, type: 'function' };
    const call = {
      index: 0,
      ...opening,
      function: { ...(isFirst && { name: tool }), arguments: piece },
    };
    return {
      ...(isFirst && { role: 'assistant' }),
      ...(isCall ? { tool_calls: [call] } : { content: piece }),
    };
  };

  const said = (field: string, piece: string, isFirst: boolean): object =>
    plan.isChat ? { [field]: messageOf(piece, isFirst) } : { text: piece };

  return (_, isLast) => {
    if (!isLast) return;
    const usage = usageOf(plan, plan.outputTokens);
    if (!request.stream) {
      const choices = [{ index: 0, ...said('message', text, true), finish_reason }];
      sendJson(
        response,
        200,
        wording.whole({ ...envelopeOf(plan, 'chat.completion'), choices, usage }),
      );
      return;
    }
    const size = Math.ceil(text.length / STRUCTURED_TOKENS);
    const pieces = Array.from({ length: STRUCTURED_TOKENS }, (_, at) =>
      text.slice(at * size, (at + 1) * size),
    );
    if (isCall && faults.has('streamed-calls')) pieces[0] = '';
    const chunks = [
      ...pieces.map((piece, at) => ({
        choices: [{ index: 0, ...said('delta', piece, at === 0), finish_reason: null }],
        ...(request.stream_options?.continuous_usage_stats && { usage: usageOf(plan, at + 1) }),
      })),
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(request.stream_options?.include_usage ? [{ choices: [], usage }] : []),
    ];
    const envelope = envelopeOf(plan, 'chat.completion.chunk');
    const events = chunks.map((chunk) => wording.events({ ...envelope, ...chunk }));
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(events.join('') + wording.end());
  };
}
