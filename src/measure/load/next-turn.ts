/** Builds a conversation's next turn from the server's real reply to the previous one. */

import { parseObject } from '../../core/base/json.ts';
import {
  type Message,
  type ToolCall,
  type Turn,
  toolCallId,
} from '../../core/schema/conversation.ts';
import type { RecordTokens } from '../../core/schema/record.ts';
import { withoutThinkTags } from '../apis/think-tags.ts';
import type { Reply } from '../transport/reply.ts';

/**
 * Returns the reply followed by the next turn's messages. Engines reject a tool result that answers
 * no call, and a call whose arguments are not JSON, as when a forced length cuts them short. So a
 * missing or broken call is replaced by the workload's own, or by a placeholder.
 */
export function messagesAfter(reply: Reply, next: Turn): Message[] {
  // Reasoning is part of the planned history, and templates drop it unless it is plain content.
  const content = withoutThinkTags(reply.reasoning + reply.answer);
  const results = next.messages.filter(({ role }) => role === 'tool');
  if (results.length === 0) return [{ role: 'assistant', content }, ...next.messages];

  const own = reply.toolCalls.filter((call) => call.id && parseObject(call.function.arguments));
  const calls = results.map((result, at): ToolCall => {
    const scripted = next.calls?.find(({ id }) => id === result.tool_call_id) ?? next.calls?.[at];
    const id = result.tool_call_id ?? toolCallId(at);
    return (
      own[at] ?? scripted ?? { id, type: 'function', function: { name: 'tool', arguments: '{}' } }
    );
  });
  return [
    { role: 'assistant', content, tool_calls: calls },
    ...next.messages.map((message) =>
      message.role === 'tool'
        ? { ...message, tool_call_id: calls[results.indexOf(message)]?.id }
        : message,
    ),
  ];
}

/** A reply takes fewer tokens as history, since some print nothing and others merge. */
const LEAST_REPLY_SHARE = 0.5;

/** Corrects a later turn's planned lengths, now that the true length of its history is known. */
export function replan(next: Turn, previous: Turn, counted: RecordTokens): Turn {
  const cachedTokens = counted.input + counted.output;
  const added = Math.max(0, next.inputTokens - previous.inputTokens - previous.outputTokens);
  // Before a tool's result, a placeholder may stand for the whole reply.
  const isReplaced = next.messages.some(({ role }) => role === 'tool');
  // Hidden reasoning was planned as history too, and all of it will be missing.
  const hidden = (counted.by_first_event ?? 1) - 1;
  const leastReply = isReplaced
    ? 0
    : Math.floor(hidden + LEAST_REPLY_SHARE * (counted.output - hidden));
  return {
    ...next,
    inputTokens: cachedTokens + added,
    leastInputTokens: counted.input + leastReply + (next.leastInputTokens ?? 0),
    images: (previous.images ?? 0) + (next.images ?? 0) || undefined,
    cachedTokens,
    isEstimated: true,
  };
}
