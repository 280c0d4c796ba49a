/** What an API's file must declare. `apis.ts` lists those files. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Message } from '../../core/schema/conversation.ts';
import type { Dialect } from '../engines/engine.ts';

export interface ApiDefinition {
  /** The route is relative to `/v1`. */
  route: string;
  /** Returns the fields that vary between requests. `shapeRequests` supplies the others. */
  body(input: RequestInput, dialect: BodyDialect): JsonObject;
  /** Reads one streamed event. */
  decode(json: JsonObject): Decoded;
}

/** The part of a dialect that `body` needs. It is sent to the load threads as plain data. */
export type BodyDialect = Pick<Dialect, 'chatLimitField'>;

interface RequestInput {
  messages: Message[];
  maxTokens: number;
  tools?: unknown[];
}

/** An event is output if its answer, reasoning or tool call has text, or if `SilentTokens` says so. */
export interface Decoded {
  answer: string;
  reasoning: string;
  toolCall: string;
  /** The pieces that `toolCall` came from, in the shape of OpenAI's `delta.tool_calls`. */
  toolCallDeltas?: unknown[];
  /** The first of `usages`. */
  usage?: Usage;
  usages: Usage[];
  /** The index of the choice that was read, and how many choices the event held. */
  choice: number;
  choiceCount: number;
  hasRole: boolean;
  finish?: string;
}

/** What the server claims in one place. `reconcile` decides what to believe. */
export interface Usage {
  /** Places are numbered in the order of `providers.ts`. */
  place: number;
  input?: number;
  output: number;
  total?: number;
  cached?: number;
  reasoning?: number;
  flaw?: 'not-a-count' | 'usages-differ';
}
