/** Tries each feature of a server that has already generated a token. */

import { randomUUID } from 'node:crypto';
import { ServerError } from '../../core/base/errors.ts';
import { pickRandom, seededRandom } from '../../core/base/random.ts';
import { plural } from '../../core/format/numbers.ts';
import type { FeatureResult } from '../../core/schema/diagnosis.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';
import { Client } from '../../judge/parity/client.ts';
import { countsCacheHits } from '../../measure/metrics/cache-counters.ts';
import type { Generating } from '../../measure/server/generating.ts';
import { adviceAboutTools, refusalOfTools } from '../../measure/server/tool-probe.ts';
import type { Outcome } from '../../measure/transport/exchange.ts';
import { probe } from '../../measure/transport/probe.ts';
import {
  type MetricsEndpoint,
  scrape,
  totalOf,
  withMetricsRoute,
} from '../../measure/transport/prometheus.ts';
import { LETTERS } from '../../measure/workload/words.ts';

export interface Prober {
  server: Generating;
  request: RequestSettings;
  metricsEndpoint?: MetricsEndpoint;
  signal: AbortSignal;
}

export const present = (seen: string): FeatureResult => ({ status: 'present', seen });
export const missing = (seen: string): FeatureResult => ({ status: 'missing', seen });
export const unknown = (seen: string): FeatureResult => ({ status: 'unknown', seen });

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

/** Sends one prompt twice, since some engines report cached tokens only when there are any. */
export async function tryCounts(
  prober: Prober,
): Promise<Record<'usage' | 'cached_tokens' | 'metrics', FeatureResult>> {
  const random = seededRandom(randomUUID());
  const text = Array.from({ length: REPEATED_LETTERS }, () => pickRandom(LETTERS, random)).join(
    ' ',
  );
  await send(prober, text, 1);
  const { failure, reply } = await send(prober, text, 1);
  const { server, metricsEndpoint, signal } = prober;
  const scraped =
    metricsEndpoint && (await scrape(withMetricsRoute(metricsEndpoint, server.dialect), signal));

  const has = (metric: 'running' | 'outputTokens'): boolean =>
    totalOf(scraped, metric) !== undefined;
  const metrics =
    has('running') || has('outputTokens')
      ? present('Prometheus metrics, with series of a known engine')
      : missing(scraped?.size ? 'no series of a known engine' : 'no Prometheus metrics');
  if (failure) {
    const failed = unknown(`a probe failed: ${failure.message}`);
    return { usage: failed, cached_tokens: failed, metrics };
  }

  const { input, cached } = reply.usage ?? {};
  const usage =
    input === undefined
      ? missing('no count of tokens in the stream')
      : present('input and output tokens, in the stream');
  if (cached !== undefined) {
    const seen = `in usage: ${cached} of ${input} for a repeated prompt`;
    return { usage, cached_tokens: present(seen), metrics };
  }
  const cachedTokens = countsCacheHits(scraped)
    ? missing('only as a total in its metrics, which the audit uses')
    : missing('neither in usage nor in its metrics');
  return { usage, cached_tokens: cachedTokens, metrics };
}

/** A reply that reaches its limit shows nothing, unless the model stops earlier when it may. */
export async function tryForcedLength(prober: Prober): Promise<FeatureResult> {
  const { shape } = prober.server;
  const { ignore_eos: isForced, ...fields } = shape.fields;
  if (!isForced) return missing('it takes no ignore_eos');

  const forced = await send(prober, SHORT_QUESTION, FORCED_TOKENS);
  if (forced.failure) return unknown(`a probe failed: ${forced.failure.message}`);
  const lengthOf = ({ reply }: Outcome): number => reply.usage?.output ?? reply.outputEvents;
  if (forced.reply.finishReason !== 'length' && lengthOf(forced) < forced.maxTokens)
    return missing(`it stopped after ${lengthOf(forced)} of ${forced.maxTokens} tokens`);

  const free = await send(prober, SHORT_QUESTION, FORCED_TOKENS, { ...shape, fields });
  return free.reply.finishReason === 'stop'
    ? present(`${lengthOf(forced)} tokens with ignore_eos, and ${lengthOf(free)} without`)
    : unknown(`the model does not stop within ${plural(free.maxTokens, 'token')} by itself`);
}

export async function tryLogprobs({ server, request, signal }: Prober): Promise<FeatureResult> {
  const subject = { ...server, body: request.body, timeoutMs: request.timeouts.first_token_ms };
  try {
    const { generations } = await new Client(subject, 2, signal).complete(['Once upon a'], 2);
    return generations[0]?.steps.length
      ? present('on /completions')
      : unknown('the reply was empty');
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    return missing(error.message);
  }
}

export async function tryTools({ server, request, signal }: Prober): Promise<FeatureResult> {
  if (server.shape.api !== 'chat') return missing('they need the chat API');
  const wire = { ...server, timeouts: request.timeouts };
  const refusal = await refusalOfTools(wire, server.probeTokens, signal);
  return refusal
    ? { ...missing(refusal.message), remedy: adviceAboutTools(refusal, server.dialect) }
    : present('a request with a tool is not refused');
}
