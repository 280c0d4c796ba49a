/** Finds the request, and what is known of its reply, in an entry of a log that has no format of its own. */

import { omit, pick, pickBy } from 'es-toolkit';
import { isObject, isTooDeep, type JsonObject, parseObject } from '../../../../core/base/json.ts';
import { objectsIn } from '../../../apis/values.ts';
import { columnsAmong, isBlank, plainName } from '../fields.ts';
import { timeColumnAmong } from '../time-column.ts';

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

const ROUTE_KEYS = ['url', 'endpoint', 'path', 'route', 'api'];
const PROMPT_KEYS = ['messages', 'prompt', 'input', 'query'];
const LIMIT_KEYS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];

/** A flat row with a prompt and one of these is a request, since no dataset of prompts has them. */
const REQUEST_SIGNS = [
  ...['stream', 'response_format', 'tool_choice', 'temperature', 'top_p'],
  ...['encoding_format', 'max_output_tokens'],
];

/** A flat row also has fields of the log, so only these are taken for the request's. */
const REQUEST_KEYS = [
  ...PROMPT_KEYS,
  ...LIMIT_KEYS,
  ...REQUEST_SIGNS,
  ...['model', 'system', 'instructions', 'documents', 'tools', 'parallel_tool_calls', 'top_n'],
  ...['top_k', 'min_p', 'seed', 'n', 'stop', 'stop_sequences', 'logprobs', 'top_logprobs'],
  ...['presence_penalty', 'frequency_penalty', 'repetition_penalty', 'logit_bias', 'dimensions'],
  ...['reasoning', 'reasoning_effort', 'thinking', 'output_config', 'chat_template_kwargs'],
];
const REQUEST_KEY_OF = new Map(REQUEST_KEYS.map((key) => [plainName(key), key]));
const TEXT_KEYS = ['prompt', 'query', 'model', 'system', 'instructions'];

/** Anthropic's `input_tokens` leaves out the tokens that a cache read or wrote. */
const CACHED_INPUT = ['cache_read_input_tokens', 'cache_creation_input_tokens'];

/** A log may hold an object as its JSON. */
export function objectAt(data: unknown, key: string): JsonObject | undefined {
  const value = isObject(data) ? data[key] : undefined;
  const isJson = typeof value === 'string' && value.startsWith('{') && !isTooDeep(value);
  return isJson ? parseObject(value) : isObject(value) ? value : undefined;
}

/** A table's cell holds every value as text. */
export function parsedCell(cell: unknown): unknown {
  if (typeof cell !== 'string' || isTooDeep(cell)) return cell;
  try {
    return JSON.parse(
      /^(true|false)$/i.test(cell) ? cell.toLowerCase() : cell.replace(/^(\d+),(\d+)$/, '$1.$2'),
    );
  } catch {
    return cell;
  }
}

export function holdsPrompt(body: JsonObject): boolean {
  return PROMPT_KEYS.some((key) => !isBlank(body[key]));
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
  if (nested && !holdsPrompt(nested)) return { row: { ...own, ...nested } };

  const flat = nested ? undefined : flatRequestIn(own, isTable);
  const body = nested ?? flat?.body;
  if (!body) return { row: own };

  const routeKey = ROUTE_KEYS.find((key) => key in own);
  const facts = nested ? factsAmong(nested) : [];
  const status = Number(Object(entry.response).status_code ?? entry.status_code ?? entry.status);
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
    leftOut: status >= 400 ? FAILED : undefined,
  };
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

function flatRequestIn(
  row: JsonObject,
  isTable: boolean,
): { body: JsonObject; keys: string[] } | undefined {
  const keys = Object.keys(row).filter((name) => REQUEST_KEY_OF.has(plainName(name)));
  if (keys.length < 2) return undefined;
  const entries = keys.map((name): [string, unknown] => {
    const key = REQUEST_KEY_OF.get(plainName(name)) as string;
    const value = isTable && !TEXT_KEYS.includes(key) ? parsedCell(row[name]) : row[name];
    return [key, key === 'input' && typeof value === 'number' ? row[name] : value];
  });
  const body = pickBy(Object.fromEntries(entries), (value) => !isBlank(value));

  // Many datasets name the model that wrote their replies, and hold those replies.
  const { reply, prompt } = columnsAmong(Object.keys(row));
  const last = objectsIn(body.messages).at(-1);
  const isDialogue = last !== undefined && last.role !== 'user' && last.role !== 'tool';
  const isDataset = isDialogue || typeof row[reply ?? ''] === 'string';
  const hasOtherPrompt = prompt !== undefined && !keys.includes(prompt);
  const isRequest =
    REQUEST_SIGNS.some((key) => key in body) ||
    ('model' in body && !isDataset) ||
    ('query' in body && 'documents' in body);
  return holdsPrompt(body) && isRequest && !isDialogue && !hasOtherPrompt
    ? { body, keys }
    : undefined;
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
