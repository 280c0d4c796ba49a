/** Reads from a server's counters how long a request spent in each phase, and how it was batched. */

import type { Metrics } from '../../core/schema/metrics.ts';
import type { Figures } from '../../core/schema/run.ts';
import type { ServerMetric } from '../engines/engine.ts';
import { seriesNamesOf } from '../engines/engines.ts';
import { growthOf, type Scrape, totalOf } from '../transport/prometheus.ts';

/** Engines differ in whether they time a request that fails, so there may be only a few. */
const LEAST_SHARE_OK = 0.95;

/**
 * A histogram's sum is divided by the client's count of requests. Its own count would be too high
 * where a request passes through two processes, and some engines have none.
 */
export function phaseMetrics(
  scrapes: Scrape[],
  { requests: { ok, sent } }: Pick<Figures, 'requests'>,
): Metrics {
  if (ok === 0 || ok < LEAST_SHARE_OK * sent) return {};
  const grown = (metric: ServerMetric): number | undefined =>
    growthOf(scrapes, seriesNamesOf(metric));
  const msPerRequest = (metric: ServerMetric): number | undefined => {
    const seconds = grown(metric);
    return seconds && (1000 * seconds) / ok;
  };

  const [steps, output] = [grown('steps'), grown('outputTokens')];
  const countsPreemptions = totalOf(scrapes.at(-1), 'countsPreemptions') !== undefined;
  const preemptions = grown('preemptions') ?? (countsPreemptions ? 0 : undefined);
  return {
    server_queue_ms: msPerRequest('queueSeconds'),
    server_prefill_ms: msPerRequest('prefillSeconds'),
    server_decode_ms: msPerRequest('decodeSeconds'),
    server_tokens_per_step: steps && output ? output / steps : undefined,
    preemptions_per_request: preemptions && preemptions / ok,
  };
}
