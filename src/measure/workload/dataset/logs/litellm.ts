/** Reads an entry of LiteLLM's callbacks or spend logs. */

import { pick, pickBy } from 'es-toolkit';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import { isBlank } from '../fields.ts';
import { flagIn, objectAt, parsedCell } from './cells.ts';
import { type Entry, FAILED, hasFailed, OTHER_API } from './entry.ts';
import { holdsPrompt } from './flat.ts';

/** The gateway reads these itself and does not pass them on. Some hold keys. */
const OWN_KEYS = new RegExp(
  `^(${[
    ...['litellm_\\w+', 'api_\\w+', '\\w*headers?', '\\w*timeout', '\\w*_retries', '\\w*fallbacks'],
    ...['metadata', 'proxy_server_request', 'secret_fields', 'extra_body', 'user_config', 'tags'],
    ...['cache', 'drop_params', 'allowed_model_region', 'enable_prompt_caching', 'organization'],
    ...['keepalive_seconds', 'session_id', 'trace_id', 'user_id'],
  ].join('|')})$`,
);

/** It also logs calls for files, batches, tools and much else. A name with `a` in front is the asynchronous call. */
const CALL_TYPE = /^a?(completion|text_completion|responses|anthropic_messages|embedding|rerank)$/;

const FACTS = ['startTime', 'prompt_tokens', 'completion_tokens', 'session_id'];
const SIGNS = ['model_group', 'model_parameters', 'proxy_server_request', 'messages'];

export function isLiteLlm(entry: JsonObject): boolean {
  if (!('startTime' in entry)) return false;
  return (
    flagIn(entry.cache_hit) === true ||
    ('prompt_tokens' in entry && ('call_type' in entry || SIGNS.some((key) => key in entry)))
  );
}

export function readLiteLlm(entry: JsonObject): Entry {
  const row = pick(entry, FACTS);
  // It also logs the calls that its own cache answered, for which no model ran.
  if (flagIn(entry.cache_hit)) return { row, leftOut: "were answered from the gateway's cache" };
  if (hasFailed(entry)) return { row, leftOut: FAILED };
  const [, route] = CALL_TYPE.exec(String(entry.call_type).trim()) ?? [];
  if (!route && !isBlank(entry.call_type)) return { row, leftOut: OTHER_API };

  const stored = objectAt(entry, 'proxy_server_request');
  const sent = objectAt(stored, 'body') ?? stored;
  const parameters = objectAt(entry, 'model_parameters');
  const given =
    sent && holdsPrompt(sent)
      ? sent
      : {
          ...parameters,
          ...pick(entry, ['tools']),
          ...promptIn(parsedCell(entry.messages), route),
        };
  const all = { ...given, ...objectAt(given, 'extra_body') };
  const body = {
    ...pickBy(all, (_, key) => !OWN_KEYS.test(String(key))),
    // `model` is the deployment that the gateway chose, and the client asked for its group.
    model: [sent?.model, entry.model_group, entry.model].find((name) => !isBlank(name)),
    stream: flagIn(entry.stream) ?? all.stream,
  };
  return { row, request: { body, route, isWhole: given === sent || parameters !== undefined } };
}

/** LiteLLM logs every kind of prompt under `messages`, and an empty object where it keeps none. */
function promptIn(logged: unknown, route: string | undefined): JsonObject {
  const list = [logged ?? []].flat();
  if (list.length === 0 || isObject(logged) || logged === '') return {};
  const texts = list.map((item) => (isObject(item) ? item.content : item));
  if (route === 'embedding') return { input: texts.flat() };
  if (route === 'rerank') return { query: texts[0] };
  if (route === 'responses') return { input: logged };
  if (route === 'text_completion') return { prompt: texts.length === 1 ? texts[0] : texts };
  if (typeof logged === 'string') return { messages: [{ role: 'user', content: logged }] };
  // It puts the system prompt among the messages, where the Messages API refuses one.
  const hasSystem = route === 'anthropic_messages' && Object(list[0]).role === 'system';
  return hasSystem ? { system: texts[0], messages: list.slice(1) } : { messages: logged };
}
