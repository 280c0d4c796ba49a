/** The units of evidence in a pair of series. */
import { infoOf, valueAt } from '../schema/metrics.ts';
import type { Measurement } from '../schema/run.ts';
import { findOutliers } from '../stats/outliers.ts';
import { MIN_PAIRED_ROUNDS, type Sides } from './evidence.ts';
import type { Series } from './series.ts';

export interface Units {
  baseline: Measurement[];
  candidate: Measurement[];
  isPaired: boolean;
  isHistory: boolean;
}

/** A run's trials share its day and its machine, so among several runs each counts once. */
export function unitsOf(baseline: Series, candidate: Series, isHistory = false): Units {
  const isByRun = isHistory || baseline.entries.length > 1 || candidate.entries.length > 1;
  const unitsIn = ({ entries }: Series): Measurement[] =>
    entries.flatMap(({ cell }): Measurement[] =>
      isByRun || cell.trials.length === 0 ? [cell] : cell.trials,
    );

  const [{ run, cell: first }] = baseline.entries;
  const [{ run: otherRun, cell: second }] = candidate.entries;
  const isPaired =
    !isByRun &&
    run.id === otherRun.id &&
    run.provenance.suite?.order === 'alternate' &&
    first.trials.length >= MIN_PAIRED_ROUNDS &&
    first.trials.length === second.trials.length &&
    first.trials.every(
      (trial, at) =>
        trial.round === second.trials[at]?.round &&
        trial.reused_from === second.trials[at]?.reused_from,
    );
  return { baseline: unitsIn(baseline), candidate: unitsIn(candidate), isPaired, isHistory };
}

/** Absent unless both sides have the metric. */
export function sidesOf(units: Units, metric: string): Sides | undefined {
  const [all = [], candidate = []] = [units.baseline, units.candidate].map((side) =>
    side.flatMap(({ metrics }) => valueAt(metrics, metric) ?? []),
  );
  if (all.length === 0 || candidate.length === 0) return undefined;

  // A bad night would both lower the baseline and widen the interval.
  const outliers = units.isHistory
    ? findOutliers(all.every((value) => value > 0) ? all.map(Math.log) : all)
    : [];
  const baseline = all.filter((_, index) => !outliers.includes(index));
  const isWhole =
    all.length === units.baseline.length && candidate.length === units.candidate.length;
  return { baseline, candidate, isPaired: units.isPaired && isWhole };
}

export function worseningOf(metric: string): 1 | -1 {
  return infoOf(metric).better === 'lower' ? 1 : -1;
}
