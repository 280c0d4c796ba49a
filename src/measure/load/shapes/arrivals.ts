import { seededRandom } from '../../../core/base/random.ts';
import type { LoadSettings } from '../../../core/schema/settings.ts';
import { timed, timeOfArrival } from '../../../core/schema/stages.ts';
import { drawGamma } from '../../../core/stats/draws.ts';

/**
 * Yields when each conversation is due, counted from the trial's start. The main thread draws one
 * schedule for all threads and hosts. A load without a rate yields undefined for each request,
 * because the server's replies or a trace decide its times.
 */
export function* dueTimesMs(load: LoadSettings, seed: number): Generator<number | undefined> {
  const { rate, arrivals, burstiness: shape = 1 } = load;
  const { requests = Number.POSITIVE_INFINITY, duration_ms = Number.POSITIVE_INFINITY } = load;
  const stages = load.stages && timed(load.stages);
  const timeAt = (count: number, perSecond: number): number =>
    stages ? timeOfArrival(stages, count) : (count * 1000) / perSecond;
  const random = seededRandom(seed, load.redraw ? `arrivals ${load.redraw}` : 'arrivals');

  // The position is counted in mean gaps, so that constant arrivals accumulate no rounding error.
  let position = 0;
  for (let index = 0; index < requests; index++) {
    const dueMs = rate === undefined ? undefined : timeAt(position, rate);
    if (dueMs !== undefined && dueMs >= duration_ms) return;
    yield dueMs;
    position += arrivals === 'constant' ? 1 : drawGamma(shape, random) / shape;
  }
}
