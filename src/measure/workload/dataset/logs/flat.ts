/** Tells a flat row that is a request from a row of a dataset, which may name a model too. */

import { pickBy } from 'es-toolkit';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import { objectsIn } from '../../../apis/values.ts';
import { byKeys, columnsAmong, isBlank, plainName } from '../fields.ts';
import { parsedCell } from './cells.ts';

export const ROUTE_KEYS = ['url', 'endpoint', 'path', 'route', 'api'];
export const LIMIT_KEYS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];
const PROMPT_KEYS = ['messages', 'prompt', 'input', 'query'];

/** No dataset of prompts has these. */
const SURE_SIGNS = [
  ...['stream', 'response_format', 'tool_choice'],
  ...['encoding_format', 'max_output_tokens'],
];

/** A dataset may have these too, to say how its replies were written. */
const WEAK_SIGNS = ['model', 'temperature', 'top_p'];

/** A flat row also has fields of the log, so only these are taken for the request's. */
const REQUEST_KEYS = [
  ...PROMPT_KEYS,
  ...LIMIT_KEYS,
  ...SURE_SIGNS,
  ...WEAK_SIGNS,
  ...['system', 'instructions', 'documents', 'tools', 'parallel_tool_calls', 'top_n', 'text'],
  ...['top_k', 'min_p', 'seed', 'n', 'stop', 'stop_sequences', 'logprobs', 'top_logprobs'],
  ...['presence_penalty', 'frequency_penalty', 'repetition_penalty', 'logit_bias', 'dimensions'],
  ...['reasoning', 'reasoning_effort', 'thinking', 'output_config', 'chat_template_kwargs'],
  ...['stream_options', 'ignore_eos', 'min_tokens', 'structured_outputs', 'previous_response_id'],
];
const REQUEST_KEY_OF = new Map(REQUEST_KEYS.map((key) => [plainName(key), key]));

/** These stay as a table has them. A limit like 2,000 is later read as a count, and not as a decimal. */
const UNPARSED_KEYS = ['prompt', 'query', 'model', 'system', 'instructions', ...LIMIT_KEYS];

const API_ROUTE = /(^|\/)(chat|completions|responses|messages|embeddings|rerank)\/?$/i;

export function holdsPrompt(body: JsonObject): boolean {
  return PROMPT_KEYS.some((key) => !isBlank(body[key]));
}

const layoutOf = byKeys((names) => {
  const keyed = names.flatMap((name) => {
    const key = REQUEST_KEY_OF.get(plainName(name));
    return key ? { name, key } : [];
  });
  const has = (keys: string[]): boolean => keyed.some(({ key }) => keys.includes(key));
  const routeKey = ROUTE_KEYS.find((key) => names.includes(key));
  const mayBeRequest =
    has(PROMPT_KEYS) && (routeKey || has([...SURE_SIGNS, ...WEAK_SIGNS, 'documents']));
  return mayBeRequest ? { keyed, routeKey, columns: columnsAmong(names) } : undefined;
});

/** Gives the request's body, and the row's keys that went into it. */
export function flatRequestIn(
  row: JsonObject,
  isTable: boolean,
): { body: JsonObject; keys: string[] } | undefined {
  const layout = layoutOf(row);
  if (!layout) return undefined;
  const { keyed, routeKey = '', columns } = layout;
  const entries = keyed.map(({ name, key }): [string, unknown] => {
    const value = isTable && !UNPARSED_KEYS.includes(key) ? parsedCell(row[name]) : row[name];
    return [key, key === 'input' && !Array.isArray(value) ? row[name] : value];
  });
  const body: JsonObject = pickBy(Object.fromEntries(entries), (value) => !isBlank(value));
  const keys = keyed.map(({ name }) => name);

  const last = objectsIn(body.messages).at(-1);
  const isDialogue = last !== undefined && last.role !== 'user' && last.role !== 'tool';
  const hasOtherContent =
    [columns.prompt, columns.context, columns.system, columns.images, columns.blocks].some(
      (name) => name !== undefined && !keys.includes(name) && !isBlank(row[name]),
    ) ||
    ('text' in body && !isObject(body.text)) ||
    ('prompt' in body && ('system' in body || objectsIn(body.prompt).length > 0));
  if (!holdsPrompt(body) || isDialogue || hasOtherContent) return undefined;

  const isSure =
    SURE_SIGNS.some((key) => key in body) ||
    API_ROUTE.test(String(row[routeKey])) ||
    ('query' in body && 'documents' in body);
  const isBareText =
    typeof (body.prompt ?? body.input) === 'string' &&
    !(columns.inputTokens ?? columns.outputTokens) &&
    !/embed/i.test(String(body.model));
  const isLikely =
    WEAK_SIGNS.some((key) => key in body) &&
    !isBareText &&
    typeof row[columns.reply ?? ''] !== 'string';
  return isSure || isLikely ? { body, keys } : undefined;
}
