/** Tries each feature of a server that has already generated a token. */

import { randomUUID } from 'node:crypto';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { pickRandom, seededRandom } from '../../core/base/random.ts';
import { plural } from '../../core/format/numbers.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Feature, FeatureResult } from '../../core/schema/diagnosis.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';
import { Client, RequestError } from '../../judge/parity/client.ts';
import { countsCacheHits } from '../../measure/metrics/cache-counters.ts';
import type { Generating } from '../../measure/server/generating.ts';
import { adviceAboutTools, blamesTools, probeTools } from '../../measure/server/tool-probe.ts';
import type { Outcome } from '../../measure/transport/exchange.ts';
import { probe } from '../../measure/transport/probe.ts';
import {
  metricsEndpointOf,
  readMetrics,
  totalOf,
  withMetricsRoute,
} from '../../measure/transport/prometheus.ts';
import { LETTERS } from '../../measure/workload/words.ts';

export interface Prober {
  server: Generating;
  request: RequestSettings;
  signal: AbortSignal;
}

export const present = (seen: string): FeatureResult => ({ status: 'present', seen });
export const missing = (seen: string): FeatureResult => ({ status: 'missing', seen });
export const unknown = (seen: string): FeatureResult => ({ status: 'unknown', seen });

const failed = ({ message }: Failure): FeatureResult => unknown(`a probe failed: ${message}`);

/** Any other failure, such as a rate limit or a timeout, says nothing of what the server can do. */
export function isRefusal({ http_status: status = 0 }: Failure): boolean {
  return [400, 404, 405, 422, 501].includes(status);
}

type Features = Record<Exclude<Feature, Api>, FeatureResult>;

export function untried(reason: string): Features {
  const result = unknown(`not tried, since ${reason}`);
  return {
    usage: result,
    cached_tokens: result,
    forced_length: result,
    logprobs: result,
    tools: result,
    metrics: result,
  };
}

/** `longer` is the outcome of `askQuestion`. */
export async function tryFeatures(
  prober: Prober,
  longer: Outcome,
  metricsUrl: string | string[] | undefined,
): Promise<Features> {
  const repeated = await repeatPrompt(prober);
  const { metrics, hasCacheHits } = await tryMetrics(prober, metricsUrl);
  return {
    usage: usageOf(longer.failure ? repeated : longer),
    cached_tokens: cachedTokensOf(repeated, hasCacheHits),
    forced_length: await tryForcedLength(prober, longer),
    logprobs: await tryLogprobs(prober),
    tools: await tryTools(prober),
    metrics,
  };
}

/** This is longer than a block of vLLM's cache on a CPU, and fits into a context of 512. */
const REPEATED_LETTERS = 180;

/** A model answers this in a few tokens, unless it is made to go on. */
const SHORT_QUESTION = 'What is the capital of France? Answer with one word.';
const FORCED_TOKENS = 48;

function send(
  { server, request, signal }: Prober,
  text: string,
  maxTokens: number,
  shape = server.shape,
): Promise<Outcome> {
  const limit = Math.max(maxTokens, server.probeTokens);
  return probe(server.endpoint, shape, { text, maxTokens: limit }, request.timeouts, signal);
}

export function askQuestion(prober: Prober, shape = prober.server.shape): Promise<Outcome> {
  return send(prober, SHORT_QUESTION, FORCED_TOKENS, shape);
}

/** Sends one prompt twice, since some engines report cached tokens only when there are any. */
async function repeatPrompt(prober: Prober): Promise<Outcome> {
  const random = seededRandom(randomUUID());
  const text = Array.from({ length: REPEATED_LETTERS }, () => pickRandom(LETTERS, random)).join(
    ' ',
  );
  const first = await send(prober, text, 1);
  return first.failure ? first : send(prober, text, 1);
}

function usageOf({ failure, reply }: Outcome): FeatureResult {
  if (failure) return failed(failure);
  return reply.usage?.input === undefined
    ? missing('no count of tokens in the stream')
    : present('input and output tokens, in the stream');
}

function cachedTokensOf({ failure, reply }: Outcome, hasCacheHits: boolean): FeatureResult {
  if (failure) return failed(failure);
  const { input, cached } = reply.usage ?? {};
  if (cached !== undefined) return present(`in usage: ${cached} of ${input} for a repeated prompt`);
  return missing(
    hasCacheHits ? 'only as a total in its metrics, which the audit uses' : 'not in its usage',
  );
}

async function tryMetrics(
  { server, signal }: Prober,
  url: string | string[] | undefined,
): Promise<{ metrics: FeatureResult; hasCacheHits: boolean }> {
  const endpoint = metricsEndpointOf(url, server.endpoint);
  if (!endpoint)
    return { metrics: unknown('not tried, with --metrics-url none'), hasCacheHits: false };
  const { found, failure } = await readMetrics(withMetricsRoute(endpoint, server.dialect), signal);
  const judge = (): FeatureResult => {
    if (totalOf(found, 'running') !== undefined || totalOf(found, 'outputTokens') !== undefined)
      return present('Prometheus metrics, with series of a known engine');
    if (found?.size) return missing('no series of a known engine');
    if (!failure || isRefusal(failure)) return missing('no Prometheus metrics');
    // The engine's flag does not help where the route is guarded, or cannot be reached.
    const remedy = 'Give an address that answers without a key with --metrics-url.';
    return { ...missing(`they cannot be read: ${failure.message}`), remedy };
  };
  return { metrics: judge(), hasCacheHits: countsCacheHits(found) };
}

/** A reply that reaches its limit shows nothing, unless the model stops earlier when it may. */
async function tryForcedLength(prober: Prober, forced: Outcome): Promise<FeatureResult> {
  const { shape } = prober.server;
  const { ignore_eos: isForced, ...fields } = shape.fields;
  if (!isForced)
    return prober.request.body.ignore_eos === undefined
      ? missing('it takes no ignore_eos')
      : unknown('not tried, since --body turns ignore_eos off');

  if (forced.failure) return failed(forced.failure);
  const lengthOf = ({ reply }: Outcome): number => reply.usage?.output ?? reply.outputEvents;
  // An event may hold several tokens, so without usage only the finish reason can be trusted.
  const isCounted = forced.reply.usage?.output !== undefined;
  if (lengthOf(forced) < forced.maxTokens && (isCounted || forced.reply.finishReason !== 'length'))
    return missing(`it stopped after ${lengthOf(forced)} of ${forced.maxTokens} tokens`);

  const free = await askQuestion(prober, { ...shape, fields });
  if (free.failure) return failed(free.failure);
  return free.reply.finishReason === 'stop' && lengthOf(free) < lengthOf(forced)
    ? present(`${lengthOf(forced)} tokens with ignore_eos, and ${lengthOf(free)} without`)
    : unknown(`the model does not stop within ${plural(free.maxTokens, 'token')} by itself`);
}

async function tryLogprobs({ server, request, signal }: Prober): Promise<FeatureResult> {
  const subject = { ...server, body: request.body, timeoutMs: request.timeouts.request_ms };
  try {
    const { generations } = await new Client(subject, 2, signal).complete(['Once upon a'], 2);
    return generations[0]?.steps.length
      ? present('on /completions')
      : unknown('the reply was empty');
  } catch (error) {
    if (error instanceof RequestError && !isRefusal(error.failure)) return failed(error.failure);
    // Parity refuses an engine that is known to have no logprobs, without asking it.
    if (error instanceof UsageError) return missing('its /completions returns none');
    if (!(error instanceof ServerError)) throw error;
    return missing(error.message);
  }
}

async function tryTools({ server, request, signal }: Prober): Promise<FeatureResult> {
  if (server.shape.api !== 'chat') return missing('they need the chat API');
  const wire = { ...server, timeouts: request.timeouts };
  const failure = await probeTools(wire, server.probeTokens, signal);
  // A tool parser may hold back the reply's only token.
  if (!failure || failure.cause === 'empty') return present('a request with a tool is not refused');
  return blamesTools(failure) || isRefusal(failure)
    ? { ...missing(failure.message), remedy: adviceAboutTools(failure, server.dialect) }
    : failed(failure);
}
