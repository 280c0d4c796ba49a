import { valueAt } from '../../core/schema/metrics.ts';
import { meanOf } from '../../core/stats/moments.ts';
import type { Step } from '../../core/stats/steps.ts';
import { haveBothClocks, withoutStatedError } from '../gates/clocks.ts';
import type { Entry } from '../gates/series.ts';

/**
 * Whether a step between the two clocks is still one without the stated error of the process's. `nights` have
 * the series' values, and `steps` bound its levels.
 */
export function exceedsClockError(
  { at, before, after }: Step,
  steps: Step[],
  nights: Entry[],
  metric: string,
  minSize: number,
): boolean {
  const earlier = nights.slice(steps.findLast((step) => step.at < at)?.at, at);
  const later = nights.slice(at, steps.find((step) => step.at > at)?.at);
  if (!haveBothClocks([...earlier, ...later])) return true;

  const correctionOf = ({ cell }: Entry): number =>
    Math.log((valueAt(withoutStatedError(cell), metric) ?? 1) / (valueAt(cell, metric) ?? 1));
  const shift = meanOf(later.map(correctionOf)) - meanOf(earlier.map(correctionOf));
  return shift === 0 || Math.sign(after - before) * (after - before + shift) >= minSize;
}
