/**
 * Collects the values of one metric that a pair of series is compared on: one for each trial, or
 * for each run.
 */

import { sumBy } from 'es-toolkit';
import type { Comparison } from '../../core/schema/comparison.ts';
import { valueAt, worseningOf } from '../../core/schema/metrics.ts';
import type { Cell, Finding } from '../../core/schema/run.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { baselineNights, DEFAULT_MIN_STEP } from '../history/nights.ts';
import { MIN_PAIRED_ROUNDS, type Sides } from './evidence.ts';
import { roundsLeftOut } from './machine.ts';
import {
  doubtAbout,
  isEvidence,
  isOfEvenRound,
  type Reading,
  readingsOf,
  reliableValues,
} from './readings.ts';
import type { RelativeGate } from './relative.ts';
import type { Pair, Series } from './series.ts';

export interface Evidence extends Sides {
  /** The finding that keeps a gate from passing on these values. */
  doubt?: { finding: Finding; side: 'baseline' | 'candidate' };
}

/** With fewer runs, too little is known about the noise between runs, so their trials are pooled. */
const MIN_RUNS_AS_UNITS = 4;

export type Compared = Pair & { baseline: Series; candidate: Series };

/**
 * A run's trials share a day and a machine, so they are not independent. With enough runs, each run
 * counts once.
 */
function isByRun({ baseline, candidate, nights }: Compared): boolean {
  return (
    nights !== undefined ||
    Math.max(baseline.entries.length, candidate.entries.length) >= MIN_RUNS_AS_UNITS
  );
}

export function countUnits(pair: Compared): Comparison['trials'] {
  const count = ({ entries }: Series): number =>
    isByRun(pair) ? entries.length : sumBy(entries, ({ cell }) => Math.max(1, cell.trials.length));
  return {
    baseline: Math.min(count(pair.baseline), pair.nights ?? Number.POSITIVE_INFINITY),
    candidate: count(pair.candidate),
  };
}

/** Whether both sides took turns in one run, for enough rounds to be compared round by round. */
export function isAlternated(pair: Compared): boolean {
  const { baseline, candidate } = pair;
  const [{ run, cell: first }] = baseline.entries;
  const [{ run: otherRun, cell: second }] = candidate.entries;
  return (
    baseline.entries.length + candidate.entries.length === 2 &&
    !isByRun(pair) &&
    run.id === otherRun.id &&
    run.provenance.suite?.order === 'alternate' &&
    first.trials.length >= MIN_PAIRED_ROUNDS &&
    first.trials.length === second.trials.length &&
    first.trials.every(
      (trial, at) =>
        trial.round === second.trials[at]?.round &&
        trial.reused_from === second.trials[at]?.reused_from,
    )
  );
}

/**
 * Gives one reading for a whole run: the cell's own figure, or the mean of the reliable trials if
 * some are in doubt.
 */
function readingOfRun(cell: Cell, metric: string): Reading {
  const readings = readingsOf(cell, metric);
  const doubt = doubtAbout(readings);
  const isWhole = doubt !== undefined || readings.every(isEvidence);
  const sound = reliableValues(readings);
  return {
    doubt,
    value: isWhole || sound.length === 0 ? valueAt(cell.metrics, metric) : meanOf(sound),
  };
}

/** There is no evidence if a trial lacks the metric, since that trial may have been the worst. */
export function evidenceOf(
  pair: Compared,
  metric: string,
  gate?: RelativeGate,
): Evidence | undefined {
  const readingsIn = ({ entries }: Series): Reading[] =>
    entries.flatMap(({ cell }) =>
      isByRun(pair) ? readingOfRun(cell, metric) : readingsOf(cell, metric, roundsLeftOut(pair)),
    );
  const candidate = readingsIn(pair.candidate);
  // Nights from before the metric was measured are skipped, so that the later ones can still be
  // used.
  const baseline = readingsIn(pair.baseline).filter(
    ({ value }) => !pair.nights || value !== undefined,
  );
  if (baseline.length === 0 || [...baseline, ...candidate].some(({ value }) => value === undefined))
    return undefined;

  // The baseline is not under test, so any of its values that are free of doubt can be used.
  const baselineDoubt = baseline.every(({ doubt }) => doubt) ? doubtAbout(baseline) : undefined;
  const candidateDoubt = doubtAbout(candidate);
  const doubt: Evidence['doubt'] = candidateDoubt
    ? { finding: candidateDoubt, side: 'candidate' }
    : baselineDoubt && { finding: baselineDoubt, side: 'baseline' };

  let before = baseline.filter(baselineDoubt ? isOfEvenRound : isEvidence);
  let after = candidate.filter(candidateDoubt ? isOfEvenRound : isEvidence);
  const inBoth = (own: Reading[], other: Reading[]): Reading[] =>
    own.filter(({ round }) => other.some((reading) => reading.round === round));
  const isPaired = isAlternated(pair) && inBoth(before, after).length >= MIN_PAIRED_ROUNDS;
  if (isPaired) [before, after] = [inBoth(before, after), inBoth(after, before)];

  const valuesOf = (readings: Reading[]): number[] => readings.flatMap(({ value }) => value ?? []);
  const sides = { baseline: valuesOf(before), candidate: valuesOf(after), isPaired, doubt };
  if (!pair.nights) return sides;

  const guardsWorsening = gate?.gate === 'max-regression' || gate?.gate === 'threshold';
  const nights = baselineNights(sides.baseline, {
    worsening: worseningOf(metric),
    count: pair.nights,
    limit: guardsWorsening ? gate.limit : DEFAULT_MIN_STEP,
    isPlain: gate?.gate === 'threshold',
  });
  return { ...sides, ...nights };
}
