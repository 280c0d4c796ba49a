import { isObject, parseObject } from '../../core/base/json.ts';
import type { Failure } from '../../core/schema/record.ts';
import { isOverloadStatus } from '../load/back-off.ts';

/** An error's status is under one of these keys, as a number, as its digits or as a name. */
const STATUS_KEYS = ['code', 'status', 'status_code', 'http_status_code', 'type', 'error_type'];

/** These are the names that OpenAI, Anthropic, Google and TGI give in place of a number. */
const STATUS_NAMES = new Map([
  ['rate_limit_exceeded', 429],
  ['rate_limit_error', 429],
  ['resource_exhausted', 429],
  ['server_is_overloaded', 503],
  ['overloaded', 503],
  ['unavailable', 503],
  ['overloaded_error', 529],
]);

/**
 * A server that has already answered 200 can refuse a request only in the body. Other statuses there
 * are not passed on, since SGLang gives 400 for any exception in a stream.
 */
export function overloadIn(error: unknown): Partial<Failure> | undefined {
  const value = typeof error === 'string' ? parseObject(error) : error;
  if (!isObject(value)) return undefined;

  const status = STATUS_KEYS.map((key) => value[key])
    .filter((given) => typeof given === 'string' || typeof given === 'number')
    .map((given) => STATUS_NAMES.get(String(given).toLowerCase()) ?? Number(given))
    .find(isOverloadStatus);
  if (status === undefined) return overloadIn(value.error ?? value.detail);
  return status === 429 ? { cause: 'throttled', http_status: status } : { http_status: status };
}

/** Extracts the message from an error body, however the engine nested it. */
export function serverMessage(error: unknown): string {
  const value = typeof error === 'string' ? (parseObject(error) ?? error) : error;
  if (typeof value === 'string') return value;

  const inner = isObject(value) && (value.error ?? value.message ?? value.detail);
  return inner ? serverMessage(inner) : JSON.stringify(value);
}
