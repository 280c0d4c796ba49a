/** Turns a list of messages, in OpenAI's or ShareGPT's format, into requests. */

import { mapKeys } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import { isObject } from '../../../core/base/json.ts';
import { type Message, type ToolCall, toolCallId } from '../../../core/schema/conversation.ts';
import { quoted } from './fields.ts';

export interface Exchange {
  /** If there are no messages, `inputTokens` tokens of filler are sent. */
  messages?: Message[];
  inputTokens?: number;
  /** The reply that the dataset holds. Only its length and its tool calls are used. */
  reply?: Message;
  outputTokens?: number;
  thinkMs?: number;
}

const ROLES = new Map(
  Object.entries({
    user: ['user', 'human', 'prompter'],
    assistant: ['assistant', 'gpt', 'chatgpt', 'bing', 'bard', 'bot', 'model'],
    system: ['system'],
    developer: ['developer'],
    tool: ['tool', 'function', 'observation'],
  }).flatMap(([role, spellings]) => spellings.map((spelling) => [spelling, role])),
);

function callOf(call: unknown, index: number): ToolCall {
  const { id = toolCallId(index), function: called } = Object(call);
  const { name, arguments: given = '{}' } = Object(called);
  if (typeof name !== 'string') throw new UsageError('a tool call has no name.');
  return {
    id: String(id),
    type: 'function',
    function: { name, arguments: typeof given === 'string' ? given : JSON.stringify(given) },
  };
}

export function messageOf(item: unknown): Message {
  const fields = mapKeys(isObject(item) ? item : {}, (_, name) => name.toLowerCase());
  const { tool_calls, tool_call_id, ids } = fields;
  const { role: said = fields.from, content = fields.value ?? fields.text ?? null } = fields;
  const role = ROLES.get(String(said).toLowerCase());
  if (!role)
    throw new UsageError(
      `a message has the speaker ${quoted(said ?? null)}, and not user, assistant, system or tool.`,
    );

  const calls =
    Array.isArray(tool_calls) && tool_calls.length > 0 ? tool_calls.map(callOf) : undefined;
  const isText = typeof content === 'string' || Array.isArray(content);
  if (!(isText || (content === null && role === 'assistant')))
    throw new UsageError(`a message has the content ${quoted(content)}, and not text.`);
  return {
    role,
    content,
    ...(calls && { tool_calls: calls }),
    ...(typeof tool_call_id === 'string' && { tool_call_id }),
    ...(Array.isArray(ids) && content === '' && { ids }),
  };
}

/**
 * A list in OpenAI's format is one request, unless it ends with the assistant's message. Any other
 * list gives one request for each reply.
 */
export function exchangesOf(items: unknown[]): Exchange[] {
  const messages = items.map(messageOf);
  const isRequest =
    !items.some((item) => isObject(item) && 'from' in item) &&
    messages.at(-1)?.role !== 'assistant';
  const hasQuestion = (list: Message[]): boolean =>
    list.some(({ role }) => role === 'user' || role === 'tool');
  if (isRequest) return hasQuestion(messages) ? [{ messages }] : [];

  const exchanges: Exchange[] = [];
  let pending: Message[] = [];
  for (const message of messages) {
    if (message.role !== 'assistant') {
      pending.push(message);
    } else if (hasQuestion(pending)) {
      exchanges.push({ messages: pending, reply: message });
      pending = [];
    }
  }
  return hasQuestion(pending) ? [...exchanges, { messages: pending }] : exchanges;
}
