/** Estimates the difference between the means of two small samples. */

import { median, sumBy } from 'es-toolkit';
import { meanOf, pooledVarianceOf, varianceOf } from './moments.ts';
import { tCritical, tTail } from './student.ts';

export interface Noise {
  standardError: number;
  degrees: number;
}

export interface Difference {
  /** The second mean minus the first. */
  estimate: number;
  /** The noise is absent if neither sample has two values. */
  noise?: Noise;
}

/**
 * Uses Welch's method, unless one sample is at least twice the size of the other. The smaller sample is
 * then assumed to be at least as noisy as the larger, because its few degrees of freedom would otherwise
 * keep the interval wide.
 */
export function independentDifference(first: number[], second: number[]): Difference {
  const estimate = meanOf(second) - meanOf(first);
  const [small = [], large = []] = [first, second].sort((a, b) => a.length - b.length);
  if (large.length < 2) return { estimate };
  if (large.length >= 2 * small.length) {
    const variance = varianceOf(large);
    const smallVariance = Math.max(variance, small.length > 1 ? varianceOf(small) : 0);
    const standardError = Math.sqrt(variance / large.length + smallVariance / small.length);
    return { estimate, noise: { standardError, degrees: small.length + large.length - 2 } };
  }
  const [a = 0, b = 0] = [first, second].map((sample) => varianceOf(sample) / sample.length);
  const degrees = (a + b) ** 2 / (a ** 2 / (first.length - 1) + b ** 2 / (second.length - 1));
  return {
    estimate,
    noise: {
      standardError: Math.sqrt(a + b),
      degrees: degrees || first.length + second.length - 2,
    },
  };
}

/** Compares two of several equally noisy groups, and estimates the noise from all of them. */
export function pooledDifference(
  first: number[],
  second: number[],
  others: number[][] = [],
): Difference {
  const estimate = meanOf(second) - meanOf(first);
  const { variance, degrees } = pooledVarianceOf([first, second, ...others]);
  if (degrees === 0) return { estimate };
  const standardError = Math.sqrt(variance * (1 / first.length + 1 / second.length));
  return { estimate, noise: { standardError, degrees } };
}

export function pairedDifference(first: number[], second: number[]): Difference {
  const differences = second.map((value, index) => value - (first[index] as number));
  const standardError = Math.sqrt(varianceOf(differences) / differences.length);
  return {
    estimate: meanOf(differences),
    noise: { standardError, degrees: differences.length - 1 },
  };
}

/**
 * The scale is this quantile of the absolute deviations. Their median is too often tiny by chance in
 * a few rounds, which would make false alarms among many gates.
 */
const BIWEIGHT_QUANTILE = 0.75;
/** A difference has no weight beyond this many times the scale, or about six standard deviations. */
const BIWEIGHT_REACH = 5.5;
/** The biweight's t statistic has about this share of the usual degrees of freedom. */
const BIWEIGHT_DEGREES = 0.7;

/** Estimates the usual difference of a pair by Tukey's biweight, which gives a spike no weight. */
export function robustPairedDifference(first: number[], second: number[]): Difference {
  const differences = second.map((value, index) => value - (first[index] as number));
  const middle = median(differences);
  const deviations = differences.map((value) => Math.abs(value - middle)).sort((a, b) => a - b);
  const scale = deviations[Math.ceil(BIWEIGHT_QUANTILE * deviations.length) - 1] ?? 0;
  const reach = BIWEIGHT_REACH * scale;
  // A metric that takes few values can have most differences equal, and then nothing marks a spike.
  if (reach < 1e-9) return pairedDifference(first, second);

  const near = differences.map((value) => (value - middle) / reach).filter((u) => Math.abs(u) < 1);
  const weightOf = (u: number): number => (1 - u * u) ** 2;
  const shift = sumBy(near, (u) => u * weightOf(u)) / sumBy(near, weightOf);
  const slope = sumBy(near, (u) => (1 - u * u) * (1 - 5 * u * u));
  const squares = sumBy(near, (u) => (u * weightOf(u)) ** 2);
  return {
    estimate: middle + reach * shift,
    noise: {
      standardError: reach * Math.sqrt(squares / (slope * Math.max(1, slope - 1))),
      degrees: BIWEIGHT_DEGREES * (differences.length - 1),
    },
  };
}

/** Gives the half-width of an interval that leaves the probability `tail` on each side. */
export function marginOf({ standardError, degrees }: Noise, tail: number): number {
  return tCritical(tail, degrees) * standardError;
}

/** Gives the probability that noise alone produces at least this excess. */
export function chanceOf(excess: number, { standardError, degrees }: Noise): number {
  if (standardError === 0) return excess > 0 ? 0 : 1;
  return tTail(excess / standardError, degrees);
}

/**
 * Applies Holm's adjustment to p-values. If those at or below a level are rejected, the chance of any
 * false rejection is at most that level.
 */
export function adjustForMany(chances: number[]): number[] {
  const order = [...chances.keys()].sort((a, b) => (chances[a] as number) - (chances[b] as number));
  const adjusted = chances.map(() => 1);
  let least = 0;
  order.forEach((index, rank) => {
    least = Math.max(least, (chances.length - rank) * (chances[index] as number));
    adjusted[index] = Math.min(1, least);
  });
  return adjusted;
}
