/** Reads an entry of LiteLLM's callbacks or spend logs. */

import { omit, pick, pickBy } from 'es-toolkit';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import { isBlank } from '../fields.ts';
import { type Entry, FAILED, holdsPrompt, objectAt, parsedCell } from './entry.ts';

/** LiteLLM puts these marks where it removed or cut the text or the images of a request. */
const REMOVED = /redacted-by-litellm|litellm_truncated|base64_data truncated/;

const PROMPT_KEYS = ['messages', 'prompt', 'input', 'query', 'documents', 'system', 'instructions'];

/** The gateway adds these for itself, and some hold keys. */
const OWN_KEYS =
  /^(litellm_\w+|metadata|proxy_server_request|secret_fields|max_retries|extra_body|api_\w+|\w*headers)$/;

const FACTS = ['startTime', 'prompt_tokens', 'completion_tokens', 'session_id'];

export function isLiteLlm(entry: JsonObject): boolean {
  return 'startTime' in entry && ('call_type' in entry || 'prompt_tokens' in entry);
}

export function readLiteLlm(entry: JsonObject): Entry {
  const row = pick(entry, FACTS);
  // It also logs the calls that its own cache answered, for which no model ran.
  if (parsedCell(entry.cache_hit) === true)
    return { row, leftOut: "were answered from the gateway's cache" };
  if (entry.status === 'failure') return { row, leftOut: FAILED };

  const stored = objectAt(entry, 'proxy_server_request');
  const sent = objectAt(stored, 'body') ?? stored;
  const parameters = objectAt(entry, 'model_parameters');
  const route = String(entry.call_type ?? '').replace(/^a(?!nthropic)/, '');
  const all =
    sent && holdsPrompt(sent)
      ? sent
      : {
          ...parameters,
          ...objectAt(parameters, 'extra_body'),
          ...pick(entry, ['tools']),
          ...promptIn(parsedCell(entry.messages), route),
        };

  const isCut = REMOVED.test(JSON.stringify(pick(all, [...PROMPT_KEYS, 'tools'])));
  const body = {
    ...omit(
      pickBy(all, (_, key) => !OWN_KEYS.test(String(key))),
      isCut ? PROMPT_KEYS : [],
    ),
    // `model` is the deployment that the gateway chose, and the client asked for its group.
    model: [sent?.model, entry.model_group, entry.model].find((name) => !isBlank(name)),
    stream: parsedCell(entry.stream) ?? all.stream,
  };
  return { row, request: { body, route, isWhole: all === sent || parameters !== undefined } };
}

/** LiteLLM logs every kind of prompt under `messages`, and an empty object where it keeps none. */
function promptIn(logged: unknown, route: string): JsonObject {
  const list = [logged ?? []].flat();
  if (list.length === 0 || isObject(logged) || logged === '') return {};
  const texts = list.map((item) => (isObject(item) ? item.content : item));
  if (route === 'embedding') return { input: texts.flat() };
  if (route === 'rerank') return { query: texts[0] };
  if (route === 'responses') return { input: logged };
  const isText = route === 'text_completion' || typeof logged === 'string';
  return isText ? { prompt: texts.join('') } : { messages: logged };
}
