/** Reads OpenAI's streamed chunks, as the various engines write them. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { ApiDefinition, Decoded } from './api.ts';
import { everyValueOf } from './providers.ts';
import { usagesIn } from './usage.ts';
import { objectIn, objectsIn, stringIn } from './values.ts';

const REASONING_FIELDS = everyValueOf('reasoningField');
const REASONING_PARTS = everyValueOf('reasoningPart');

/** What the rows of chat and completions share. */
export const OPENAI_CHUNKS = {
  forcedBy: 'ignore_eos',
  streamFields: ({ continuousUsage }) => ({
    stream_options: {
      include_usage: true,
      ...(continuousUsage && { continuous_usage_stats: true }),
    },
  }),
  formatFields: (schema) => ({
    response_format: schema
      ? { type: 'json_schema', json_schema: { name: 'reply', schema } }
      : { type: 'json_object' },
  }),
  decode: decodeChunk,
  decodeWhole(json) {
    const chunk = asOneChunk(objectIn(json));
    return chunk && decodeChunk(chunk);
  },
} satisfies Partial<ApiDefinition>;

/** Rewrites a whole reply as the one event that would stream it. */
export function asOneChunk(whole: JsonObject): JsonObject | undefined {
  const [choice, ...others] = objectsIn(whole.choices);
  if (!choice) return undefined;
  const message = objectIn(choice.message);
  const calls = objectsIn(message.tool_calls).map((call, index) => ({ ...call, index }));
  return {
    ...whole,
    choices: [{ ...choice, delta: { ...message, tool_calls: calls } }, ...others],
  };
}

/** Chat and completions share this, so that each accepts both a `delta` and a plain `text`. */
export function decodeChunk(chunk: JsonObject): Decoded {
  const choices = Array.isArray(chunk.choices) ? chunk.choices : [];
  const choice = objectIn(choices[0]);
  const delta = objectIn(choice.delta);
  const toolCallDeltas = Array.isArray(delta.tool_calls) ? delta.tool_calls : undefined;
  const usages = usagesIn(chunk);
  return {
    answer: stringIn(choice.text) || contentOf(delta.content) || stringIn(delta.refusal),
    reasoning: reasoningOf(delta),
    toolCall: toolCallDeltas?.map(toolCallText).join('') ?? '',
    toolCallDeltas,
    usage: usages[0],
    usages,
    choice: countOf(choice.index) ?? 0,
    choiceCount: choices.length,
    hasRole: Boolean(delta.role),
    finish: choice.finish_reason ? String(choice.finish_reason) : undefined,
  };
}

/** Content is a string, or a list of parts of which only the `text` parts are read here. */
function contentOf(content: unknown): string {
  if (!Array.isArray(content)) return stringIn(content);
  return content
    .map((part) => stringIn(isObject(part) ? part.type === 'text' && part.text : part))
    .join('');
}

/** A gateway may repeat the reasoning under a second name, so only the first is taken. */
function reasoningOf(delta: JsonObject): string {
  for (const field of REASONING_FIELDS) {
    const text = contentOf(delta[field]);
    if (text) return text;
  }
  if (!Array.isArray(delta.content)) return '';
  return delta.content
    .filter(isObject)
    .map((part) => {
      const type = stringIn(part.type);
      return REASONING_PARTS.includes(type) ? contentOf(part[type] ?? part.text) : '';
    })
    .join('');
}

const MAX_TOOL_CALLS = 128;

/** Other APIs number all their blocks and not their calls, so their fragments go to a new call or to the last. */
export function newCall(
  id: unknown,
  name: unknown,
  json: unknown,
): Omit<ToolCall, 'type'> & { index: 'next' } {
  return {
    index: 'next',
    id: stringIn(id),
    function: { name: stringIn(name), arguments: stringIn(json) },
  };
}

export function moreArguments(json: string): JsonObject {
  return { index: 'last', function: { arguments: json } };
}

/** Adds a chunk's fragments to the calls that they continue. */
export function gatherToolCalls(fragments: unknown[], calls: ToolCall[]): void {
  for (const fragment of fragments.filter(isObject)) {
    const last = Math.max(0, calls.length - 1);
    const wanted = { next: calls.length, last }[String(fragment.index)] ?? countOf(fragment.index);
    const index = Math.min(wanted ?? 0, calls.length, MAX_TOOL_CALLS);
    const call = calls[index] ?? {
      id: '',
      type: 'function',
      function: { name: '', arguments: '' },
    };
    calls[index] = call;
    call.id ||= stringIn(fragment.id);
    if (!isObject(fragment.function)) continue;
    call.function.name += stringIn(fragment.function.name);
    call.function.arguments += stringIn(fragment.function.arguments);
  }
}

function toolCallText(call: unknown): string {
  if (!isObject(call) || !isObject(call.function)) return '';
  return stringIn(call.function.name) + stringIn(call.function.arguments);
}

function countOf(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : undefined;
}
