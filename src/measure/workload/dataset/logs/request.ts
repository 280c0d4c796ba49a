/** Decides how a logged request is sent again, and notes each way in which it will differ. */

import { isDeepStrictEqual } from 'node:util';
import { mapValues, omit, pick, pickBy } from 'es-toolkit';
import { UsageError } from '../../../../core/base/errors.ts';
import type { JsonObject } from '../../../../core/base/json.ts';
import { kindOfName } from '../../../../core/base/secret-names.ts';
import { API_TRAITS, APIS, type Api } from '../../../../core/schema/apis.ts';
import type { Message } from '../../../../core/schema/conversation.ts';
import type { RequestForm } from '../../../../core/schema/request-kind.ts';
import type { RequestSettings } from '../../../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../../../apis/apis.ts';
import { objectsIn } from '../../../apis/values.ts';
import { constrainsOutput } from '../../../transport/request.ts';
import type { LoggedRequest } from '../../outline.ts';
import { messageOf } from '../dialogue.ts';
import { countOf, isBlank, quoted } from '../fields.ts';
import { flagIn, parsedCell } from './cells.ts';
import { isCut, OTHER_API, type RawRequest } from './entry.ts';

/** The server that answered kept something under these, and the one that is measured does not have it. */
const SERVER_STATE = ['previous_response_id', 'conversation'];

/** A reply is read as one choice, at once. */
const UNMEASURABLE = ['n', 'best_of', 'background'];

/** These would end a reply before its logged length, or after it. */
const AGAINST_LENGTH = ['stop', 'stop_sequences', 'stop_token_ids', 'min_tokens'];

/** A table or a logger may have written these as text. */
const NUMBERS = /^(temperature|top_[pkn]|min_p|seed|n|dimensions|top_logprobs|\w+_penalty)$/;

/** A logged prompt's length includes its tools, so they go with it if other text stands in. */
const TOOL_FIELDS = ['tools', 'tool_choice', 'parallel_tool_calls'];

/** The server would call another one for a tool with these, and they hold that one's keys. */
const TOOL_CREDENTIALS = ['authorization', 'headers'];

export interface Replayed {
  form: Partial<RequestForm>;
  logged: LoggedRequest;
  /** The prompt is given as messages too, to count it and to send it through another API. */
  messages?: Message[];
  tools?: unknown[];
  /** A reply of unknown length has at most its limit. */
  outputTokens?: number;
  limit?: number;
  dropped: string[];
  /** A format or a tool choice ends the reply, so that its length cannot be forced. */
  isConstrained: boolean;
  /** The prompt is not what its messages alone would give. */
  hasOwnPrompt: boolean;
}

export interface LoggedCounts {
  input?: number;
  output?: number;
  /** The reply gets a length even without a count: from its text, or from the user. */
  isSized: boolean;
}

/** Returns why the request cannot be sent, or else how it is. */
export function replayOf(
  { body: all, route, isWhole }: RawRequest,
  counts: LoggedCounts,
): Replayed | string {
  const body: JsonObject = mapValues(
    pickBy(all, (value) => value !== undefined && value !== null),
    (value, name) => (NUMBERS.test(String(name)) ? numberOf(value, String(name)) : value),
  );
  const api = apiOf(route, body, counts);
  if (!api) return OTHER_API;
  const { promptFields, limitFields, read } = API_DEFINITIONS[api].log;
  const { generates } = API_TRAITS[api];

  const state = SERVER_STATE.filter((name) => name in body);
  const hasToolKeys = objectsIn(body.tools).some((tool) =>
    TOOL_CREDENTIALS.some((key) => key in tool),
  );
  if (hasToolKeys) body.tools = objectsIn(body.tools).map((tool) => omit(tool, TOOL_CREDENTIALS));
  const text = body[promptFields.at(-1) as string];
  const hasText =
    !isBlank(text) &&
    !(typeof text === 'object' && Object.keys(text ?? {}).length === 0) &&
    !isCut(pick(body, [...promptFields, 'tools'])) &&
    !(state.length > 0 && counts.input);
  if (!hasText && !counts.input) return 'had no prompt';
  const { messages: written, tools } = hasText
    ? read(body)
    : { messages: undefined, tools: undefined };
  const messages = written?.map(messageOf);
  if (messages?.length === 0) return 'had no prompt';
  if (generates && !API_TRAITS[api].isTemplated && (messages?.length ?? 1) > 1)
    return 'had several prompts in one request';

  const choices = Number(body.n) || 1;
  const outputTokens = generates && counts.output ? Math.ceil(counts.output / choices) : undefined;
  if (generates && counts.output === 0) return 'had no output';
  const isSized = outputTokens !== undefined || counts.isSized;
  // Where a request has both of chat's limits, the later one wins.
  const limitField = limitFields.findLast((name) => name in body);
  const kept = hasText ? body : omit(body, TOOL_FIELDS);
  const isConstrained = constrainsOutput(kept);
  const dropped = Object.keys(body).filter(
    (name) =>
      !(name in kept) ||
      state.includes(name) ||
      (limitFields.includes(name) && name !== limitField) ||
      (UNMEASURABLE.includes(name) && Number(body[name]) > (name === 'background' ? 0 : 1)) ||
      (AGAINST_LENGTH.includes(name) && isSized && !isConstrained) ||
      mayHoldKey(name, body[name]),
  );

  const { model } = body;
  const prompt = hasText ? pick(body, [...promptFields, 'tools']) : undefined;
  // A log that cut a prompt may leave its mark in the fields of another API too.
  const cut = hasText ? [] : ['messages', 'prompt', 'input'];
  const taken = [...promptFields, ...cut, ...limitFields, ...dropped, 'tools', 'model', 'stream'];
  return {
    form: {
      api,
      model: isBlank(model) ? undefined : String(model),
      isStreamed: streamOf(body.stream) ?? (isWhole ? false : undefined),
    },
    logged: {
      prompt,
      fields: omit(body, taken),
      limitField,
      hasStreamField: 'stream' in body,
      isWhole,
    },
    messages,
    tools,
    outputTokens,
    limit: limitField === undefined ? undefined : limitOf(body[limitField], limitField),
    dropped: hasToolKeys ? [...dropped, 'the keys of tools'] : dropped,
    isConstrained,
    hasOwnPrompt:
      api === 'chat' &&
      hasText &&
      (!isDeepStrictEqual(body.messages, messages) || messages?.at(-1)?.role === 'assistant'),
  };
}

/** Otherwise the request gets the temperature of the cell's settings. */
export function keepsTemperature(
  { fields, isWhole }: LoggedRequest,
  { as_logged = [] }: RequestSettings,
): boolean {
  return as_logged.includes('temperature') && (isWhole || fields.temperature !== undefined);
}

function mayHoldKey(name: string, value: unknown): boolean {
  const isNamedSo = kindOfName(name) === 'credential' || /headers?$|^mcp_servers$/i.test(name);
  return isNamedSo && (typeof value === 'string' || typeof value === 'object');
}

function numberOf(value: unknown, name: string): number {
  const number = parsedCell(value);
  if (typeof number === 'number') return number;
  throw new UsageError(`${name} is ${quoted(value)}, and not a number.`);
}

function streamOf(value: unknown): boolean | undefined {
  const isStreamed = flagIn(value);
  if (isStreamed !== undefined || isBlank(value)) return isStreamed;
  throw new UsageError(`stream is ${quoted(value)}, and not true or false.`);
}

/** llama.cpp takes -1 for no limit. */
function limitOf(value: unknown, field: string): number | undefined {
  return Number(value) < 0 ? undefined : countOf(value, field);
}

function apiOf(route: unknown, body: JsonObject, { input, output }: LoggedCounts): Api | undefined {
  const path = String(route ?? '')
    .toLowerCase()
    .replace(/\/*(\?.*)?$/, '');
  const named = APIS.find((api) => {
    const { route: own, log } = API_DEFINITIONS[api];
    return path.endsWith(own) || path === api || log.names.includes(path);
  });
  if (named) return named;

  const recognised = APIS.findLast((api) => API_DEFINITIONS[api].log.isOwn(body));
  const isOtherApi =
    /moderation|audio|image|speech|transcription|tokenize|_tokens$|(score|classify|pooling)$/.test(
      path,
    );
  if (isOtherApi) return undefined;
  if (recognised || !('input' in body) || 'messages' in body) return recognised ?? 'chat';
  if (output || input) return output ? 'responses' : 'embeddings';
  throw new UsageError(
    `its input ${quoted(body.input)} may be for embeddings or for responses. Give each row a url, like /v1/embeddings.`,
  );
}
