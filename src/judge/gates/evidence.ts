/** Decides from the trials' values whether a change exceeds its limit. It works on numbers alone. */

import type { Change } from '../../core/schema/comparison.ts';
import {
  adjustForMany,
  chanceOf,
  type Difference,
  independentDifference,
  marginOf,
  type Noise,
  pairedDifference,
  robustPairedDifference,
} from '../../core/stats/difference.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { type BetweenRuns, differenceBetweenRuns } from './between-runs.ts';
import type { MachineDifference } from './machine.ts';

export interface Sides {
  baseline: number[];
  candidate: number[];
  isPaired: boolean;
  /** Paired rounds that are far from the others get no weight. */
  isRobust?: boolean;
  /** Each value stands for a run of several trials. */
  isByRun?: boolean;
  /** This is present if the noise has to come from the cell's history. */
  betweenRuns?: BetweenRuns;
  /** The baseline's values were chosen from this many nights of a history. */
  earlierNights?: number;
}

export interface Question extends Sides {
  /** 1 if a rise is what the gate guards against, and -1 if a fall is. */
  harm: 1 | -1;
  /** The harmful change that is allowed, as a share. A negative limit requires an improvement. */
  limit: number;
}

export interface Answer extends Change {
  outcome: 'passed' | 'failed' | 'inconclusive';
  /** The probability that noise alone shows this much harm in any of the gates. */
  chance?: number;
  detectable?: number;
  moreTrials?: number;
  /** The limit that two unchanged servers would pass four times in five. */
  resolvable?: number;
  /** The gate would pass, but the mean of all rounds is past the limit. */
  hasBadRounds?: boolean;
  /** The gate would fail or pass, but these readings of the machine may be the reason. */
  confounders?: MachineDifference[];
}

/**
 * One tail of a 95% interval. The chance of a false alarm, over all gates and looks together, stays
 * below it.
 */
export const TAIL = 0.025;
const MISS_CHANCE = 0.2;
const MAX_USEFUL_TRIALS = 1000;

/** With fewer rounds, a paired test loses too many degrees of freedom; see docs/gates.md. */
export const MIN_PAIRED_ROUNDS = 8;

interface Scaled extends Difference {
  toChange(difference: number): number;
  fromChange(change: number): number;
  baseline: number;
}

/** Noise is proportional to a figure's size, so logarithms are compared, unless a figure is 0. */
function scale({ baseline, candidate, isPaired, isRobust, betweenRuns }: Sides): Scaled {
  const differ = (toScale: (value: number) => number): Difference => {
    if (betweenRuns) return differenceBetweenRuns(baseline, candidate, betweenRuns, toScale);
    const [before, after] = [baseline.map(toScale), candidate.map(toScale)];
    if (!isPaired) return independentDifference(before, after);
    return (isRobust ? robustPairedDifference : pairedDifference)(before, after);
  };
  const { groups = [], history = [], trials = {} } = { ...betweenRuns };
  const values = [baseline, candidate, groups, history, Object.values<number[][]>(trials)].flat(3);
  if (values.every((value) => value > 0)) {
    const fromChange = (change: number): number => Math.log1p(Math.max(-1, change));
    return {
      ...differ(Math.log),
      toChange: Math.expm1,
      fromChange,
      baseline: Math.exp(meanOf(baseline.map(Math.log))),
    };
  }
  const unit = meanOf(baseline);

  return {
    ...differ((value) => value / unit),
    toChange: Number,
    fromChange: Number,
    baseline: unit,
  };
}

/** More trials do not lower the noise between runs, so such sides count as judged once, whatever other gates need. */
function looksAt({ betweenRuns }: Sides, looks: number): number {
  return betweenRuns ? 1 : looks;
}

/**
 * `looks` is how many times the gates may be judged as trials are added. The false-alarm rate is
 * divided among them.
 */
export function changeOf(sides: Sides, looks: number): Change {
  const { estimate, noise, toChange, baseline } = scale(sides);
  const margin = noise && marginOf(noise, TAIL / looksAt(sides, looks));
  const tidy = (value: number): number => Number(value.toPrecision(9));
  return {
    baseline: tidy(baseline),
    candidate: tidy(baseline * (1 + toChange(estimate))),
    change: tidy(toChange(estimate)),
    interval:
      margin === undefined
        ? undefined
        : [tidy(toChange(estimate - margin)), tidy(toChange(estimate + margin))],
  };
}

export function answerAll(questions: Question[], looks: number): Answer[] {
  const cases = questions.map((question) => {
    const scaled = scale(question);
    const { harm, limit } = question;
    const found = harm * scaled.estimate;
    const allowed = harm * scaled.fromChange(harm * limit);
    const chance = scaled.noise
      ? looksAt(question, looks) * chanceOf(found - Math.min(0, allowed), scaled.noise)
      : 1;
    return { question, scaled, found, allowed, chance };
  });
  const chances = adjustForMany(cases.map(({ chance }) => chance));

  return cases.map(({ question, scaled: { noise, toChange }, found, allowed }, index): Answer => {
    const change = changeOf(question, looks);
    if (!noise) return { ...change, outcome: 'inconclusive' };

    const chance = chances[index] as number;
    const tail = TAIL / looksAt(question, looks);
    const tails = { pass: tail, fail: tail / questions.length };
    // A history may not have seen a busy machine yet, so its noise does not allow for one.
    const unlessConfounded = (outcome: 'passed' | 'failed'): Answer => {
      const isRise = (question.harm === 1) === (outcome === 'failed');
      const confounders = question.betweenRuns?.machine?.[isRise ? 'raising' : 'lowering'];
      return confounders?.length
        ? { ...change, outcome: 'inconclusive', chance, confounders }
        : { ...change, outcome, chance };
    };
    if (found > allowed && chance <= TAIL && !question.betweenRuns?.hasPrecedent)
      return unlessConfounded('failed');
    // The robust estimate must not pass a server that is much worse in a few of its rounds.
    const hasBadRounds =
      found <= allowed &&
      question.harm * scale({ ...question, isRobust: false }).estimate > allowed;
    if (passes(found, allowed, marginOf(noise, tails.pass)))
      return hasBadRounds
        ? { ...change, outcome: 'inconclusive', chance, hasBadRounds }
        : unlessConfounded('passed');

    const least =
      Math.max(allowed, Math.min(0, allowed) + marginOf(noise, tails.fail)) +
      marginOf(noise, MISS_CHANCE);
    const settles = (later: Noise): boolean =>
      found > allowed
        ? found - Math.min(0, allowed) > marginOf(later, tails.fail)
        : passes(found, allowed, marginOf(later, tails.pass));
    return {
      ...change,
      outcome: 'inconclusive',
      chance,
      detectable: Math.abs(toChange(question.harm * least)),
      moreTrials: question.betweenRuns ? undefined : countMoreTrials(question, noise, settles),
      resolvable: Math.abs(
        toChange(question.harm * (marginOf(noise, tails.pass) + marginOf(noise, MISS_CHANCE))),
      ),
    };
  });
}

function passes(found: number, allowed: number, margin: number): boolean {
  return found <= allowed && found + margin <= Math.max(0, allowed);
}

/**
 * Counts the further trials a side that would settle the gate, if the estimate and the noise stayed
 * as they are.
 */
function countMoreTrials(
  { baseline, candidate, isPaired }: Sides,
  noise: Noise,
  settles: (later: Noise) => boolean,
): number | undefined {
  const spreadWith = (more: number): number =>
    Math.sqrt(1 / (baseline.length + more) + 1 / (candidate.length + more));
  const degreesPerTrial = isPaired
    ? 1
    : Math.max(1, noise.degrees / (Math.max(baseline.length, candidate.length) - 1));
  for (let more = 1; more <= MAX_USEFUL_TRIALS; more += Math.ceil(more / 20)) {
    const standardError = (noise.standardError * spreadWith(more)) / spreadWith(0);
    if (settles({ standardError, degrees: noise.degrees + more * degreesPerTrial })) return more;
  }
  return undefined;
}
