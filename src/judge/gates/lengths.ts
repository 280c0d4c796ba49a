/** Compares the tokens of two sides' requests. */

import { formatNumber } from '../../core/format/numbers.ts';
import type { Cell } from '../../core/schema/run.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { perRequest, type Series } from './series.ts';
import { isWithin, type TokenSide } from './tolerance.ts';

type Counts = Pick<Cell, 'requests' | 'tokens' | 'planned_tokens'>;

/** A token tolerance widens this gap and the next. */
export const MAX_WORK_GAP = 0.01;

/** Each result's lengths are checked too, because a mean can hide one outlier. */
const MAX_TRIAL_GAP = 0.05;

/**
 * Gives each side's mean tokens per request, for each cell or for each of the parts that `partsOf`
 * returns.
 */
export function lengthsOf(
  baseline: Series,
  candidate: Series,
  side: TokenSide,
  partsOf: (cell: Cell) => Counts[] = (cell) => [cell],
): number[][] {
  // With the same workload and seed, a slower server gets through fewer requests in a fixed time,
  // so its mean length differs. Dividing by the planned lengths removes that effect.
  const [{ cell: first }] = baseline.entries;
  const planOf = ({ settings }: Cell): string =>
    JSON.stringify([settings?.workload, settings?.seed]);
  const isOnePlan = [...baseline.entries, ...candidate.entries].every(
    ({ cell }) => cell.planned_tokens && planOf(cell) === planOf(first),
  );
  const plannedOf = ({ planned_tokens, requests }: Counts): number =>
    isOnePlan ? (planned_tokens?.[side] ?? 0) / (requests.ok + requests.failed) : 1;
  return [baseline, candidate].map(({ entries }) =>
    entries
      .flatMap(({ cell }) => partsOf(cell))
      .map((part) => ((perRequest(part, side) ?? 0) * plannedOf(first)) / plannedOf(part))
      .filter((length) => length > 0 && Number.isFinite(length)),
  );
}

export function describeGap(
  baseline: Series,
  candidate: Series,
  side: TokenSide,
  tolerated: number,
): string | undefined {
  const [before = [], after = []] = lengthsOf(baseline, candidate, side);
  if (before.length === 0 || after.length === 0) return undefined;

  const usual = meanOf(before);
  const isOff = (length: number, gap: number): boolean =>
    !isWithin(length, usual, Math.max(gap, tolerated));
  const odd = isOff(meanOf(after), MAX_WORK_GAP)
    ? meanOf(after)
    : [...before, ...after].find((length) => isOff(length, MAX_TRIAL_GAP));
  if (odd === undefined) return undefined;
  return `The ${side} lengths differ: ${formatNumber(usual)} and ${formatNumber(odd)} tokens a request.`;
}
