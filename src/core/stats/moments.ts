import { mean as meanOf, sumBy } from 'es-toolkit';

export { meanOf };

export function varianceOf(values: readonly number[]): number {
  const mean = meanOf(values);
  return sumBy(values, (value) => (value - mean) ** 2) / (values.length - 1);
}

/** Gives the variance within equally noisy groups. Both figures are 0 if no group has two values. */
export function pooledVarianceOf(groups: number[][]): { variance: number; degrees: number } {
  const usable = groups.filter((group) => group.length > 1);
  const degrees = sumBy(usable, (group) => group.length - 1);
  const squares = sumBy(usable, (group) => varianceOf(group) * (group.length - 1));
  return { variance: degrees && squares / degrees, degrees };
}
