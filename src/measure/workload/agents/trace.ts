/** Checks one trace in the format that InferenceX replays, and refuses an impossible one with its place. */

import { crc32 } from 'node:zlib';
import { UsageError } from '../../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../../core/base/json.ts';
import { excerpt } from '../../../core/format/text.ts';
import { quoted } from '../dataset/fields.ts';

export interface TraceRequest {
  /** A sub-agent's requests may count this from the time of their entry. */
  atMs: number;
  durationMs: number;
  model: unknown;
  inputTokens: number;
  outputTokens: number;
  ids: number[];
}

export interface TraceAgent {
  name: string;
  /** This is its start or its end, depending on who wrote the trace. */
  atMs: number;
  durationMs?: number;
  systemTokens: number;
  requests: TraceRequest[];
}

export interface Trace {
  id: string;
  blockTokens: number;
  systemTokens: number;
  entries: (TraceRequest | TraceAgent)[];
}

const MAX_TOKENS = 10_000_000;
const MAX_SECONDS = 366 * 86_400;
const MAX_REQUESTS = 100_000;

/** Times are often rounded to a second, so neighbours may be out of order by that much. */
const ROUNDING_MS = 1000;

export function isAgent(entry: TraceRequest | TraceAgent): entry is TraceAgent {
  return 'requests' in entry;
}

function numberAt(
  data: JsonObject,
  key: string,
  place: string,
  max: number,
  usual?: number,
): number {
  const value = data[key] ?? usual;
  const isCount = max === MAX_TOKENS;
  if (
    typeof value === 'number' &&
    value >= 0 &&
    value <= max &&
    (!isCount || Number.isInteger(value))
  )
    return value;
  const wanted = isCount ? 'a count of at most 10 million tokens' : 'a time from 0 to a year';
  throw new UsageError(
    `${place}${key} is ${value === undefined ? 'missing' : `${quoted(value)}, and not ${wanted}`}.`,
  );
}

function systemTokensOf(data: JsonObject, place: string): number {
  return (
    numberAt(data, 'tool_tokens', place, MAX_TOKENS, 0) +
    numberAt(data, 'system_tokens', place, MAX_TOKENS, 0)
  );
}

export function readTrace(data: unknown): Trace {
  if (!isObject(data) || !Array.isArray(data.requests))
    throw new UsageError('it is no session: a session is an object with a list of requests.');
  if ((data.hash_id_scope ?? 'local') !== 'local')
    throw new UsageError(
      `hash_id_scope is ${quoted(data.hash_id_scope)}, and only "local" can be replayed.`,
    );
  const blockTokens = numberAt(data, 'block_size', '', MAX_TOKENS, 64);
  if (blockTokens === 0) throw new UsageError('block_size is 0.');

  let count = 0;
  const readList = (list: unknown[], outer: string): Trace['entries'] => {
    let latestMs = 0;
    return list.map((item, index) => {
      const place = `${outer}requests[${index}].`;
      if (!isObject(item))
        throw new UsageError(`${place.slice(0, -1)} is ${quoted(item)}, and not a request.`);
      if (++count > MAX_REQUESTS) throw new UsageError(`it has over ${MAX_REQUESTS} requests.`);
      const atMs = 1000 * numberAt(item, 't', place, MAX_SECONDS);
      if (item.type === 'subagent') {
        if (outer) throw new UsageError(`${place}type: a sub-agent cannot have sub-agents.`);
        if (!Array.isArray(item.requests)) throw new UsageError(`${place}requests is not a list.`);
        return {
          name: excerpt(String(item.agent_id ?? index), 60),
          atMs,
          durationMs:
            (item.duration_ms ?? undefined) === undefined
              ? undefined
              : numberAt(item, 'duration_ms', place, 1000 * MAX_SECONDS),
          systemTokens: systemTokensOf(item, place),
          requests: readList(item.requests, place) as TraceRequest[],
        };
      }
      if (atMs < latestMs - ROUNDING_MS)
        throw new UsageError(
          `${place}t is ${atMs / 1000}, which is before the ${latestMs / 1000} of the request above it.`,
        );
      latestMs = Math.max(latestMs, atMs);
      return { atMs: latestMs, ...readRequest(item, place, blockTokens) };
    });
  };
  return {
    id: excerpt(String(data.id ?? ''), 100),
    blockTokens,
    systemTokens: systemTokensOf(data, ''),
    entries: readList(data.requests, ''),
  };
}

function readRequest(
  item: JsonObject,
  place: string,
  blockTokens: number,
): Omit<TraceRequest, 'atMs'> {
  const inputTokens = numberAt(item, 'in', place, MAX_TOKENS);
  const ids = item.hash_ids ?? [];
  if (inputTokens === 0)
    throw new UsageError(`${place}in is 0, and a prompt has at least one token.`);
  if (!Array.isArray(ids) || !ids.every((id) => typeof id === 'number' || typeof id === 'string'))
    throw new UsageError(`${place}hash_ids is not a list of ids.`);
  if (ids.length > Math.floor(inputTokens / blockTokens) + 1)
    throw new UsageError(
      `${place}hash_ids lists ${ids.length} blocks of ${blockTokens} tokens, which its ${inputTokens} tokens cannot fill.`,
    );
  return {
    durationMs: 1000 * numberAt(item, 'api_time', place, MAX_SECONDS, 0),
    model: item.model,
    inputTokens,
    outputTokens: numberAt(item, 'out', place, MAX_TOKENS),
    ids: ids.map((id) => (Number(id) >>> 0 === id ? id : crc32(String(id)))),
  };
}
