/** Estimates a difference between results of different runs, whose trials cannot show the noise between runs. */

import { meanBy } from 'es-toolkit';
import type { Difference } from '../../core/stats/difference.ts';
import { meanOf, pooledVarianceOf, varianceOf } from '../../core/stats/moments.ts';
import { noiseBetweenNeighbours } from '../../core/stats/steps.ts';
import type { MachineDifference } from './machine.ts';

/** What is known of the noise between runs. Each run has one value. */
export interface BetweenRuns {
  /** The history needs this many more runs before it shows the noise. */
  missing: number;
  /** The runs of each group should agree, so their spread is noise. */
  groups: number[][];
  /** The cell's latest runs, oldest first, of which none was set aside. */
  history: number[];
  /** The trials of each run of a side. */
  trials: { baseline: number[][]; candidate: number[][] };
  /** An earlier night was about as far off as the candidate, and the level then came back. */
  hasPrecedent?: boolean;
  /** The machine's readings that differed between the sides, by the way that they would move the metric. */
  machine?: { raising: MachineDifference[]; lowering: MachineDifference[] };
}

/** Machines change, so only this many of a cell's latest runs show its noise. */
export const RUNS_OF_NOISE = 30;

/** A history shows the noise between runs once it has this many. */
export const FOUNDING_NIGHTS = 5;

export function differenceBetweenRuns(
  baseline: number[],
  candidate: number[],
  { missing, groups, history, trials }: BetweenRuns,
  toScale: (value: number) => number,
): Difference {
  const estimate = meanOf(candidate.map(toScale)) - meanOf(baseline.map(toScale));
  if (missing > 0) return { estimate };

  // Groups that were chosen because they agree understate the noise, but neighbouring runs do not.
  const pooled = pooledVarianceOf(groups.map((group) => group.map(toScale)));
  const ofRun = Math.max(pooled.variance, noiseBetweenNeighbours(history.map(toScale)) ** 2);

  // A run is at least as uncertain as its own trials say, so a spike in one of them fails no gate.
  const ofTrials = (values: number[]): number =>
    values.length > 1 ? varianceOf(values.map(toScale)) / values.length : 0;
  const ofSide = (values: number[], runs: number[][]): number =>
    Math.max(ofRun, runs.length > 0 ? meanBy(runs, ofTrials) : 0) / values.length;
  return {
    estimate,
    noise: {
      standardError: Math.sqrt(
        ofSide(baseline, trials.baseline) + ofSide(candidate, trials.candidate),
      ),
      degrees: Math.max(pooled.degrees, FOUNDING_NIGHTS - 1),
    },
  };
}
