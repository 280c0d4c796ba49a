/** Reads OpenAI's streamed chunks, as the various engines write them. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { Decoded } from './api.ts';
import { everyValueOf } from './providers.ts';
import { usagesIn } from './usage.ts';

const NO_FIELDS: JsonObject = {};
const REASONING_FIELDS = everyValueOf('reasoningField');
const REASONING_PARTS = everyValueOf('reasoningPart');

/** Chat and completions share this, so that each accepts both a `delta` and a plain `text`. */
export function decodeChunk(chunk: JsonObject): Decoded {
  const choices = Array.isArray(chunk.choices) ? chunk.choices : [];
  const choice = isObject(choices[0]) ? choices[0] : NO_FIELDS;
  const delta = isObject(choice.delta) ? choice.delta : NO_FIELDS;
  const toolCallDeltas = Array.isArray(delta.tool_calls) ? delta.tool_calls : undefined;
  const usages = usagesIn(chunk);
  return {
    answer: textOf(choice.text) || contentOf(delta.content) || textOf(delta.refusal),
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
  if (!Array.isArray(content)) return textOf(content);
  return content
    .map((part) => textOf(isObject(part) ? part.type === 'text' && part.text : part))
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
      const type = textOf(part.type);
      return REASONING_PARTS.includes(type) ? contentOf(part[type] ?? part.text) : '';
    })
    .join('');
}

const MAX_TOOL_CALLS = 128;

/** Adds a chunk's fragments to the calls that they continue. */
export function gatherToolCalls(fragments: unknown[], calls: ToolCall[]): void {
  for (const fragment of fragments.filter(isObject)) {
    const index = Math.min(countOf(fragment.index) ?? 0, calls.length, MAX_TOOL_CALLS);
    const call = calls[index] ?? {
      id: '',
      type: 'function',
      function: { name: '', arguments: '' },
    };
    calls[index] = call;
    call.id ||= textOf(fragment.id);
    if (!isObject(fragment.function)) continue;
    call.function.name += textOf(fragment.function.name);
    call.function.arguments += textOf(fragment.function.arguments);
  }
}

function toolCallText(call: unknown): string {
  if (!isObject(call) || !isObject(call.function)) return '';
  return textOf(call.function.name) + textOf(call.function.arguments);
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

function countOf(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : undefined;
}
