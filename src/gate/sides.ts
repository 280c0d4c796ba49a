/** The units of evidence in a pair of series. */
import { infoOf, valueAt } from '../schema/metrics.ts';
import type { Measurement } from '../schema/run.ts';
import { MIN_PAIRED_ROUNDS, type Sides } from './evidence.ts';
import { goodNights } from './nights.ts';
import type { Series } from './series.ts';

export interface Units {
  baseline: Measurement[];
  candidate: Measurement[];
  isPaired: boolean;
  nights?: number;
}

/** With fewer, too little is known of the noise between runs, and their trials are pooled. */
const MIN_RUNS_AS_UNITS = 4;

/** A run's trials share its day and its machine, so among many runs each counts once. */
export function unitsOf(baseline: Series, candidate: Series, nights?: number): Units {
  const isByRun =
    nights !== undefined ||
    Math.max(baseline.entries.length, candidate.entries.length) >= MIN_RUNS_AS_UNITS;
  const unitsIn = ({ entries }: Series): Measurement[] =>
    entries.flatMap(({ cell }): Measurement[] =>
      isByRun || cell.trials.length === 0 ? [cell] : cell.trials,
    );

  const [{ run, cell: first }] = baseline.entries;
  const [{ run: otherRun, cell: second }] = candidate.entries;
  const isPaired =
    baseline.entries.length + candidate.entries.length === 2 &&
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
  return { baseline: unitsIn(baseline), candidate: unitsIn(candidate), isPaired, nights };
}

/** Absent unless both sides have the metric. */
export function sidesOf(units: Units, metric: string): Sides | undefined {
  const [all = [], candidate = []] = [units.baseline, units.candidate].map((side) =>
    side.flatMap(({ metrics }) => valueAt(metrics, metric) ?? []),
  );
  if (all.length === 0 || candidate.length === 0) return undefined;

  const baseline = units.nights ? goodNights(all, worseningOf(metric), units.nights) : all;
  const isWhole =
    all.length === units.baseline.length && candidate.length === units.candidate.length;
  return { baseline, candidate, isPaired: units.isPaired && isWhole };
}

export function worseningOf(metric: string): 1 | -1 {
  return infoOf(metric).better === 'lower' ? 1 : -1;
}
