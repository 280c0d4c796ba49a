/** Writes a logged request again, with no change but those that the user was told of. */

import { mapValues, pick } from 'es-toolkit';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { Conversation, Turn } from '../../core/schema/conversation.ts';
import type { RequestForm, RequestKind } from '../../core/schema/request-kind.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { frame } from '../transport/serialise.ts';
import type { LoggedRequest } from '../workload/outline.ts';

/** Every API that generates has these under the same names. */
const PORTABLE_FIELDS = ['temperature', 'top_p'];

/** Gives the row's own fields. A null removes a default that the logged request did not have. */
export function loggedFields(
  { fields, isWhole, hasStreamField }: LoggedRequest,
  { logged }: RequestKind,
  { api, isStreamed }: RequestForm,
  { as_logged = [] }: RequestSettings,
): JsonObject {
  const { temperature, stream_options, ...own } =
    logged?.api === api ? fields : pick(fields, PORTABLE_FIELDS);
  const keepsTemperature =
    as_logged.includes('temperature') && (isWhole || temperature !== undefined);
  return {
    ...(isWhole && mapValues(API_DEFINITIONS[api].fields ?? {}, () => null)),
    ...own,
    ...(keepsTemperature && { temperature: temperature ?? null }),
    ...(!isStreamed && !hasStreamField && { stream: null }),
  };
}

export function serialiseLogged(
  shape: RequestShape,
  { prompt = {}, limitField }: LoggedRequest,
  tag: string,
  { turns, session }: Conversation,
): Buffer {
  const { outputTokens } = turns[0] as Turn;
  const { promptFields, limitFields } = API_DEFINITIONS[shape.api].log;
  const usualField = shape.api === 'chat' ? shape.dialect.chatLimitField : limitFields[0];
  const opening = promptFields.find((field) => prompt[field]);
  const field = limitField ?? usualField;
  const varying = {
    ...prompt,
    ...(tag && opening && { [opening]: tagged(prompt[opening], tag) }),
    ...(field && outputTokens > 0 && { [field]: outputTokens }),
  };
  return frame(shape, varying, outputTokens, session);
}

/** Puts the tag before the first text of a prompt, or before each of a list of plain inputs. */
function tagged(value: unknown, tag: string): unknown {
  if (typeof value === 'string') return tag + value;
  if (Array.isArray(value)) {
    if (typeof value[0] === 'string') return value.map((input) => tagged(input, tag));
    const at = value.findIndex((item) => textKeyOf(item) !== undefined);
    return at < 0 ? value : value.with(at, tagged(value[at], tag));
  }
  const key = textKeyOf(value);
  return isObject(value) && key ? { ...value, [key]: tagged(value[key], tag) } : value;
}

function textKeyOf(value: unknown): string | undefined {
  return ['content', 'text'].find((key) => isObject(value) && value[key]);
}
