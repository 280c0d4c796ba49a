/** Lists what a row holds that must stay out of results, should a server quote it. */

import { imageUrlOf, textOf } from '../../../core/schema/conversation.ts';
import type { Row } from './rows.ts';

/** A server quotes only the ends of an encoded file, and searching all of it would take seconds. */
const ENCODED_ENDS = 1000;

export function hasPrivateText({ messages, replayed }: Row): boolean {
  return messages !== undefined || fieldTextsOf(replayed).length > 0;
}

export function* privateTextsIn(row: Row): Generator<string> {
  if (row.tools) yield JSON.stringify(row.tools);
  yield* fieldTextsOf(row.replayed);
  for (const { messages = [], reply } of [row, ...(row.later ?? [])]) {
    yield* messages.concat(reply ?? []).map(textOf);
    for (const { content } of messages)
      if (Array.isArray(content)) yield* stringsIn(content.map(imageUrlOf));
  }
  // A logged prompt has more than its messages show, such as names, files and earlier reasoning.
  yield* stringsIn(row.replayed?.logged.prompt);
}

/** A schema or a user's id is as private as a prompt. A field's name is not, and errors need it. */
function fieldTextsOf(replayed: Row['replayed']): string[] {
  const { stream_options, ...fields } = replayed?.logged.fields ?? {};
  return Object.values(fields)
    .filter((value) => typeof value === 'string' || typeof value === 'object')
    .map((value) => JSON.stringify(value));
}

function* stringsIn(data: unknown): Generator<string> {
  if (typeof data === 'string') {
    const isEncoded = data.length > 2 * ENCODED_ENDS && /^(data:|[\w+/]{200})/.test(data);
    yield isEncoded ? data.slice(0, ENCODED_ENDS) + data.slice(-ENCODED_ENDS) : data;
  } else if (typeof data === 'object' && data !== null) {
    for (const [key, value] of Object.entries(data))
      if (key !== 'role' && key !== 'type') yield* stringsIn(value);
  }
}
