/** Chooses the loads to try, in search of the highest that meets its limits. It sends nothing. */

import { clamp } from 'es-toolkit';
import type { Search, SearchEnding, SearchPoint } from '../schema/search.ts';
import type { SearchSettings } from '../schema/settings.ts';

export const MAX_SEARCH_LOADS = 30;

/** The bracket is narrowed until its ends are within this ratio. */
const RESOLUTION = 1.05;

/**
 * The first step is small for a rate that starts near the server's throughput, and larger for a load
 * that starts at a guess. Each further step is the square of the last.
 */
const FIRST_STEP = { rate: 1.2, rateInRange: 2, concurrency: 4 };
const MAX_STEP = 4;
export const MAX_LOAD = { rate: 10_000, concurrency: 4096 };

/** A rate this far below the first would take very long, and no lower one will help. */
const LOWEST_RATE_SHARE = 1 / 30;

/** A load that was in doubt this many times is not tried again. */
const MAX_DOUBTFUL_TRIES = 3;

export interface SearchRange extends Pick<SearchSettings, 'by' | 'floor' | 'ceiling'> {
  start: number;
}

export function outcomeOf({ passed, doubts }: SearchPoint): 'met' | 'missed' | 'unsettled' {
  return doubts ? 'unsettled' : passed ? 'met' : 'missed';
}

/** Points in doubt are left out, since they show nothing about the server. */
function resultsAt(points: SearchPoint[], load: number | undefined): boolean[] {
  return points
    .filter(({ value, doubts }) => value === load && !doubts)
    .map(({ passed }) => passed);
}

function doubtfulAt(points: SearchPoint[], load: number | undefined): SearchPoint[] {
  return points.filter(({ value, doubts }) => value === load && doubts);
}

/**
 * A load that fails on a repeat has failed for good. One that fails only its first trial, as after a
 * cold start or a pause, must then pass twice.
 */
function hasPassed([first, ...repeats]: boolean[]): boolean {
  return repeats.every(Boolean) && (first || repeats.length > 1);
}

/** A load that has only been in doubt is taken at its figures, so that the search can go on past it. */
function seemsToPass(points: SearchPoint[], load: number): boolean {
  const results = resultsAt(points, load);
  if (results.length > 0) return hasPassed(results);
  return doubtfulAt(points, load).some(({ missed_limits, faults }) => !missed_limits && !faults);
}

/** Finds the lowest load that seems to fail, and below it the highest that seems to pass. */
function bracketOf(points: SearchPoint[]): Pick<Search, 'low' | 'high'> {
  const valuesWhere = (passed: boolean): number[] =>
    points.map(({ value }) => value).filter((value) => seemsToPass(points, value) === passed);
  const high = Math.min(...valuesWhere(false));
  const low = Math.max(...valuesWhere(true).filter((value) => value < high));
  return {
    low: Number.isFinite(low) ? low : undefined,
    high: Number.isFinite(high) ? high : undefined,
  };
}

/** Lists the ends of the bracket that no repeat has confirmed. The failing end comes first, since it may move the other. */
function unconfirmedEnds(points: SearchPoint[]): number[] {
  const { low, high } = bracketOf(points);
  return [
    ...(high === undefined || resultsAt(points, high).includes(false, 1) ? [] : [high]),
    ...(low === undefined || resultsAt(points, low).length > 1 ? [] : [low]),
  ];
}

/** Returns the next load to try, or nothing when the search is over. */
export function nextLoad(range: SearchRange, points: SearchPoint[]): number | undefined {
  return (
    untriedLoad(range, points) ??
    unconfirmedEnds(points).find((end) => doubtfulAt(points, end).length < MAX_DOUBTFUL_TRIES)
  );
}

/** Returns a load that widens or narrows the bracket, or nothing if only repeats are left. */
function untriedLoad(range: SearchRange, points: SearchPoint[]): number | undefined {
  const { by, start, floor, ceiling = MAX_LOAD[by] } = range;
  const round = (value: number): number =>
    by === 'rate' ? Number(value.toPrecision(3)) : Math.max(1, Math.round(value));
  // A load is held to the range after it is rounded, since rounding may take it outside.
  const inRange = (value: number): number => clamp(round(value), floor ?? 0, ceiling);
  const { low, high } = bracketOf(points);
  const firstStep = FIRST_STEP[by === 'rate' && floor ? 'rateInRange' : by];
  const step = Math.min(MAX_STEP, firstStep ** (2 ** (points.length - 1)));

  if (low === undefined) {
    if (high === undefined) return floor ? inRange(start) : round(start);
    const lowest = floor ?? (by === 'rate' ? start * LOWEST_RATE_SHARE : 1);
    return high > lowest ? inRange(high / step) : undefined;
  }
  if (high === undefined) return low < ceiling ? inRange(low * step) : undefined;
  if (high <= low * RESOLUTION) return undefined;

  // A load that passed once and then failed is right at the server's limit.
  const isEdge = points.some(({ value, passed }) => value === high && passed);
  const middle = round(
    isEdge ? Math.max(high / 1.04, Math.sqrt(low * high)) : Math.sqrt(low * high),
  );
  const inside = middle < high || by === 'rate' ? middle : high - 1;
  return inside > low && inside < high ? inside : undefined;
}

export function isSettled(ending: SearchEnding): boolean {
  return ending === 'bracketed' || ending === 'ceiling' || ending === 'floor';
}

/** Says what the points have established. `stop` is what ended the search from outside, if anything did. */
export function resultOf(
  range: SearchRange,
  points: SearchPoint[],
  stop?: 'out-of-time' | 'interrupted',
): Pick<Search, 'low' | 'high' | 'confirmed' | 'ending' | 'unsettled_at'> {
  const { low, high } = bracketOf(points.filter(({ doubts }) => !doubts));
  const ends = unconfirmedEnds(points);
  const open = untriedLoad(range, points) ?? ends[0];
  if (open === undefined) {
    const ending = low === undefined ? 'floor' : high === undefined ? 'ceiling' : 'bracketed';
    return { low, high, confirmed: low !== undefined, ending };
  }

  const unsettled = { low, high, confirmed: false };
  if (stop) return { ...unsettled, ending: stop, unsettled_at: nextLoad(range, points) ?? open };
  const doubtful = ends.flatMap((end) => doubtfulAt(points, end)).at(-1);
  if (!doubtful) return { ...unsettled, ending: 'unconfirmed', unsettled_at: open };
  const ending = doubtful.client_bound ? 'client' : 'server-busy';
  return { ...unsettled, ending, unsettled_at: doubtful.value };
}
