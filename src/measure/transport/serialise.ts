/** This is apart from `request.ts`, so that a load thread does not load the table of engines. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Conversation, Message } from '../../core/schema/conversation.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';

export function serialise(
  shape: RequestShape,
  messages: Message[],
  maxTokens: number,
  { tools, session }: Pick<Conversation, 'tools' | 'session'> = {},
): Buffer {
  const varying = API_DEFINITIONS[shape.api].body({ messages, maxTokens, tools }, shape.dialect);
  return frame(shape, varying, maxTokens, session);
}

/** Builds the whole request in one buffer, so that sending it takes one write. */
export function frame(
  shape: RequestShape,
  varying: JsonObject,
  maxTokens: number,
  session: Conversation['session'],
): Buffer {
  const body = Buffer.from(bodyOf(shape, varying, maxTokens));
  return Buffer.concat([Buffer.from(headOf(shape, session, body.length), 'latin1'), body]);
}

export function bodyOf(
  { fields, forcedBy }: RequestShape,
  varying: JsonObject,
  maxTokens: number,
): string {
  const all = { ...fields, ...varying };
  if (forcedBy === 'min_tokens') all.min_tokens = maxTokens;
  return JSON.stringify(all);
}

export function headOf(
  { head }: RequestShape,
  session: Conversation['session'],
  bodyBytes: number,
): string {
  const sessionLine = session ? `${session.join(': ')}\r\n` : '';
  return `${head}${sessionLine}content-length: ${bodyBytes}\r\n\r\n`;
}

/** A request to rerank may ask for only its best scores. */
export function resultsFor(inputs: number, { top_n: most }: JsonObject): number {
  return typeof most === 'number' && most > 0 ? Math.min(inputs, most) : inputs;
}
