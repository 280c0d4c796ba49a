/** Judges all the prompts that were sent in one way. */

import { sumBy } from 'es-toolkit';
import { formatPercent } from '../../core/format/numbers.ts';
import type { JudgingOptions } from '../../core/options/parity.ts';
import type { Drift, ParityCounts, ParityMode, ParityVerdict } from '../../core/schema/checks.ts';
import { summarise } from '../../core/stats/distribution.ts';
import { isSame } from './swap.ts';
import type { Walk } from './walk.ts';

export type Mode = Pick<ParityMode, 'batch_size' | 'concurrency' | 'streamed' | 'cache'>;

/** Without the reference's logprobs, only their number tells differences from ties, so the limit is lower. */
const MAX_BLIND_SWAPS = 0.1;

/** A single request ends at its first swap, so one or two early ties can be a large share. */
const LEAST_SWAPS_TO_FAIL = 3;

export function isJudged(walk: Walk | undefined): walk is Walk {
  return walk?.first !== undefined && !walk.isUnjudged;
}

export function judgeMode(
  walks: Walk[],
  options: Pick<JudgingOptions, 'maxDrift' | 'maxSwaps'>,
  failures: string[],
  errors: string[],
  isAskedOnce: boolean,
): Omit<ParityMode, keyof Mode> {
  const { maxDrift } = options;
  const isBlind = walks.some((walk) => walk.isBlind);
  const maxSwaps = isBlind ? Math.min(options.maxSwaps, MAX_BLIND_SWAPS) : options.maxSwaps;
  const counts = countVerdicts(walks.filter(isJudged).map((walk) => walk.verdict));
  const drift = driftOf(walks.flatMap((walk) => walk.drifts));
  const checked = sumBy(walks, (walk) => walk.checked);
  const unchecked = sumBy(walks, (walk) => walk.unchecked);
  const swapped = sumBy(walks, (walk) => walk.differences.filter(({ allowed }) => allowed).length);

  if (drift && drift.mean > maxDrift)
    failures.push(`Logprobs drift by over ${maxDrift} on average.`);
  if (swapped > maxSwaps * checked && (!isAskedOnce || swapped >= LEAST_SWAPS_TO_FAIL))
    failures.push(
      `Over ${formatPercent(maxSwaps)} of the positions were swapped, too many for chance.`,
    );
  // A single request leaves all positions after a near tie unchecked, which is no fault of the server's.
  const isThin = isAskedOnce ? counts.FAIL === 0 && unchecked >= 4 * checked : unchecked >= checked;
  if (errors.length === 0 && isThin)
    errors.push('The server gives too little to judge by: most positions could not be checked.');

  return {
    outcome:
      counts.FAIL > 0 || failures.length > 0 ? 'failed' : errors.length > 0 ? 'error' : 'passed',
    counts,
    positions: { checked, swapped, unchecked },
    drift,
    prompts: walks.flatMap(({ recorded: { prompt }, verdict, differences }, index) =>
      verdict === 'EXACT' ? [] : { index, prompt, verdict, differences },
    ),
    problems: [...failures, ...errors],
  };
}

export function countVerdicts(verdicts: ParityVerdict[]): ParityCounts {
  const counts = { EXACT: 0, TOP_K_MATCH: 0, FAIL: 0 };
  for (const verdict of verdicts) counts[verdict]++;
  return counts;
}

function driftOf(differences: number[]): Drift | undefined {
  const summary = summarise(differences);
  const tidy = (value: number): number => Number(value.toPrecision(4));
  return summary && { mean: tidy(summary.mean), p99: tidy(summary.p99), max: tidy(summary.max) };
}

export function noiseBetween(walks: Walk[], others: Walk[]): ParityMode['noise'] {
  const pairs = walks.flatMap(({ first }, index) => {
    const other = others[index]?.first;
    return first && other ? [[first.steps, other.steps] as const] : [];
  });
  const differences: number[] = [];
  const diverged = pairs.filter(([ours, theirs]) =>
    ours.some((step, at) => {
      const other = theirs[at];
      if (other && isSame(step, other)) differences.push(Math.abs(step.logprob - other.logprob));
      return other !== undefined && !isSame(step, other);
    }),
  );
  const drift = driftOf(differences);
  return drift && { ...drift, prompts: pairs.length, diverged: diverged.length };
}
