import { chanceOf, independentDifference, meanOf } from './difference.ts';

const FALSE_OUTLIER_CHANCE = 0.02;

/**
 * The indices of values that do not belong with the rest, of which at most a quarter are sought.
 * This is Rosner's test, which finds two that would hide each other from a test for one.
 */
export function findOutliers(values: number[]): number[] {
  const rest = new Map(values.entries());
  const removed: number[] = [];
  let count = 0;
  while (removed.length < Math.floor(values.length / 4)) {
    const mean = meanOf([...rest.values()]);
    const [index, value] = [...rest].reduce((a, b) =>
      Math.abs(b[1] - mean) > Math.abs(a[1] - mean) ? b : a,
    );
    rest.delete(index);
    removed.push(index);

    const { estimate, noise } = independentDifference([...rest.values()], [value]);
    if (noise && 2 * (rest.size + 1) * chanceOf(Math.abs(estimate), noise) < FALSE_OUTLIER_CHANCE)
      count = removed.length;
  }
  return removed.slice(0, count);
}
