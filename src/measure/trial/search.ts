/**
 * Searches for the highest load that meets a cell's limits. The search counts as one trial, whose
 * figures are those of the load that it found.
 */

import { now, sleep } from '../../core/base/clock.ts';
import { loadAt, loadTimeOf } from '../../core/options/resolve.ts';
import { type Controls, remarkerOf } from '../../core/schema/events.ts';
import { meanReadings } from '../../core/schema/machine.ts';
import { isTimedBy, type Trial } from '../../core/schema/run.ts';
import type { Search, SearchPoint } from '../../core/schema/search.ts';
import {
  type CellSettings,
  type LoadSettings,
  loadOf,
  type SearchSettings,
} from '../../core/schema/settings.ts';
import { WRONG_ANSWERS } from '../../core/schema/verification.ts';
import { MAX_SEARCH_LOADS, nextLoad, resultOf, type SearchRange } from '../../core/stats/search.ts';
import { readRecords } from '../../core/store/read.ts';
import { judge } from '../audit/assessment.ts';
import { cutPointOf, findingsOf, pointOf } from '../audit/search.ts';
import { queueGrowthIn } from '../metrics/queue.ts';
import { onProcessClock } from './clock.ts';
import { measureTrial, type TrialPlan } from './trial.ts';

const FIRST_CONCURRENCY = 16;

/**
 * A search by rate that is given no rate first measures the server's throughput with this closed loop.
 * The highest rate is somewhat below that throughput.
 */
const THROUGHPUT_LOAD: LoadSettings = {
  concurrency: 64,
  requests: 256,
  warmup: 0,
  stagger_ms: 0,
};
const THROUGHPUT_MS = 30_000;
const FIRST_RATE_SHARE = 0.85;

export function measureCell(
  plan: TrialPlan,
  controls: Controls,
  measureLoad = measureTrial,
): Promise<Trial> {
  const { search } = plan.settings;
  return search ? searchInTime(plan, search, controls, measureLoad) : measureLoad(plan, controls);
}

/** At the time limit, the requests in flight are cut off as they are by an interrupt. */
async function searchInTime(
  plan: TrialPlan,
  search: SearchSettings,
  controls: Controls,
  measureLoad: typeof measureTrial,
): Promise<Trial> {
  const startedAt = now();
  const timer = new AbortController();
  const leftMs = (search.time_ms ?? Number.POSITIVE_INFINITY) - (plan.searchedMs ?? 0);
  if (leftMs <= 0) timer.abort();
  else if (search.time_ms) void sleep(leftMs, timer.signal).then(() => timer.abort());
  const signal = AbortSignal.any([controls.signal, timer.signal]);

  try {
    const tried = await tryLoads(plan, search, { ...controls, signal }, measureLoad);
    const { range, points, trials, isCutShort, unfinished } = tried;
    const cause = controls.signal.aborted ? 'interrupted' : 'out-of-time';
    const result = resultOf(range, points, isCutShort ? cause : undefined);
    const found: Search = {
      by: search.by,
      ...result,
      // A search that ends while it measures the throughput has not chosen a rate yet.
      ...(points.length === 0 && !unfinished && { unsettled_at: undefined }),
      elapsed_s: Math.ceil(now() - startedAt) / 1000,
      trials: trials.length,
      points: unfinished ? [...points, cutPointOf(unfinished, cause)] : points,
    };
    return asOneTrial(found, trials, plan.settings);
  } finally {
    timer.abort();
  }
}

interface Tried {
  range: SearchRange;
  points: SearchPoint[];
  /** There is at least one, even if no time was left. */
  trials: Trial[];
  isCutShort: boolean;
  /** The search was cut short during this load. */
  unfinished?: Pick<SearchPoint, 'value' | 'records'>;
}

async function tryLoads(
  plan: TrialPlan,
  search: SearchSettings,
  controls: Controls,
  measureLoad: typeof measureTrial,
): Promise<Tried> {
  const { by, floor, ceiling, from = floor } = search;
  const trials: Trial[] = [];
  const measure = async (load: LoadSettings): Promise<Trial> => {
    const number = trials.length + 1;
    const trialPlan = {
      ...plan,
      target: trials[0]?.clock === 'process' ? onProcessClock(plan.target) : plan.target,
      cell: { ...plan.cell, load: loadOf(load) },
      settings: { ...plan.settings, load },
      salt: plan.salt && `${plan.salt}-${number}`,
      recordsFile: plan.recordsFile.replace(/\.jsonl$/, `-${number}.jsonl`),
    };
    const trial = await measureLoad(trialPlan, controls);
    trials.push(trial);
    return trial;
  };

  const timeMs = loadTimeOf(plan.settings, plan.rounds);
  const duration_ms = Math.min(THROUGHPUT_MS, timeMs ?? THROUGHPUT_MS);
  const closedLoop =
    by === 'rate' && from === undefined
      ? await measure({ ...THROUGHPUT_LOAD, duration_ms })
      : undefined;
  const conversationsPerS = (closedLoop?.metrics.requests_per_s ?? 1) / plan.workload.turns;
  const start = from ?? (closedLoop ? FIRST_RATE_SHARE * conversationsPerS : FIRST_CONCURRENCY);
  const range = { by, start, floor, ceiling };

  const points: SearchPoint[] = [];
  const end = (isCutShort: boolean): Tried => ({ range, points, trials, isCutShort });
  while (points.length < MAX_SEARCH_LOADS) {
    const value = nextLoad(range, points);
    if (value === undefined) break;
    if (controls.signal.aborted && trials.length > 0) return end(true);
    // With the same arrivals, a repeat would only confirm that one draw was lucky or unlucky.
    const load = { ...loadAt(plan.settings, plan.workload, value, timeMs), redraw: points.length };
    const trial = await measure(load);
    if (controls.signal.aborted)
      return { ...end(true), unfinished: { value, records: trial.records } };
    if (trials[0]?.clock === 'kernel' && isTimedBy(trial, 'process')) {
      remarkerOf(controls)(
        "The kernel's clock is no longer available, so the search starts again on the process's.",
      );
      return tryLoads(againOnProcessClock(plan), search, controls, measureLoad);
    }
    const growth = by === 'rate' ? await queueGrowthIn(readRecords(plan.folder, trial.records)) : 0;
    const point = pointOf(value, trial, search, growth);
    points.push(point);
    controls.emit({ kind: 'search-point', cell: { ...plan.cell, load: loadOf(load) }, point });
  }
  return end(false);
}

/** The salt changes too, since the server may have cached the earlier loads' prompts. */
function againOnProcessClock(plan: TrialPlan): TrialPlan {
  return {
    ...plan,
    target: onProcessClock(plan.target),
    salt: plan.salt && `${plan.salt}-again`,
    recordsFile: plan.recordsFile.replace(/\.jsonl$/, '-again.jsonl'),
  };
}

function asOneTrial(search: Search, trials: Trial[], settings: CellSettings): Trial {
  const { by, low, high, ending, points } = search;
  const shown =
    points.findLast(({ value, passed }) => value === low && passed) ??
    points.findLast(({ value, passed, doubts }) => value === high && !passed && !doubts) ??
    points.findLast(({ doubts }) => !doubts?.includes('out-of-time'));
  const last = trials.at(-1) as Trial;
  // After an interrupt or a crash, it is the last load that shows what happened.
  const trial =
    ending === 'interrupted'
      ? last
      : (trials.find(({ records }) => records === shown?.records) ?? last);
  // The time limit cut this load off, so its findings would blame the server or the user for that.
  const own = ending === 'out-of-time' && !shown ? [] : trial.findings;
  // A wrong or doubtful answer at any load counts. A load that gave no verdict, as an overloaded one may, does not.
  const withOutcome = (wanted: string) =>
    trials.find(({ verification }) => verification?.outcome === wanted);
  const wrong = withOutcome('failed') ?? withOutcome('inconclusive');
  const elsewhere =
    wrong === trial ? [] : (wrong?.findings ?? []).filter(({ code }) => code === WRONG_ANSWERS);
  return {
    ...trial,
    ...judge([
      ...elsewhere,
      ...findingsOf(search, settings),
      ...own.filter(({ code }) => code !== elsewhere[0]?.code),
    ]),
    verification: (wrong ?? trial).verification,
    metrics: {
      ...trial.metrics,
      [by === 'rate' ? 'highest_rate_per_s' : 'highest_concurrency']: low,
    },
    machine: meanReadings(trials.map(({ machine }) => machine)),
    search,
  };
}
