/**
 * Finds the default field that a server's refusal blames. OpenAI's reasoning models take neither a
 * temperature of 0 nor `max_tokens`, and a gateway passes on its backend's refusal of `ignore_eos`.
 */

import type { Failure } from '../../core/schema/record.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { DefaultField } from '../../core/schema/run.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';

/** A field that the user asked for is never returned, since its refusal is the user's to decide on. */
export function refusedField(
  failure: Failure | undefined,
  { api, dialect, fields }: RequestShape,
  { body, ignore_eos }: RequestSettings,
): DefaultField | undefined {
  if (!failure || ![400, 422].includes(failure.http_status ?? 0)) return undefined;
  // A validation error may quote the whole request, where a field's name stands before a colon.
  const blames = (name: string): boolean =>
    !(name in body) && new RegExp(String.raw`\b${name}\b(?!\\?['"]:)`).test(failure.message);

  if (fields.ignore_eos && ignore_eos === undefined && blames('ignore_eos')) return 'ignore_eos';
  if (fields.temperature === 0 && blames('temperature')) return 'temperature';
  const hasOldLimit = api === 'chat' && dialect.chatLimitField === 'max_tokens';
  const asksForNewLimit = /use ['"`]?max_completion_tokens/i.test(failure.message);
  return hasOldLimit && asksForNewLimit ? 'max_tokens' : undefined;
}
