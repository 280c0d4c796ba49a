/** Scrapes the server's Prometheus metrics before, during and after a trial. */

import { compact } from 'es-toolkit';
import { now, sleep } from '../../core/base/clock.ts';
import type { Figures, Finding } from '../../core/schema/run.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import type { EngineDefinition } from '../engines/engine.ts';
import { countedCachedIn } from '../metrics/cache-counters.ts';
import type { Sampled } from '../metrics/observed.ts';
import { countedOutputIn, sampleOf, serverMetrics, tokenMismatch } from '../metrics/observed.ts';
import { phaseMetrics } from '../metrics/phases.ts';
import { checkScrapes } from '../metrics/scrape-checks.ts';
import { laggingGauges, missingMetrics, preemptions } from '../metrics/server-notes.ts';
import {
  KNOWN_SERIES,
  type MetricsEndpoint,
  type Scrape,
  scrape,
} from '../transport/prometheus.ts';
import { poll, type Traffic, type TrialObserver } from './observer.ts';

const SCRAPE_EVERY_MS = 1000;

/** An engine may update its counters only periodically, so a mismatch is checked again after this. */
export const COUNTER_LAG_MS = 1500;

const LAST_SCRAPE_FAILED: Finding = {
  code: 'metrics-unknown',
  severity: 'note',
  message:
    "The server's metrics answered before the load but not after it, so no figure is taken from them. The server may have stopped, or still be busy. Check its log.",
};

export function prometheusObserver(
  endpoint: MetricsEndpoint,
  engine: EngineDefinition,
  { audit, counters = [] }: CellSettings,
  signal: AbortSignal,
  beside?: Traffic,
): TrialObserver {
  const scrapes: Sampled<Scrape>[] = [];
  const processes = 1 + (endpoint.others?.length ?? 0);
  let stopPolling = async (): Promise<void> => {};

  /** Resolves to whether the server answered with metrics. */
  const sample = async (select = (all: Scrape) => all): Promise<boolean> => {
    const found = await scrape(endpoint, signal).catch(() => undefined);
    if (found) scrapes.push({ atMs: now(), value: select(found) });
    return found !== undefined;
  };

  return {
    async start() {
      if (await sample()) stopPolling = poll(SCRAPE_EVERY_MS, () => sample(knownIn));
    },
    stop: () => stopPolling(),
    async finish(ofLoad, { originAt }) {
      const figures = beside ? withTraffic(ofLoad, beside) : ofLoad;
      const isScraped = scrapes.length > 0 && (await sample());
      const missing = missingMetrics(scrapes.at(-1)?.value, endpoint, engine);
      if (!isScraped) {
        const lost = scrapes.length > 0 ? LAST_SCRAPE_FAILED : missing;
        return { metrics: {}, findings: signal.aborted ? [] : compact([lost]), samples: [] };
      }

      const holders = processes * (figures.inputs?.batch ?? 1);
      let checked = checkScrapes(scrapes, figures.requests, holders);
      if (tokenMismatch(checked.usable, figures, audit, processes)) {
        await sleep(COUNTER_LAG_MS, signal);
        const isRepeated = await sample();
        // The earlier scrape is dropped, unless it shows that the counters fell since.
        const hasFallen = checkScrapes(scrapes, figures.requests, holders).usable.length === 0;
        if (isRepeated && !hasFallen) scrapes.splice(-2, 1);
        checked = checkScrapes(scrapes, figures.requests, holders);
      }

      const { usable, findings } = checked;
      const mismatch = tokenMismatch(usable, figures, audit, processes);
      const ofThisLoad = mismatch ? [] : usable;
      const values = ofThisLoad.map(({ value }) => value);
      const metrics = { ...serverMetrics(ofThisLoad, counters), ...phaseMetrics(values, figures) };
      const countedCached = less(countedCachedIn(values, figures.tokens.input), beside?.cached);
      if (beside && metrics.server_cache_hit_percent && ofLoad.tokens.input > 0)
        metrics.server_cache_hit_percent = Math.min(
          100,
          (100 * (countedCached ?? 0)) / ofLoad.tokens.input,
        );
      const notes = [missing, preemptions(values), laggingGauges(metrics, figures, engine)];
      return {
        metrics,
        findings: compact([mismatch, ...findings, ...notes]),
        samples: ofThisLoad
          .slice(1, -1)
          .map(({ atMs, value }) => sampleOf({ atMs: atMs - originAt, value })),
        countedOutput: less(countedOutputIn(usable), beside?.output),
        countedCached,
      };
    },
  };
}

/** Gives the totals that the server's counters should show. */
function withTraffic({ requests, tokens, ...figures }: Figures, beside: Traffic): Figures {
  return {
    ...figures,
    requests: {
      ...requests,
      sent: requests.sent + beside.sent,
      ok: requests.ok + beside.ok,
      peak_in_flight: (requests.peak_in_flight ?? 0) + beside.peakInFlight,
    },
    tokens: {
      input: tokens.input + beside.input,
      output: (tokens.output ?? 0) + beside.output,
      cached: tokens.cached === undefined ? undefined : tokens.cached + beside.cached,
    },
  };
}

function less(count: number | undefined, part = 0): number | undefined {
  return count === undefined ? undefined : Math.max(0, count - part);
}

/** An engine has hundreds of series, and only these are needed while the load runs. */
function knownIn(all: Scrape): Scrape {
  return new Map([...all].filter(([name]) => KNOWN_SERIES.has(name)));
}
