/** Writes a logged request again, with no change but those that the user was told of. */

import { mapValues, omit, pick } from 'es-toolkit';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Conversation, Turn } from '../../core/schema/conversation.ts';
import type { RequestForm, RequestKind } from '../../core/schema/request-kind.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { frame } from '../transport/serialise.ts';
import { keepsTemperature } from '../workload/dataset/logs/request.ts';
import type { LoggedRequest } from '../workload/outline.ts';

/** Every API that generates has these under the same names. */
const PORTABLE_FIELDS = ['temperature', 'top_p'];

/** The Messages API refuses a request without a limit, which a row for another API may lack. */
const REQUIRED_LIMITS: Partial<Record<Api, number>> = { messages: 4096 };

/** Gives the row's own fields. A null removes a default that the logged request did not have. */
export function loggedFields(
  row: LoggedRequest,
  { logged }: RequestKind,
  { api, isStreamed }: RequestForm,
  request: RequestSettings,
): JsonObject {
  const { fields, isWhole, hasStreamField } = row;
  const { temperature, stream_options, ...own } =
    logged?.api === api ? fields : pick(fields, PORTABLE_FIELDS);
  return {
    ...(isWhole && logged?.api === api && mapValues(API_DEFINITIONS[api].fields ?? {}, () => null)),
    ...own,
    ...(keepsTemperature(row, request) && { temperature: temperature ?? null }),
    ...(!isStreamed && !hasStreamField && { stream: null }),
  };
}

/** A row without text, or for another API, gets the prompt that was written for its conversation. */
export function serialiseLogged(
  shape: RequestShape,
  { prompt, limitField }: LoggedRequest,
  { logged }: RequestKind,
  { turns, tools, session }: Conversation,
  { tag, overrides }: { tag: string; overrides: JsonObject },
): Buffer {
  const { messages, outputTokens } = turns[0] as Turn;
  const { body, log } = API_DEFINITIONS[shape.api];
  const isOwnApi = logged?.api === shape.api;
  const opening = log.promptFields.find((field) => prompt?.[field]) ?? '';
  const text: JsonObject =
    prompt && isOwnApi
      ? { ...prompt, ...(tag && { [opening]: tagged(prompt[opening], tag) }) }
      : omit(body({ messages, maxTokens: outputTokens, tools }, shape.dialect), log.limitFields);

  const usualField = shape.api === 'chat' ? shape.dialect.chatLimitField : log.limitFields[0];
  const field = (isOwnApi && limitField) || usualField;
  const limit = outputTokens || REQUIRED_LIMITS[shape.api];
  const varying = {
    ...omit(text, Object.keys(overrides)),
    ...(field && limit && { [field]: limit }),
  };
  return frame(shape, varying, outputTokens, session);
}

/** Puts the tag before the first text of a prompt, or before each of a list of plain inputs. */
function tagged(value: unknown, tag: string): unknown {
  if (typeof value === 'string') return tag + value;
  if (Array.isArray(value)) {
    if (typeof value[0] === 'string') return value.map((input) => tagged(input, tag));
    const at = value.findIndex((item) => textKeyOf(item) !== undefined);
    if (at < 0) return value;
    // A tag after an image would leave that image in the cache.
    const { type, text } = Object(value[at]);
    return at > 0 && text
      ? [{ type, text: tag }, ...value]
      : value.with(at, tagged(value[at], tag));
  }
  const key = textKeyOf(value);
  return isObject(value) && key ? { ...value, [key]: tagged(value[key], tag) } : value;
}

function textKeyOf(value: unknown): string | undefined {
  return ['content', 'text'].find((key) => isObject(value) && value[key]);
}
