/** Which earlier nights make a baseline. A bad one would both lower it and widen its interval. */
import { chanceOf, independentDifference } from '../stats/difference.ts';
import { summarise } from '../stats/distribution.ts';
import { findSteps } from '../stats/steps.ts';

export const DEFAULT_MIN_STEP = 0.03;

const BAD_NIGHT_CHANCE = 0.002;

/** A night this much worse than the median is bad, even while there are too few to know the noise. */
const PLAINLY_BAD = Math.log(1.25);

/**
 * The last `count` good nights of a series, oldest first. Each is judged by the good ones before it,
 * so a regression that lasts never becomes the baseline. An improvement that lasts does at once.
 */
export function goodNights(values: number[], worsening: 1 | -1, count: number): number[] {
  if (values.some((value) => value <= 0)) return values.slice(-count);
  const harmOf = (value: number): number => worsening * Math.log(value);
  const medianOf = (nights: number[]): number => summarise(nights.map(harmOf))?.p50 ?? 0;

  const good: number[] = [];
  for (const value of values) {
    const recent = good.slice(-count);
    const { estimate, noise } = independentDifference(recent.map(harmOf), [harmOf(value)]);
    const isSurelyBad =
      recent.length > 3 &&
      noise &&
      estimate > DEFAULT_MIN_STEP &&
      chanceOf(estimate, noise) < BAD_NIGHT_CHANCE;
    if (!isSurelyBad && !(recent.length > 0 && harmOf(value) - medianOf(recent) > PLAINLY_BAD))
      good.push(value);
  }

  const gain = findSteps(good.map(harmOf), DEFAULT_MIN_STEP).findLast(
    ({ before, after }) => after < before,
  );
  const recent = good.slice(gain?.at).slice(-count);
  return recent.filter((value) => harmOf(value) - medianOf(recent) <= PLAINLY_BAD);
}
