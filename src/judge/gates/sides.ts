/**
 * Collects the values of one metric that a pair of series is compared on: one for each trial, or
 * for each run.
 */

import { isEqual, partition, sumBy } from 'es-toolkit';
import type { Comparison } from '../../core/schema/comparison.ts';
import { valueAt, worseningOf } from '../../core/schema/metrics.ts';
import type { Cell, Finding } from '../../core/schema/run.ts';
import { meanOf } from '../../core/stats/moments.ts';
import {
  baselineNights,
  beforeChange,
  DEFAULT_MIN_STEP,
  hasPrecedent,
  levelsOf,
} from '../history/nights.ts';
import { type BetweenRuns, FOUNDING_NIGHTS, RUNS_OF_NOISE } from './between-runs.ts';
import { MIN_PAIRED_ROUNDS, type Sides } from './evidence.ts';
import { differencesBetweenRuns, roundsLeftOut } from './machine.ts';
import {
  doubtAbout,
  isEvidence,
  isOfEvenRound,
  type Reading,
  readingsOf,
  reliableValues,
} from './readings.ts';
import type { RelativeGate } from './relative.ts';
import type { Entry, Pair, Series } from './series.ts';

export interface Evidence extends Sides {
  /** The finding that keeps a gate from passing on these values. */
  doubt?: { finding: Finding; side: 'baseline' | 'candidate' };
}

/** Where every run holds both sides, the trials of fewer runs than this are pooled. */
const MIN_RUNS_AS_UNITS = 4;

export type Compared = Pair & { baseline: Series; candidate: Series };

/** Whether the sides were measured in different runs. A reused trial belongs to the run that measured it. */
export function isAcrossRuns({ baseline, candidate }: Pair): boolean {
  const originsOf = (side?: Series): Set<string> =>
    new Set(
      side?.entries.flatMap(({ run, cell }) =>
        cell.trials.length > 0
          ? cell.trials.map((trial) => trial.reused_from ?? run.id)
          : [run.id + cell.imported?.file],
      ),
    );
  return baseline !== undefined && !isEqual(originsOf(baseline), originsOf(candidate));
}

function hasManyRuns({ baseline, candidate, nights }: Compared): boolean {
  return (
    nights !== undefined ||
    Math.max(baseline.entries.length, candidate.entries.length) >= MIN_RUNS_AS_UNITS
  );
}

/** A run's trials share a day and a machine, so against another run they count once. */
function isByRun(pair: Compared): boolean {
  return hasManyRuns(pair) || isAcrossRuns(pair);
}

export function countUnits(pair: Compared): Comparison['trials'] {
  const count = ({ entries }: Series): number =>
    hasManyRuns(pair)
      ? entries.length
      : sumBy(entries, ({ cell }) => Math.max(1, cell.trials.length));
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
    value: isWhole || sound.length === 0 ? valueAt(cell, metric) : meanOf(sound),
  };
}

/** There is no evidence if a trial lacks the metric, since that trial may have been the worst. */
export function evidenceOf(
  pair: Compared,
  metric: string,
  gate?: RelativeGate,
): Evidence | undefined {
  // Most of the usual metrics do not apply to a given cell, so those are dismissed at once.
  const [{ cell: first }] = pair.candidate.entries;
  const parts = [first, ...first.trials.slice(0, 1)];
  if (parts.every((measured) => valueAt(measured, metric) === undefined)) return undefined;

  const countsRuns = isByRun(pair);
  const readingsIn = ({ entries }: Series): Reading[] =>
    entries.flatMap(({ cell }) =>
      countsRuns ? readingOfRun(cell, metric) : readingsOf(cell, metric, roundsLeftOut(pair)),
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
  const sides: Evidence = {
    baseline: valuesOf(before),
    candidate: valuesOf(after),
    isPaired,
    isRobust: gate?.gate !== 'threshold',
    isByRun: countsRuns && pair.candidate.entries.some(({ cell }) => cell.trials.length > 1),
    doubt,
  };
  if (pair.nights) return { ...sides, ...againstNights(pair, pair.nights, sides, metric, gate) };
  return isAcrossRuns(pair) ? { ...sides, betweenRuns: fromHistory(pair, sides, metric) } : sides;
}

function trialsOf({ entries }: Series, metric: string): number[][] {
  return entries.map(({ cell }) => reliableValues(readingsOf(cell, metric)));
}

function machineBetween(
  baseline: Entry[],
  { entries }: Series,
  metric: string,
): BetweenRuns['machine'] {
  const [raising, lowering] = partition(
    differencesBetweenRuns(baseline, entries),
    ({ direction }) => direction === worseningOf(metric),
  );
  return { raising, lowering };
}

function againstNights(
  pair: Compared,
  count: number,
  { baseline: nights, candidate }: Sides,
  metric: string,
  gate?: RelativeGate,
): Pick<Sides, 'baseline' | 'betweenRuns' | 'earlierNights'> {
  const guardsWorsening = gate?.gate === 'max-regression' || gate?.gate === 'threshold';
  const { baseline, others } = baselineNights(nights, {
    worsening: worseningOf(metric),
    count,
    limit: guardsWorsening ? gate.limit : DEFAULT_MIN_STEP,
    isPlain: gate?.gate === 'threshold',
  });
  const history = nights.slice(-RUNS_OF_NOISE);
  const chosen = pair.baseline.entries.filter(({ cell }) =>
    baseline.includes(readingOfRun(cell, metric).value ?? Number.NaN),
  );
  const betweenRuns: BetweenRuns = {
    missing: Math.max(0, FOUNDING_NIGHTS - nights.length),
    groups: [baseline, candidate, ...others],
    history,
    trials: { baseline: [], candidate: trialsOf(pair.candidate, metric) },
    hasPrecedent: hasPrecedent(history, baseline, candidate),
    machine: machineBetween(chosen, pair.candidate, metric),
  };
  return { baseline, betweenRuns, earlierNights: nights.length };
}

/** Gives the value of each run that a gate can rely on. */
export function valuesOfRuns(entries: Entry[], metric: string): number[] {
  return reliableValues(entries.map(({ cell }) => readingOfRun(cell, metric)));
}

/** Gives nothing where the history is too short, and the runs or files that the user named are judged by their own spread. */
function fromHistory(pair: Compared, sides: Sides, metric: string): BetweenRuns | undefined {
  const latest = pair.history?.slice(-RUNS_OF_NOISE) ?? [];
  const history = beforeChange(valuesOfRuns(latest, metric), sides.baseline, sides.candidate);
  const ids = new Set(latest.map(({ run }) => run.id));
  const apart = pair.baseline.entries.filter(({ run }) => !ids.has(run.id));
  const own = [valuesOfRuns(apart, metric), sides.candidate];
  const known = Math.max(1, history.length) + sumBy(own, ({ length }) => Math.max(0, length - 1));

  const entries = [...pair.baseline.entries, ...pair.candidate.entries];
  const standsAlone = entries.length > 2 || entries.every(({ cell }) => cell.imported);
  if (!pair.source && standsAlone && history.length < FOUNDING_NIGHTS) return undefined;
  const isEmpty = history.length === 0 && entries.length === 2;
  return {
    missing: Math.max(0, FOUNDING_NIGHTS - (isEmpty ? 0 : known)),
    groups: [...levelsOf(history), ...own],
    hasPrecedent: hasPrecedent(history, sides.baseline, sides.candidate),
    machine: machineBetween(pair.baseline.entries, pair.candidate, metric),
    history,
    trials: {
      baseline: trialsOf(pair.baseline, metric),
      candidate: trialsOf(pair.candidate, metric),
    },
  };
}
