/**
 * Chooses the earlier runs (nights) that form a history baseline. They are the first nights of the
 * best level that has lasted, so neither a step nor a slow drift becomes the baseline by going on
 * for long enough.
 */

import { takeRightWhile } from 'es-toolkit';
import { chanceOf, pooledDifference } from '../../core/stats/difference.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { findSteps, noiseBetweenNeighbours, PLAIN_CHANGE } from '../../core/stats/steps.ts';
import { FOUNDING_NIGHTS } from '../gates/between-runs.ts';
import { TAIL } from '../gates/evidence.ts';

export const DEFAULT_MIN_STEP = 0.03;

/** The noise among this many first nights is a lower bound on the noise that is assumed later. */
const EARLY_NIGHTS = 12;
const OUTLIER_CHANCE = 0.002;
/** An improvement becomes the baseline once it has held for this many nights. */
const LASTING_NIGHTS = 3;
/** While a level has at most this many nights, every stretch of it is tested for outliers. */
const MAX_NIGHTS_SPLIT = 10;

interface NightRule {
  worsening: 1 | -1;
  /** The most nights that the baseline holds. */
  count: number;
  /** The gate's limit, as a share. */
  limit: number;
  /** The gate is a plain threshold, which a night fails whatever the noise. */
  isPlain: boolean;
}

/** `values` are oldest first. */
export function baselineNights(
  values: number[],
  { worsening, count, limit, isPlain }: NightRule,
): { baseline: number[]; others: number[][] } {
  const unit = values.find((value) => value > 0) ?? 1;
  const isLogarithmic = values.every((value) => value > 0);
  const harmOf = (value: number): number =>
    worsening * (isLogarithmic ? Math.log(value) : value / unit);
  const allowed = worsening * Math.log1p(Math.max(-1, worsening * limit));

  // The first few nights can agree closely by chance. Without a lower bound on the noise, every
  // later night would be rejected as an outlier, and the estimate could never recover.
  const early = values.slice(0, EARLY_NIGHTS).map(harmOf);
  const leastNoise = early.length >= FOUNDING_NIGHTS ? noiseBetweenNeighbours(early) : 0;

  /** The nights that form the baseline so far. */
  let level: number[] = [];
  /** The latest nights that agree with a baseline which is already full. */
  let recent: number[] = [];
  /** The nights of a level that is not the baseline. They still add to the estimate of noise. */
  let displaced: number[] = [];
  /** The latest consecutive nights that are each significantly better than the baseline. */
  let gains: number[] = [];

  /**
   * Gives how much worse the second group is than the first, and the chance that noise explains the
   * gap.
   */
  const gapBetween = (first: number[], second: number[], others: number[][]): Gap => {
    const [before, after, ...rest] = [first, second, ...others].map((group) => group.map(harmOf));
    const { estimate, noise } = pooledDifference(before ?? [], after ?? [], rest);
    const size = Math.abs(estimate);
    const standardError = leastNoise * Math.sqrt(1 / first.length + 1 / second.length);
    const leastChance = chanceOf(size, { standardError, degrees: EARLY_NIGHTS });
    return {
      harm: estimate,
      leastChance,
      chance: Math.max(leastChance, noise ? chanceOf(size, noise) : 1),
    };
  };

  const moveTo = (better: number[]): void => {
    [displaced, level, recent, gains] = [level, better.slice(0, count), [], []];
  };

  /**
   * Removes a step or an outlier that entered the level while there were too few nights to know the
   * noise.
   */
  const splitLevel = (): void => {
    const splits = stretchesOf(level.length).map(([from, to]) => {
      const [inside, outside] = [level.slice(from, to), level.toSpliced(from, to - from)];
      return {
        inside,
        outside,
        isLatest: to === level.length,
        ...gapBetween(outside, inside, [displaced]),
      };
    });
    // The most significant of many stretches is chosen, so the chance is corrected for their
    // number.
    const [split] = splits
      .filter(
        ({ harm, chance }) =>
          chance * splits.length < OUTLIER_CHANCE &&
          Math.abs(harm) > Math.min(allowed, DEFAULT_MIN_STEP),
      )
      .sort((a, b) => a.chance - b.chance);
    if (!split) return;
    const { inside, outside, isLatest, harm } = split;
    const isLastingGain = harm < 0 && isLatest && inside.length >= LASTING_NIGHTS;
    if (harm < 0 && isLatest && !isLastingGain) return;
    const dropped = isLastingGain ? outside : inside;
    level = isLastingGain ? inside : outside;
    if (dropped.length > displaced.length) displaced = dropped;
  };

  for (const value of values) {
    if (level.length === 0) {
      level.push(value);
      continue;
    }
    const { harm, chance, leastChance } = gapBetween(level, [value], [recent, displaced]);
    const isPlainChange =
      level.length < FOUNDING_NIGHTS &&
      Math.abs(harm) > PLAIN_CHANGE &&
      leastChance < OUTLIER_CHANCE;
    const isOutlier =
      isPlainChange ||
      (chance < OUTLIER_CHANCE && Math.abs(harm) > Math.min(allowed, DEFAULT_MIN_STEP));
    const hasFailed = harm > allowed && (isPlain || chance <= TAIL);

    gains = isOutlier && harm < 0 ? [...gains, value] : [];
    if (gains.length >= LASTING_NIGHTS) moveTo(gains);
    if (isOutlier || hasFailed) continue;

    if (level.length < count) {
      level.push(value);
      if (level.length <= MAX_NIGHTS_SPLIT) splitLevel();
    } else {
      recent = [...recent, value].slice(-count);
      const drift = gapBetween(level, recent, [displaced]);
      if (
        recent.length >= Math.min(count, LASTING_NIGHTS) &&
        drift.harm < 0 &&
        drift.chance < OUTLIER_CHANCE
      )
        moveTo(recent);
    }
  }
  return { baseline: level, others: [recent, displaced] };
}

/** Splits a history at its lasting steps, which are changes and not noise. A single odd run stays in. */
export function levelsOf(history: number[]): number[][] {
  const steps = history.every((value) => value > 0)
    ? findSteps(history.map(Math.log), Math.log1p(DEFAULT_MIN_STEP))
    : [];
  const starts = [0, ...steps.map(({ at }) => at).filter((at) => at >= LASTING_NIGHTS)];
  return starts.map((start, index) => history.slice(start, starts[index + 1]));
}

/**
 * Leaves out the last runs if they plainly have the candidate's change already. They are too few to be
 * a step, so they would count as noise, and a regression would hide itself by being measured twice.
 */
export function beforeChange(history: number[], baseline: number[], candidate: number[]): number[] {
  const [level, tonight] = [meanOf(baseline), meanOf(candidate)];
  const changed = takeRightWhile(history, (run) => Math.abs(run - tonight) < Math.abs(run - level));
  const earlier = history.slice(0, history.length - changed.length);
  const isBrief = changed.length > 0 && changed.length < LASTING_NIGHTS;
  if (!isBrief || earlier.length < FOUNDING_NIGHTS) return history;
  const [latest = [], ...others] = levelsOf(earlier).reverse();
  const { estimate, noise } = pooledDifference(latest, changed, others);
  return noise && chanceOf(Math.abs(estimate), noise) < OUTLIER_CHANCE ? earlier : history;
}

/** Two departures from the baseline are alike if their sizes are within this ratio. */
const LIKE_RATIO = 1.5;

/**
 * Whether an earlier night was about as far from the baseline as tonight, and the level came back.
 * The machine may then have done it again, until the change has lasted. `nights` are oldest first.
 */
export function hasPrecedent(nights: number[], baseline: number[], candidate: number[]): boolean {
  if (candidate.length >= LASTING_NIGHTS) return false;
  const tonight = meanOf(candidate);
  const level = meanOf(baseline);
  const shares = nights.map((night) => (night - level) / (tonight - level));
  const stretches: number[][] = [[]];
  for (const share of shares) {
    if (share >= 1 / LIKE_RATIO) stretches.at(-1)?.push(share);
    else stretches.push([]);
  }
  const ongoing = stretches.pop() ?? [];
  return (
    ongoing.length + 1 < LASTING_NIGHTS &&
    stretches.some(
      (stretch) => stretch.length < LASTING_NIGHTS && stretch.some((share) => share <= LIKE_RATIO),
    )
  );
}

interface Gap {
  harm: number;
  chance: number;
  /** The same chance, computed from the noise of the early nights alone. */
  leastChance: number;
}

/** Gives the bounds of every contiguous stretch of a list that leaves out its first item. */
function stretchesOf(length: number): [from: number, to: number][] {
  const stretches: [number, number][] = [];
  for (let from = 1; from < length; from++)
    for (let to = from + 1; to <= length; to++) stretches.push([from, to]);
  return stretches;
}
