/** OpenAI's Responses API. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import { imageUrlOf, type Message, textOf } from '../../core/schema/conversation.ts';
import { type ApiDefinition, type Decoded, NOTHING } from './api.ts';
import { moreArguments, newCall } from './chunk.ts';
import { usageIn } from './usage.ts';
import { objectIn, objectsIn, partsOf, stringIn } from './values.ts';

export const responses = {
  route: '/responses',
  forcedBy: 'ignore_eos',
  // OpenAI would otherwise keep every reply in the user's account.
  fields: { store: false },
  formatFields: (schema) => ({
    text: {
      format: schema ? { type: 'json_schema', name: 'reply', schema } : { type: 'json_object' },
    },
  }),
  body: ({ messages, maxTokens, tools }) => ({
    max_output_tokens: maxTokens,
    input: messages.flatMap(itemsOf),
    ...(tools && { tools: objectsIn(tools).map(toolOf) }),
  }),
  decode,
  decodeWhole,
  log: {
    names: ['responses'],
    isOwn: (body) =>
      'input' in body &&
      (objectsIn(body.input).length > 0 ||
        ['instructions', 'max_output_tokens', 'stream', 'temperature', 'tools', 'text'].some(
          (field) => field in body,
        )),
    promptFields: ['instructions', 'input'],
    limitFields: ['max_output_tokens'],
    read: ({ instructions, input, tools }) => ({
      messages: [
        ...(instructions ? [{ role: 'system', content: instructions }] : []),
        ...(Array.isArray(input)
          ? objectsIn(input).flatMap(messagesOf)
          : [{ role: 'user', content: input }]),
      ],
      tools: tools
        ? objectsIn(tools).map(({ type, ...tool }) => ({ type, function: tool }))
        : undefined,
    }),
  },
} satisfies ApiDefinition;

function toolOf(tool: JsonObject): JsonObject {
  return isObject(tool.function) ? { type: 'function', ...tool.function } : tool;
}

function itemsOf(message: Message): JsonObject[] {
  const { role, content, tool_calls = [], tool_call_id } = message;
  if (role === 'tool')
    return [{ type: 'function_call_output', call_id: tool_call_id, output: textOf(message) }];

  const parts = partsOf(message).map((part) => {
    const url = imageUrlOf(part);
    return url
      ? { type: 'input_image', image_url: url, detail: 'auto' }
      : { type: 'input_text', text: objectIn(part).text };
  });
  const isText = role === 'assistant' || !Array.isArray(content);
  // llama.cpp refuses an assistant's turn that has no type.
  const said = { type: 'message', role, content: isText ? textOf({ role, content }) : parts };
  return [
    ...(parts.length > 0 || tool_calls.length === 0 ? [said] : []),
    ...tool_calls.map((call) => ({ type: 'function_call', call_id: call.id, ...call.function })),
  ];
}

function messagesOf({ type, role, content, call_id, ...item }: JsonObject): JsonObject[] {
  if (type === 'function_call_output')
    return [{ role: 'tool', content: item.output, tool_call_id: call_id }];
  if (type === 'function_call')
    return [{ role: 'assistant', content: null, tool_calls: [{ id: call_id, function: item }] }];
  if (role === undefined) return [];
  const parts = objectsIn(content).map(({ text, image_url: url }) =>
    url ? { type: 'image_url', image_url: { url } } : { type: 'text', text: stringIn(text) },
  );
  return [{ role, content: Array.isArray(content) ? parts : content }];
}

function decode(event: JsonObject): Decoded {
  const delta = stringIn(event.delta);
  switch (event.type) {
    case 'response.output_text.delta':
    case 'response.refusal.delta':
      return { ...NOTHING, choiceCount: 1, answer: delta };
    case 'response.reasoning_text.delta':
    case 'response.reasoning_summary_text.delta':
      return { ...NOTHING, choiceCount: 1, reasoning: delta };
    case 'response.function_call_arguments.delta':
      return {
        ...NOTHING,
        choiceCount: 1,
        toolCall: delta,
        toolCallDeltas: [moreArguments(delta)],
      };
    case 'response.output_item.added':
      return { ...NOTHING, ...callsIn([objectIn(event.item)]) };
    case 'response.completed':
    case 'response.incomplete':
    case 'response.failed':
      return { ...endingOf(objectIn(event.response), event.type), isLast: true };
    case 'error':
      return { ...NOTHING, error: event };
    default:
      return NOTHING;
  }
}

function callsIn(items: JsonObject[]): Pick<Decoded, 'toolCall' | 'toolCallDeltas'> {
  const calls = items.filter(({ type }) => type === 'function_call');
  return {
    toolCall: calls.map((call) => stringIn(call.name) + stringIn(call.arguments)).join(''),
    toolCallDeltas: calls.map((call) => newCall(call.call_id, call.name, call.arguments)),
  };
}

/** `state` ends in the reply's status. */
function endingOf(response: JsonObject, state: string): Decoded {
  if (response.error || !/(completed|incomplete)$/.test(state))
    return { ...NOTHING, error: response.error ?? `the reply ended as "${state}"` };
  const usage = usageIn(response.usage);
  const isCut = state.endsWith('incomplete') || response.status === 'incomplete';
  const reason = stringIn(objectIn(response.incomplete_details).reason) || 'max_output_tokens';
  const finish = isCut ? reason.replace('max_output_tokens', 'length') : 'stop';
  return { ...NOTHING, usage, usages: [usage], finish };
}

function decodeWhole(json: unknown): Decoded | undefined {
  const response = objectIn(json);
  if (!Array.isArray(response.output)) return undefined;
  const items = objectsIn(response.output);
  const textIn = (wanted: string): string =>
    items
      .filter(({ type }) => type === wanted)
      .flatMap((item) => [...objectsIn(item.content), ...objectsIn(item.summary)])
      .map((part) => stringIn(part.text ?? part.refusal))
      .join('');
  return {
    ...endingOf(response, stringIn(response.status) || 'completed'),
    ...callsIn(items),
    answer: textIn('message'),
    reasoning: textIn('reasoning'),
  };
}
