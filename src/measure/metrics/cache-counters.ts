/** Reads cache hits from a server's counters: those of its own prefix cache and of a KV connector. */

import type { ServerMetric } from '../engines/engine.ts';
import { seriesNamesOf } from '../engines/engines.ts';
import { growthOf, type Scrape, totalOf } from '../transport/prometheus.ts';

const SIGNS: ServerMetric[] = ['cacheHits', 'connectorHits', 'countsCacheHits'];

/** Says whether a server with these metrics would count a cache hit. */
export function countsCacheHits(found: Scrape | undefined): boolean {
  return SIGNS.some((metric) => totalOf(found, metric) !== undefined);
}

interface Lookups {
  hits: number;
  queries: number;
  connectorHits: number;
  connectorQueries: number;
}

function lookupsIn(scrapes: Scrape[]): Lookups | undefined {
  if (!countsCacheHits(scrapes.at(-1))) return undefined;
  const grown = (metric: ServerMetric): number => growthOf(scrapes, seriesNamesOf(metric)) ?? 0;
  return {
    hits: grown('cacheHits'),
    queries: grown('cacheQueries'),
    connectorHits: Math.max(0, grown('connectorHits') - grown('transferredTokens')),
    connectorQueries: grown('connectorQueries'),
  };
}

export function hitPercentIn(scrapes: Scrape[]): number | undefined {
  const lookups = lookupsIn(scrapes);
  if (!lookups) return undefined;
  const hits = lookups.hits + lookups.connectorHits;
  // The connector's queries are among the engine's own, unless its prefix cache is off.
  const queries = lookups.queries || lookups.connectorQueries;
  return queries > 0 && hits <= queries ? (100 * hits) / queries : undefined;
}

/** Returns how many of the trial's `input` tokens came from a cache, if the counters tell. */
export function countedCachedIn(scrapes: Scrape[], input: number): number | undefined {
  const lookups = lookupsIn(scrapes);
  if (!lookups) return undefined;
  const { hits, queries, connectorHits } = lookups;
  if (queries === 0) return Math.min(input, hits + connectorHits);
  // A preempted request is looked up again and finds its own blocks, so each query beyond the input
  // may be such a hit. With fewer queries than tokens, the engine may count blocks.
  const own = queries > input ? Math.max(0, hits - (queries - input)) : (input * hits) / queries;
  return Math.min(input, own + connectorHits);
}
