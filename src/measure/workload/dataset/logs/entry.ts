/** Finds the request, and what is known of its reply, in an entry of a log that has no format of its own. */

import { omit, pick } from 'es-toolkit';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import { APIS } from '../../../../core/schema/apis.ts';
import { columnsAmong, holdsPrompts } from '../fields.ts';
import { timeColumnAmong } from '../time-column.ts';
import { objectAt } from './cells.ts';
import { flatRequestIn, holdsPrompt, LIMIT_KEYS, ROUTE_KEYS } from './flat.ts';

export interface Entry {
  /** These are the entry's flat fields, such as its time and its counts of tokens. */
  row: JsonObject;
  request?: RawRequest;
  /** Why the entry is not sent. */
  leftOut?: string;
}

export interface RawRequest {
  /** It lacks its prompt if the log cut or left out the text. */
  body: JsonObject;
  /** This is the request's URL, or the log's name for its API. */
  route?: unknown;
  /** The log has the request's own fields, so one that it lacks was not sent. */
  isWhole: boolean;
}

export const FAILED = 'had failed';
export const OTHER_API = `were for another API than ${APIS.join(', ')}`;

/** LiteLLM puts these marks where it removed or cut the text or the images of a request. */
const REMOVED = /redacted-by-litellm|litellm_truncated|base64_data truncated/;

/** Anthropic's `input_tokens` leaves out the tokens that a cache read or wrote. */
const CACHED_INPUT = ['cache_read_input_tokens', 'cache_creation_input_tokens'];

export function isCut(prompt: unknown): boolean {
  if (typeof prompt === 'string') return REMOVED.test(prompt);
  return typeof prompt === 'object' && prompt !== null && Object.values(prompt).some(isCut);
}

export function readEntry(entry: JsonObject, isTable: boolean): Entry {
  const { request: outer } = entry;
  const nested =
    objectAt(entry, 'body') ??
    objectAt(outer, 'body') ??
    objectAt(entry, 'request') ??
    objectAt(entry, 'request_body');
  const reply = objectAt(entry.response, 'body') ?? objectAt(entry, 'response') ?? entry;
  const usage = objectAt(entry, 'usage') ?? objectAt(reply, 'usage');
  const own =
    nested || usage
      ? {
          ...pick(reply, ['created']),
          ...(usage && countsIn(usage)),
          ...omit(entry, ['body', 'request', 'request_body', 'usage']),
        }
      : entry;
  if (nested && !holdsPrompt(nested) && !lacksOnlyText(nested, own))
    return { row: { ...own, ...nested } };

  const flat = nested ? undefined : flatRequestIn(own, isTable);
  const body = nested ?? flat?.body;
  if (!body) {
    // In a dataset of prompts, a cell is text even if it reads as JSON.
    const isInText = usage && !isObject(entry.usage) && !isObject(entry.response);
    return {
      row: withWholeText(isInText && holdsPrompts(columnsAmong(Object.keys(entry))) ? entry : own),
    };
  }

  const routeKey = ROUTE_KEYS.find((key) => key in own);
  const facts = nested ? factsAmong(nested) : [];
  return {
    row: { ...omit(own, [...(flat?.keys ?? []), routeKey ?? '']), ...pick(body, facts) },
    request: {
      body: omit(body, facts),
      route:
        (routeKey && own[routeKey]) ??
        ROUTE_KEYS.map((key) => Object(outer)[key]).find(Boolean) ??
        routeOfReply(reply),
      isWhole: true,
    },
    leftOut: hasFailed(entry) ? FAILED : undefined,
  };
}

export function hasFailed(entry: JsonObject): boolean {
  const response = objectAt(entry, 'response') ?? {};
  const status = response.status_code ?? entry.status_code ?? entry.status;
  return Number(status) >= 400 || /^(fail|error)/i.test(String(status)) || Boolean(entry.error);
}

function lacksOnlyText(body: JsonObject, row: JsonObject): boolean {
  const isCounted = columnsAmong(Object.keys(row)).inputTokens !== undefined;
  return 'model' in body && isCounted && !holdsPrompts(columnsAmong(Object.keys(body)));
}

/** If a log did not keep all of a row's messages, the row is left with its lengths alone. */
function withWholeText(row: JsonObject): JsonObject {
  const { messages } = row;
  if (messages === undefined || !('prompt_tokens' in row)) return row;
  const isEmpty =
    typeof messages === 'string'
      ? /^(\{\}|\[\]|null)$/.test(messages)
      : Object.keys(messages ?? {}).length === 0;
  return isEmpty || isCut(messages) ? omit(row, ['messages']) : row;
}

function routeOfReply({ object, type }: JsonObject): string | undefined {
  const routes: Record<string, string> = { list: '/embeddings', response: '/responses' };
  return type === 'message' ? '/messages' : routes[String(object)];
}

/** A log may put a request's time, session or lengths among its fields, and no server takes those. */
function factsAmong(body: JsonObject): string[] {
  const names = Object.keys(body).filter((name) => !LIMIT_KEYS.includes(name));
  const columns = columnsAmong(names);
  const { inputTokens, outputTokens, session } = columns;
  const time = timeColumnAmong(names, columns, true)?.name;
  return [inputTokens, outputTokens, session, time].filter((name) => name !== undefined);
}

export function countsIn(usage: JsonObject): JsonObject {
  const { prompt_tokens, input_tokens, completion_tokens, output_tokens, total_tokens } = usage;
  const cached = CACHED_INPUT.reduce((sum, key) => sum + Number(usage[key] ?? 0), 0);
  const output = completion_tokens ?? output_tokens;
  const input =
    prompt_tokens ??
    (typeof input_tokens === 'number' ? input_tokens + cached : input_tokens) ??
    (output === undefined ? total_tokens : undefined);
  return {
    ...(input !== undefined && { prompt_tokens: input }),
    ...(output !== undefined && { completion_tokens: output }),
  };
}
