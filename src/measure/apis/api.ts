/** What an API's file must declare. `apis.ts` lists those files. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Message } from '../../core/schema/conversation.ts';
import type { ForcingField, RequestShape } from '../../core/schema/request-shape.ts';
import type { Dialect } from '../engines/engine.ts';

export interface ApiDefinition {
  /** The route is relative to `/v1`. */
  route: string;
  /** Gives the headers that the API needs besides the user's own. */
  headers?(given: Record<string, string>): Record<string, string>;
  /** Every request has these fields, unless the user or a log says otherwise. */
  fields?: JsonObject;
  /** Gives the fields that a stream needs besides `stream`. */
  streamFields?(dialect: Dialect): JsonObject;
  /** This field forces a reply's length, unless the engine's row says otherwise. */
  forcedBy?: ForcingField;
  /** Gives the fields that ask for JSON, which fits the schema if there is one. */
  formatFields?(schema: JsonObject | undefined): JsonObject;
  /** Returns the fields that vary between requests. `shapeRequests` supplies the others. */
  body(input: RequestInput, dialect: RequestShape['dialect']): JsonObject;
  /** Reads one streamed event. An API that does not generate has no stream. */
  decode?(json: JsonObject): Decoded;
  /** Reads a whole reply, or returns nothing if it is not one of this API. It must hold `inputs` results. */
  decodeWhole(json: unknown, inputs: number): Decoded | undefined;
  log: LogReading;
}

/** How a logged request of this API is known and read. */
export interface LogReading {
  /** Logs call the API by these names, besides its route. */
  names: string[];
  /** Whether a body has fields that only this API has. */
  isOwn(body: JsonObject): boolean;
  /** These fields hold the prompt. The first one with text opens it. */
  promptFields: string[];
  /** These fields limit the reply. The first is used if a request has none. */
  limitFields: string[];
  /** Gives the prompt in the form that `body` takes. It may be malformed, which the caller checks. */
  read(body: JsonObject): { messages: unknown[]; tools?: unknown[] };
}

export interface RequestInput {
  messages: Message[];
  maxTokens: number;
  /** Tool definitions, as the chat API takes them. */
  tools?: unknown[];
}

/** An event is output if its answer, reasoning or tool call has text, or if `SilentTokens` says so. */
export interface Decoded {
  answer: string;
  reasoning: string;
  toolCall: string;
  /** The pieces that `toolCall` came from, as `gatherToolCalls` takes them. */
  toolCallDeltas?: unknown[];
  /** The first of `usages`. */
  usage?: Usage;
  usages: Usage[];
  /** The index of the choice that was read, and how many choices the event held. */
  choice: number;
  choiceCount: number;
  hasRole: boolean;
  /** Why the reply ended, in the words of the chat API. */
  finish?: string;
  /** The event ends the stream, as `[DONE]` does. */
  isLast?: boolean;
  /** The counts of the input, where they come before any output and may not be repeated. */
  opening?: Usage;
  /** What the server says went wrong. */
  error?: unknown;
  /** Why a reply's vectors or scores cannot be used. */
  flaw?: string;
}

/** Other events and replies are written as their differences from this one. */
export const NOTHING: Decoded = {
  answer: '',
  reasoning: '',
  toolCall: '',
  usages: [],
  choice: 0,
  choiceCount: 0,
  hasRole: false,
};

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
