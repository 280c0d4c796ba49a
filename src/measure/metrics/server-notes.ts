/** Notes on what a server's metrics show, or fail to show. None changes a verdict. */

import { plural } from '../../core/format/numbers.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import type { Figures, Finding } from '../../core/schema/run.ts';
import type { EngineDefinition } from '../engines/engine.ts';
import { seriesNamesOf } from '../engines/engines.ts';
import {
  growthOf,
  KNOWN_SERIES,
  type MetricsEndpoint,
  type Scrape,
} from '../transport/prometheus.ts';

/** Many servers have no metrics, so their absence is noted only if the user can do something about it. */
export function missingMetrics(
  found: Scrape | undefined,
  { isGiven }: MetricsEndpoint,
  { title, flags }: EngineDefinition,
): Finding | undefined {
  // With its statistics off, vLLM still gives the metrics of its process.
  if ([...KNOWN_SERIES].some((name) => found?.has(name))) return undefined;
  if (!flags?.metrics && (found || !isGiven)) return undefined;

  const remedy = flags?.metrics ? `Start ${title} with ${flags.metrics}` : 'Check its path';
  return {
    code: 'metrics-unknown',
    severity: 'note',
    message: `The ${isGiven ? 'metrics-url' : 'server'} gave no Prometheus metrics of an engine, so its running and queued requests, KV use, hit rate and acceptance length are missing, and no counter confirms the token totals. ${remedy}, or set metrics-url to none.`,
  };
}

export function preemptions(scrapes: Scrape[]): Finding | undefined {
  const count = growthOf(scrapes, seriesNamesOf('preemptions'));
  if (!count) return undefined;
  return {
    code: 'preempted',
    severity: 'note',
    message: `The server preempted a running request ${plural(count, 'time')}, probably because its KV cache was full. Such a request waits and is computed again, which lengthens its TPOT. Give the cache more memory, or lower the load.`,
  };
}

/** Even with its gauges updated at each step, SGLang showed 0.57 of the requests in flight. */
const LEAST_SHARE_SHOWN = 0.5;

export function laggingGauges(
  { server_running_mean: running, server_queue_mean: queued = 0 }: Metrics,
  { metrics }: Pick<Figures, 'metrics'>,
  { title, gaugeLag }: EngineDefinition,
): Finding | undefined {
  if (!gaugeLag || running === undefined) return undefined;
  // This is Little's law.
  const inFlight = ((metrics.requests_per_s ?? 0) * (metrics.e2e_ms?.mean ?? 0)) / 1000;
  if (running + queued >= LEAST_SHARE_SHOWN * inFlight) return undefined;
  return {
    code: 'lagging-gauges',
    severity: 'note',
    message: `The server's gauges showed far fewer requests than were in flight, so its running and queued requests and KV use read low. By default ${title} updates them every ${gaugeLag.period}. Start it with ${gaugeLag.remedy}.`,
  };
}
