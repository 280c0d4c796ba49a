/** Names a cache without hits as the cause of the gates that it failed. */

import type { Ruling } from './absolute.ts';
import type { Entry, Pair } from './series.ts';

const GAIN_OF_CACHE = /^warm_|_speedup$|cache_hit_percent$/;

export function withCacheMisses(ruling: Ruling, { baseline, candidate }: Pair): Ruling {
  const { gate, metric = '', outcome, message } = ruling;
  if (outcome !== 'failed' || !GAIN_OF_CACHE.test(metric) || !candidate?.entries.every(hasNoHits))
    return ruling;
  // If the baseline had no hits either, they cannot be why the candidate differs from it.
  const asksForGain = ['min', 'max', 'min-improvement'].includes(gate);
  if (!asksForGain && baseline?.entries.every(hasNoHits)) return ruling;
  const cause = 'The cache had no hits, although prompts were repeated.';
  return { ...ruling, message: `${cause} ${message}` };
}

function hasNoHits({ cell: { metrics } }: Entry): boolean {
  const hits = metrics.cache_hit_percent ?? metrics.server_cache_hit_percent;
  return hits === 0 && metrics.ideal_cache_hit_percent !== undefined;
}
