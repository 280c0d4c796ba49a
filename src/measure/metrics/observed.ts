/** Figures that come from watching the server and its power, and not from the records. */

import { formatCount } from '../../core/format/numbers.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import type { ServerSample } from '../../core/schema/record.ts';
import type { Figures, Finding, Labels } from '../../core/schema/run.ts';
import type { AuditLimits } from '../../core/schema/settings.ts';
import { costPerMillion, perGpu } from '../../core/stats/costs.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { seriesNamesOf } from '../engines/engines.ts';
import { positionsOf } from '../transport/draft-positions.ts';
import {
  acceptanceLengthOf,
  averageOf,
  growthOf,
  keysOf,
  type Scrape,
  totalOf,
} from '../transport/prometheus.ts';
import { hitPercentIn } from './cache-counters.ts';

export interface Sampled<Value> {
  /** The time counts from the trial's start. */
  atMs: number;
  value: Value;
}

export function sampleOf({ atMs, value }: Sampled<Scrape>): ServerSample {
  const use = averageOf(value, 'kvUse');
  return {
    at_ms: Math.round(atMs),
    running: totalOf(value, 'running'),
    queued: totalOf(value, 'queued'),
    kv_use_percent: use === undefined ? undefined : 100 * use,
  };
}

function growthIn(scrapes: Sampled<Scrape>[], names: string[]): number | undefined {
  return growthOf([scrapes[0]?.value, scrapes.at(-1)?.value], names);
}

/** The first scrape is from before the load and the last from after it. */
export function serverMetrics(scrapes: Sampled<Scrape>[], counters: string[]): Metrics {
  const during = scrapes.slice(1, -1).map(sampleOf);
  const over = (field: keyof ServerSample, summarise: (values: number[]) => number) => {
    const values = during.flatMap((sample) => sample[field] ?? []);
    return values.length > 0 ? summarise(values) : undefined;
  };
  const most = (values: number[]): number => values.reduce((a, b) => Math.max(a, b));

  const grown = counters.map((name) => [name, growthIn(scrapes, keysOf(name))]);
  for (const counter of counters)
    for (const name of positionsOf(counter, (one) => scrapes.at(-1)?.value.has(one)))
      grown.push([name, growthIn(scrapes, [name])]);
  return {
    server_running_mean: over('running', meanOf),
    server_queue_mean: over('queued', meanOf),
    server_queue_max: over('queued', most),
    kv_use_max_percent: over('kv_use_percent', most),
    server_cache_hit_percent: hitPercentIn(scrapes.map(({ value }) => value)),
    acceptance_length: acceptanceLengthOf(scrapes.map(({ value }) => value)),
    counter: grown.length > 0 ? Object.fromEntries(grown) : undefined,
  };
}

export function countedOutputIn(scrapes: Sampled<Scrape>[]): number | undefined {
  return growthIn(scrapes, seriesNamesOf('outputTokens'));
}

/**
 * Compares the server's token counters with the usage in its replies. This needs every request to
 * have succeeded, because one that failed or was cut off made tokens that only the server counted.
 * A request may pass through each of several `processes`, as from a prefill server to a decode
 * server. Each then counts its input, and all but the last count one output token.
 */
export function tokenMismatch(
  scrapes: Sampled<Scrape>[],
  { requests, tokens, inputs }: Figures,
  audit: AuditLimits,
  processes = 1,
): Finding | undefined {
  if (requests.ok === 0 || requests.ok < requests.sent) return undefined;
  const input = growthIn(scrapes, seriesNamesOf('inputTokens'));
  const output = countedOutputIn(scrapes);
  const isOutside = (theirs: number, low: number, high: number): boolean =>
    theirs < low - audit.token_mismatch * high || theirs > high * (1 + audit.token_mismatch);

  // Some engines leave cached tokens out of their count, and llama.cpp those of embeddings and scores.
  const uncached = tokens.input - (tokens.cached ?? tokens.input) - (inputs?.tokens ?? 0);
  const made = tokens.output ?? 0;
  // An engine may count the end of each input for embeddings as a token of output.
  const mostMade = made + (processes - 1) * requests.ok + (inputs?.count ?? 0);
  const mismatches = [
    input !== undefined &&
      isOutside(input, uncached, processes * tokens.input) &&
      `${formatCount(input)} input tokens, and its replies ${formatCount(tokens.input)}`,
    output !== undefined &&
      isOutside(output, made, mostMade) &&
      `${formatCount(output)} output tokens, and its replies ${formatCount(made)}`,
  ].filter(Boolean);
  if (mismatches.length === 0) return undefined;
  const message = `The server's metrics counted ${mismatches.join('; and ')}. Something else may be using the server, its metrics may be those of one replica, or its usage may be wrong. No figure is taken from those metrics.`;
  return { code: 'token-mismatch', severity: 'suspect', message };
}

const MAX_POWER_GAP_MS = 3000;

/** Integrates power by the trapezoid rule. The energy is unknown if the samples leave a gap. */
export function joulesBetween(
  watts: Sampled<number>[],
  fromMs: number,
  toMs: number,
): number | undefined {
  let joules = 0;
  let coveredMs = 0;
  for (const [index, right] of watts.entries()) {
    const left = watts[index - 1] ?? right;
    const [start, end] = [Math.max(left.atMs, fromMs), Math.min(right.atMs, toMs)];
    if (end <= start || right.atMs - left.atMs > MAX_POWER_GAP_MS) continue;
    const middle = ((start + end) / 2 - left.atMs) / (right.atMs - left.atMs);
    joules += ((left.value + middle * (right.value - left.value)) * (end - start)) / 1000;
    coveredMs += end - start;
  }
  return coveredMs > 0 && coveredMs >= toMs - fromMs - 0.001 ? joules : undefined;
}

export function powerMetrics(joules: number, { duration_s = 0, tokens }: Figures): Metrics {
  return {
    power_w: joules / duration_s,
    joules_per_output_token: tokens.output ? joules / tokens.output : undefined,
    joules_per_total_token: joules / (tokens.input + (tokens.output ?? 0)),
  };
}

/** Adds throughput per GPU and cost per token, where the labels give a GPU count and a price. */
export function withCosts<Measured extends Pick<Figures, 'metrics'>>(
  measured: Measured,
  { gpus, price }: Labels = {},
): Measured {
  const { output_tokens_per_s: output, total_tokens_per_s: total } = measured.metrics;
  const metrics: Metrics = {
    ...measured.metrics,
    output_tokens_per_s_per_gpu: perGpu(output, gpus),
    total_tokens_per_s_per_gpu: perGpu(total, gpus),
    cost_per_million_output_tokens: costPerMillion(output, { gpus, price }),
    cost_per_million_total_tokens: costPerMillion(total, { gpus, price }),
  };
  return { ...measured, metrics };
}
