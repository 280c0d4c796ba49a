import type { RequestRecord } from './record.ts';
import type { RequestShape } from './request-shape.ts';
import type { Play } from './session.ts';

/** A conversation is the unit of work. It is plain data, so that it can cross threads and machines. */
export interface Conversation {
  /** Conversations are numbered from 0 within a trial. */
  index: number;
  /** The due time is measured from the trial's start. Without one, the conversation starts when a user is free. */
  dueMs?: number;
  /** This names the conversation's part of a mix, or its round of the long-document test. */
  part?: string;
  /** Tool definitions, as OpenAI writes them. */
  tools?: unknown[];
  /** The name and value of a header that keeps its turns on one worker. */
  session?: [name: string, value: string];
  /** This is its place in a dataset that has text, such as `chats.jsonl:12`. */
  row?: string;
  /** Without this, its requests have the shape of the cell's own. */
  shape?: RequestShape;
  /** A request that is large or comes from a log is serialised before it reaches a load thread. */
  firstRequest?: Uint8Array;
  /** These say which groups of the load its records belong to. */
  groups?: Pick<RequestRecord, 'api' | 'model'>;
  /** An agent's session has this in place of turns. It ends before the request `to`. */
  play?: Play & { to: number };
  turns: Turn[];
}

export interface ToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

export interface Message {
  role: string;
  /** The content is text or a list of parts. */
  content: string | unknown[] | null;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
  /** These token ids are sent in place of the content. */
  ids?: number[];
}

export interface Turn {
  /**
   * These are the turn's new messages. Earlier turns and the server's replies to them are sent first.
   * For an API that does not generate, each is one input.
   */
  messages: Message[];
  /** If the messages are tool results, these calls are put before them, unless the last reply made calls of its own. */
  calls?: ToolCall[];
  /** The planned length of the whole prompt as the server counts it, template included. */
  inputTokens: number;
  outputTokens: number;
  /** An unlimited prefix cache would hold this many of the prompt's tokens. */
  cachedTokens?: number;
  /** The input length could not be planned exactly. */
  isEstimated?: boolean;
  /** The fewest tokens that an estimated prompt can have. A later turn counts only its own messages until it is sent. */
  leastInputTokens?: number;
  /** The pause between the previous reply and this turn. */
  thinkMs?: number;
  /** The reply must hold this many vectors or scores. */
  inputs?: number;
  /** The prompt holds this many images, whose tokens are not planned. */
  images?: number;
  /** `outputTokens` is only a limit, and 0 if there is none. */
  isLimit?: boolean;
}

export function promptOf(message: Message): string | number[] {
  return message.ids ?? textOf(message);
}

export function countImages(messages: Message[]): number {
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  return parts.filter((part) => imageUrlOf(part) !== undefined).length;
}

/** Gives the URL of a content part that is an image. */
export function imageUrlOf(part: unknown): string | undefined {
  const { type, image_url: image } = Object(part);
  return type === 'image_url' ? String(image?.url ?? image) : undefined;
}

export function textOf({ content, tool_calls = [] }: Message): string {
  const parts = Array.isArray(content)
    ? content.map((part) => Object(part).text ?? '')
    : [content ?? ''];
  const calls = tool_calls.map((call) => call.function.name + call.function.arguments);
  return [...parts, ...calls].join('');
}

/** Mistral's templates take only ids of nine letters and digits. */
export function toolCallId(index: number): string {
  return `call${String(index).padStart(5, '0')}`;
}
