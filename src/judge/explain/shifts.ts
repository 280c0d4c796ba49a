/** Decides which of several figures differ between two sides by more than their trials do. */

import type { Shift } from '../../core/schema/explanation.ts';
import {
  adjustForMany,
  chanceOf,
  independentDifference,
  pairedDifference,
  pooledDifference,
} from '../../core/stats/difference.ts';
import { meanOf } from '../../core/stats/moments.ts';

export interface Values {
  /** This is empty if there is nothing to compare with. */
  before: number[];
  after: number[];
  /** A smaller difference is within the figure's resolution, however steady it is. */
  least: number;
}

/** Noise alone has any figure of one list named in at most this share of explanations. */
const FALSE_ALARMS = 0.05;
const LEAST_SHARE = 0.01;

export function shiftsOf(all: Values[], isPaired: boolean): Shift[] {
  const chances = all.map((values) => chanceIn(values, isPaired));
  const tested = [...chances.keys()].filter((at) => chances[at] !== undefined);
  const adjusted = adjustForMany(tested.map((at) => chances[at] as number));
  return all.map(({ before, after, least }, at) => {
    const candidate = meanOf(after);
    if (before.length === 0) return { candidate };
    const baseline = meanOf(before);
    const chance = adjusted[tested.indexOf(at)];
    const isLarge = Math.abs(candidate - baseline) > Math.max(least, LEAST_SHARE * baseline);
    return {
      baseline,
      candidate,
      beyond_noise: chance === undefined ? undefined : isLarge && chance <= FALSE_ALARMS,
    };
  });
}

/** Noise grows with a figure's size, so logarithms are compared. Adding `least` keeps 0 among them. */
function chanceIn({ before, after, least }: Values, isPaired: boolean): number | undefined {
  if (before.length === 0) return undefined;
  const [a = [], b = []] = [before, after].map((side) => side.map((one) => Math.log(one + least)));
  // Pairing removes drift, but halves the degrees of freedom, which a few rounds cannot spare. So both
  // tests are made, and each gets half of the chance.
  const tests =
    isPaired && a.length === b.length
      ? [pairedDifference(a, b), pooledDifference(a, b)]
      : [independentDifference(a, b)];
  const chances = tests.flatMap(({ estimate, noise }) =>
    noise ? 2 * chanceOf(Math.abs(estimate), noise) : [],
  );
  return chances.length > 0 ? Math.min(1, chances.length * Math.min(...chances)) : undefined;
}
