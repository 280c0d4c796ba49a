/** Asks the server of a trial for sentinels, and for requests of its load again. */

import { omit } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import { type Message, textOf } from '../../core/schema/conversation.ts';
import type { Target } from '../../measure/server/target.ts';
import { Client, type Subject } from '../parity/client.ts';

/** These fields of the load's requests would change which token is chosen, so sentinels go without them. */
const SAMPLING_FIELDS = [
  ...['temperature', 'top_p', 'top_k', 'min_p', 'seed', 'logit_bias'],
  ...['presence_penalty', 'frequency_penalty', 'repetition_penalty', 'repeat_penalty'],
  ...['ignore_eos', 'min_tokens', 'stop', 'logprobs', 'top_logprobs', 'stream_options'],
];
const CACHE_FIELDS = ['cache_salt', 'cache_prompt'];

type Server = Pick<Target, 'wire' | 'engine'>;

function subjectOf({ wire: { endpoint, timeouts, shape }, engine }: Server): Subject {
  return {
    endpoint,
    dialect: engine.dialect,
    model: String(shape.fields.model),
    timeoutMs: Math.min(timeouts.request_ms, timeouts.first_token_ms + timeouts.stall_ms),
    chatLimitField: shape.dialect.chatLimitField,
  };
}

/** `body` holds the user's extra fields, such as the arguments of a template. */
export function sentinelClient(
  server: Server,
  body: JsonObject,
  topK: number,
  signal: AbortSignal,
): Client {
  const kept = omit(body, [...SAMPLING_FIELDS, ...CACHE_FIELDS]);
  return new Client({ ...subjectOf(server), body: kept }, topK, signal);
}

/** Sends a request with the load's own fields, past the cache. Resolves to its output, or to nothing if it fails. */
export async function replay(
  server: Server,
  { messages, tools, maxTokens }: { messages: Message[]; tools?: unknown[]; maxTokens: number },
  signal: AbortSignal,
): Promise<string | undefined> {
  const { api, fields } = server.wire.shape;
  const input = api === 'chat' ? { messages } : { prompt: messages.map(textOf).join('') };
  const withoutDefaults = Object.fromEntries(SAMPLING_FIELDS.map((name) => [name, null]));
  const more = { ...withoutDefaults, ...omit(fields, CACHE_FIELDS), tools };
  try {
    const client = new Client(subjectOf(server), 1, signal);
    const { text, toolCalls } = await client.answer({
      ...input,
      maxTokens,
      isStreamed: true,
      more,
    });
    return textOf({ role: 'assistant', content: text, tool_calls: toolCalls });
  } catch (error) {
    if (!(error instanceof ServerError) && !signal.aborted) throw error;
    return undefined;
  }
}
