/** The simulator generates in the chat API's terms. Each other API translates its requests and replies, as real engines do. */

import type { JsonObject } from '../core/base/json.ts';

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
}

export interface Said {
  content?: string;
  tool_calls?: { id?: string; function: { name?: string; arguments: string } }[];
}

/** A streamed chunk has a `delta`, and a whole reply a `message`. */
export interface Chunk {
  id?: string;
  model?: string;
  choices?: { delta?: Said; message?: Said; finish_reason?: string | null }[];
  usage?: Usage;
  error?: { message: string };
}

/** One reply's wording. It may keep what earlier chunks said. */
export interface Wording {
  /** Gives the events that stand for a chunk. */
  events(chunk: Chunk): string;
  /** Gives the events that end a stream. */
  end(): string;
  whole(reply: Chunk): object;
}

export interface GeneratingApi {
  isChat: boolean;
  /** Gives the same request as the chat API would take it. It throws if the request is malformed. */
  translate(body: unknown): unknown;
  wording(): Wording;
}

export function namedEvent(type: string, fields: JsonObject = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

export function openAi(isChat: boolean): GeneratingApi {
  return {
    isChat,
    translate: (body) => body,
    wording: () => ({
      events: (chunk) => `data: ${JSON.stringify(chunk)}\n\n`,
      end: () => 'data: [DONE]\n\n',
      whole: (reply) => reply,
    }),
  };
}
