/** Anthropic's Messages API. */

import { type JsonObject, parseObject } from '../../core/base/json.ts';
import { imageUrlOf, type Message, textOf } from '../../core/schema/conversation.ts';
import { type ApiDefinition, type Decoded, NOTHING } from './api.ts';
import { moreArguments, newCall } from './chunk.ts';
import { usageIn } from './usage.ts';
import { objectIn, objectsIn, partsOf, stringIn } from './values.ts';

const FINISH_REASONS: Record<string, string> = {
  end_turn: 'stop',
  stop_sequence: 'stop',
  max_tokens: 'length',
  tool_use: 'tool_calls',
};

const OWN_BLOCKS = ['tool_use', 'tool_result', 'thinking', 'image'];

export const messages = {
  route: '/messages',
  // Anthropic reads the key from a header of its own, and vLLM and SGLang only from the usual one.
  headers: ({ authorization = '' }) => ({
    'anthropic-version': '2023-06-01',
    ...(authorization.startsWith('Bearer ') && { 'x-api-key': authorization.slice(7) }),
  }),
  formatFields: (schema = { type: 'object' }) => ({
    output_config: { format: { type: 'json_schema', schema } },
  }),
  body({ messages: all, maxTokens, tools }) {
    const isSystem = ({ role }: Message): boolean => role === 'system' || role === 'developer';
    const system = all.filter(isSystem).map(textOf).join('\n\n');
    return {
      max_tokens: maxTokens,
      ...(system && { system }),
      messages: all.filter((message) => !isSystem(message)).map(turnOf),
      ...(tools && { tools: objectsIn(tools).map(toolOf) }),
    };
  },
  decode,
  decodeWhole,
  log: {
    names: ['anthropic_messages'],
    isOwn: (body) =>
      'messages' in body &&
      (['system', 'stop_sequences', 'output_config'].some((field) => field in body) ||
        objectsIn(body.tools).some((tool) => 'input_schema' in tool) ||
        objectsIn(body.messages).some(({ content }) =>
          objectsIn(content).some(({ type }) => OWN_BLOCKS.includes(stringIn(type))),
        )),
    promptFields: ['system', 'messages'],
    limitFields: ['max_tokens'],
    read: ({ system, messages: turns, tools }) => ({
      messages: [
        ...(system ? [{ role: 'system', content: system }] : []),
        ...objectsIn(turns).flatMap(messagesOf),
      ],
      tools: tools
        ? objectsIn(tools).map(({ name, description, input_schema: parameters }) => ({
            type: 'function',
            function: { name, description, parameters },
          }))
        : undefined,
    }),
  },
} satisfies ApiDefinition;

function toolOf(tool: JsonObject): JsonObject {
  if (!tool.function) return tool;
  const { name, description, parameters = { type: 'object' } } = objectIn(tool.function);
  return { name, description, input_schema: parameters };
}

function blockOf(part: unknown): unknown {
  const url = imageUrlOf(part);
  if (!url) return part;
  const [opening, mediaType] = /^data:([^;,]+);base64,/.exec(url) ?? [];
  const source = opening
    ? { type: 'base64', media_type: mediaType, data: url.slice(opening.length) }
    : { type: 'url', url };
  return { type: 'image', source };
}

function turnOf(message: Message): JsonObject {
  const { role, content, tool_calls = [], tool_call_id } = message;
  if (role === 'tool') {
    const result = { type: 'tool_result', tool_use_id: tool_call_id, content: textOf(message) };
    return { role: 'user', content: [result] };
  }
  if (typeof content === 'string' && tool_calls.length === 0) return { role, content };
  const calls = tool_calls.map(({ id, function: { name, arguments: json } }) => ({
    type: 'tool_use',
    id,
    name,
    input: parseObject(json) ?? {},
  }));
  return { role, content: [...partsOf(message).map(blockOf), ...calls] };
}

function messagesOf({ role, content }: JsonObject): JsonObject[] {
  if (!Array.isArray(content)) return [{ role, content }];
  const blocks = (...types: string[]): JsonObject[] =>
    objectsIn(content).filter(({ type }) => types.includes(stringIn(type)));
  const parts = blocks('text', 'image').map(({ text, source }) => {
    const { url, media_type, data } = objectIn(source);
    return source
      ? { type: 'image_url', image_url: { url: url ?? `data:${media_type};base64,${data}` } }
      : { type: 'text', text };
  });
  const tool_calls = blocks('tool_use').map(({ id, name, input }) => ({
    id,
    function: { name, arguments: input },
  }));
  const results = blocks('tool_result').map((result) => ({
    role: 'tool',
    content: result.content ?? '',
    tool_call_id: result.tool_use_id,
  }));
  const isEmpty = parts.length + tool_calls.length === 0;
  return isEmpty ? results : [...results, { role, content: parts, tool_calls }];
}

function decode(event: JsonObject): Decoded {
  const delta = objectIn(event.delta);
  switch (event.type) {
    case 'content_block_delta': {
      const json = stringIn(delta.partial_json);
      return {
        ...NOTHING,
        choiceCount: delta.type === 'signature_delta' ? 0 : 1,
        answer: stringIn(delta.text),
        reasoning: stringIn(delta.thinking),
        toolCall: json,
        toolCallDeltas: json ? [moreArguments(json)] : undefined,
      };
    }
    case 'content_block_start':
      // A call's arguments follow in later events, and this one holds an empty object in their place.
      return contentOf([{ ...objectIn(event.content_block), input: undefined }]);
    case 'message_start':
      return { ...NOTHING, opening: usageIn(objectIn(event.message).usage) };
    case 'message_delta':
      return { ...NOTHING, ...endingOf(delta.stop_reason, event.usage) };
    case 'message_stop':
      return { ...NOTHING, isLast: true };
    case 'error':
      return { ...NOTHING, error: event };
    default:
      return NOTHING;
  }
}

function contentOf(blocks: JsonObject[]): Decoded {
  const calls = blocks
    .filter(({ type }) => type === 'tool_use')
    .map(({ id, name, input }) => newCall(id, name, JSON.stringify(input)));
  return {
    ...NOTHING,
    answer: blocks.map(({ text }) => stringIn(text)).join(''),
    reasoning: blocks.map(({ thinking }) => stringIn(thinking)).join(''),
    toolCall: calls.map((call) => call.function.name + call.function.arguments).join(''),
    toolCallDeltas: calls,
  };
}

function endingOf(reason: unknown, counts: unknown): Pick<Decoded, 'finish' | 'usage' | 'usages'> {
  const usage = usageIn(counts);
  const finish = FINISH_REASONS[stringIn(reason)] ?? (stringIn(reason) || undefined);
  return { finish, usage, usages: [usage] };
}

function decodeWhole(json: unknown): Decoded | undefined {
  const { content, stop_reason, usage } = objectIn(json);
  if (!Array.isArray(content)) return undefined;
  return { ...contentOf(objectsIn(content)), ...endingOf(stop_reason, usage) };
}
