/** Estimates from samples that come in groups, such as the tokens of one prompt, which are not independent. */

import { sum, sumBy } from 'es-toolkit';
import type { Estimate, Outcome } from '../schema/checks.ts';
import { tCritical } from './student.ts';

const TAIL = 0.025;

interface Clustered {
  value: number;
  samples: number;
  groups: number;
  standardError: number;
}

/** The error is that of a ratio estimator, as in cluster sampling. */
function clustered(all: number[][]): Clustered | undefined {
  const filled = all.filter((group) => group.length > 0);
  if (filled.length === 0) return undefined;
  const samples = sumBy(filled, (group) => group.length);
  const value = sumBy(filled, sum) / samples;
  const squares = sumBy(filled, (group) => (sum(group) - value * group.length) ** 2);
  const groups = filled.length;
  const standardError = Math.sqrt((squares * groups) / (groups - 1)) / samples;
  return { value, samples, groups, standardError };
}

/** The values must not be negative. Their mean is skewed, so its interval is taken on a log scale. */
export function estimateMean(groups: number[][]): Estimate | undefined {
  const found = clustered(groups);
  if (!found) return undefined;
  const { value, samples, standardError } = found;
  if (found.groups < 2) return { value, samples };
  const factor =
    value > 0 ? Math.exp((tCritical(TAIL, found.groups - 1) * standardError) / value) : 1;
  return { value, interval: [value / factor, value * factor], samples };
}

/**
 * Gives Wilson's interval for the number of independent samples that the groups are worth. If all samples
 * agree, they cannot show that number, and `unit` says what is taken to be independent.
 */
export function estimateShare(groups: boolean[][], unit: 'sample' | 'group'): Estimate | undefined {
  const found = clustered(groups.map((group) => group.map(Number)));
  if (!found) return undefined;
  const { value, samples, standardError } = found;
  if (found.groups < 2) return { value, samples };

  const variance = value * (1 - value);
  const assumed = unit === 'group' ? found.groups : samples;
  const worth = variance > 0 ? Math.min(samples, variance / standardError ** 2) : assumed;
  const spread = tCritical(TAIL, found.groups - 1) ** 2 / worth;
  const middle = (value + spread / 2) / (1 + spread);
  const half = Math.sqrt(spread * variance + spread ** 2 / 4) / (1 + spread);
  const interval: Estimate['interval'] = [
    value > 0 ? middle - half : 0,
    value < 1 ? middle + half : 1,
  ];
  return { value, interval, samples };
}

/** An estimate passes if it is within its limit, and fails only if all of its interval is beyond it. */
export function judgeEstimate(
  { value, interval }: Estimate,
  limit: number,
  side: 'floor' | 'ceiling',
): Outcome {
  const isBeyond = (figure: number): boolean =>
    (side === 'floor' ? limit - figure : figure - limit) > 1e-12;
  if (!isBeyond(value)) return 'passed';
  return interval?.every(isBeyond) ? 'failed' : 'inconclusive';
}
