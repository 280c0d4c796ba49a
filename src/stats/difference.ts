/** The difference between the means of two small samples. */
import { meanOf, varianceOf } from './moments.ts';
import { tCritical, tTail } from './student.ts';

export interface Noise {
  standardError: number;
  degrees: number;
}

export interface Difference {
  /** The second mean minus the first. */
  estimate: number;
  /** Absent if neither sample has two values. */
  noise?: Noise;
}

/** Welch's. A sample of one is taken to be as noisy as the other. */
export function independentDifference(first: number[], second: number[]): Difference {
  const estimate = meanOf(second) - meanOf(first);
  const known = [first, second].filter((sample) => sample.length > 1);
  const [only] = known;
  if (!only) return { estimate };
  if (known.length === 1) {
    const standardError = Math.sqrt(varianceOf(only) * (1 + 1 / only.length));
    return { estimate, noise: { standardError, degrees: only.length - 1 } };
  }

  const [a = 0, b = 0] = known.map((sample) => varianceOf(sample) / sample.length);
  const degrees = (a + b) ** 2 / (a ** 2 / (first.length - 1) + b ** 2 / (second.length - 1));
  return {
    estimate,
    noise: {
      standardError: Math.sqrt(a + b),
      degrees: degrees || first.length + second.length - 2,
    },
  };
}

export function pairedDifference(first: number[], second: number[]): Difference {
  const differences = second.map((value, index) => value - (first[index] as number));
  const standardError = Math.sqrt(varianceOf(differences) / differences.length);
  return {
    estimate: meanOf(differences),
    noise: { standardError, degrees: differences.length - 1 },
  };
}

/** The half-width of an interval that leaves `tail` on each side. */
export function marginOf({ standardError, degrees }: Noise, tail: number): number {
  return tCritical(tail, degrees) * standardError;
}

/** The chance that noise alone gives at least this excess. */
export function chanceOf(excess: number, { standardError, degrees }: Noise): number {
  if (standardError === 0) return excess > 0 ? 0 : 1;
  return tTail(excess / standardError, degrees);
}

/** Holm's adjustment: rejecting those at or below a level errs at all with at most that chance. */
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
