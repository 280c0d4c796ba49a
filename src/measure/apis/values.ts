/** Reads the values of a server's or a log's JSON, which may be of any type. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { Message } from '../../core/schema/conversation.ts';

const NO_FIELDS: JsonObject = {};

export function stringIn(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function objectIn(value: unknown): JsonObject {
  return isObject(value) ? value : NO_FIELDS;
}

export function objectsIn(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** Reads a text, a list of token ids, or a list of either, as one message each. */
export function inputsIn(value: unknown): unknown[] {
  const isOne = !Array.isArray(value) || typeof value[0] === 'number';
  return (isOne ? [value] : value).map((input) =>
    Array.isArray(input)
      ? { role: 'user', content: '', ids: input }
      : { role: 'user', content: input },
  );
}

export function partsOf({ content }: Message): unknown[] {
  if (Array.isArray(content)) return content;
  return content ? [{ type: 'text', text: content }] : [];
}
