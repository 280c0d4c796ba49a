/**
 * Searches for the highest load that meets a cell's limits. The search counts as one trial, whose
 * figures are those of the load that it found.
 */

import { formatNumber } from '../../core/format/numbers.ts';
import { loadAt } from '../../core/options/resolve.ts';
import type { Controls } from '../../core/schema/events.ts';
import { meanReadings } from '../../core/schema/machine.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import type { Finding, SearchPoint, Trial } from '../../core/schema/run.ts';
import { type LoadSettings, loadOf, type SearchSettings } from '../../core/schema/settings.ts';
import {
  bracketOf,
  MAX_LOAD,
  MAX_SEARCH_LOADS,
  nextLoad,
  resultOf,
} from '../../core/stats/search.ts';
import { readRecords } from '../../core/store/read.ts';
import { judge } from '../audit/assessment.ts';
import { queueGrowthIn } from '../metrics/queue.ts';
import { measureTrial, type TrialPlan } from './trial.ts';

const FIRST_CONCURRENCY = 16;

/**
 * A search by rate first measures the server's throughput with this closed loop. The highest rate
 * is somewhat below that throughput.
 */
const THROUGHPUT_LOAD: LoadSettings = {
  concurrency: 64,
  requests: 256,
  duration_ms: 30_000,
  warmup: 0,
  stagger_ms: 0,
};
const FIRST_RATE_SHARE = 0.85;

/** A short trial can end before a queue that never stops growing has broken any limit. */
const MAX_QUEUE_GROWTH = 0.1;

export function measureCell(plan: TrialPlan, controls: Controls): Promise<Trial> {
  const { search } = plan.settings;
  return search ? searchLoads(plan, search, controls) : measureTrial(plan, controls);
}

async function searchLoads(
  plan: TrialPlan,
  search: SearchSettings,
  controls: Controls,
): Promise<Trial> {
  const { by } = search;
  const trials: Trial[] = [];
  const measure = async (load: LoadSettings): Promise<Trial> => {
    const number = trials.length + 1;
    const trialPlan = {
      ...plan,
      cell: { ...plan.cell, load: loadOf(load) },
      settings: { ...plan.settings, load },
      salt: plan.salt && `${plan.salt}-${number}`,
      recordsFile: plan.recordsFile.replace(/\.jsonl$/, `-${number}.jsonl`),
    };
    const trial = await measureTrial(trialPlan, controls);
    trials.push(trial);
    return trial;
  };

  const closedLoop =
    by === 'rate' && search.from === undefined ? await measure(THROUGHPUT_LOAD) : undefined;
  const conversationsPerS = (closedLoop?.metrics.requests_per_s ?? 1) / plan.workload.turns;
  const start =
    search.from ?? (closedLoop ? FIRST_RATE_SHARE * conversationsPerS : FIRST_CONCURRENCY);

  const points: SearchPoint[] = [];
  while (points.length < MAX_SEARCH_LOADS && !controls.signal.aborted) {
    const value = nextLoad({ by, start }, points);
    if (value === undefined) break;
    const load = loadAt(plan.settings, plan.workload, value);
    const trial = await measure(load);
    if (controls.signal.aborted) break;
    const growth = by === 'rate' ? await queueGrowthIn(readRecords(plan.folder, trial.records)) : 0;
    const point = pointOf(value, trial, search, growth);
    points.push(point);
    controls.emit({ kind: 'search-point', cell: { ...plan.cell, load: loadOf(load) }, point });
  }

  const { low, high } = bracketOf(points);
  const shown = points.findLast(({ value }) => value === (low ?? high));
  const trial =
    (!controls.signal.aborted && trials.find(({ records }) => records === shown?.records)) ||
    trials.at(-1) ||
    (await measure(THROUGHPUT_LOAD));
  const result = resultOf(
    { by, start },
    points,
    controls.signal.aborted ? 'interrupted' : undefined,
  );
  return {
    ...trial,
    ...judge([...trial.findings, ...findingsOf(points, trials, search)]),
    metrics: {
      ...trial.metrics,
      [by === 'rate' ? 'highest_rate_per_s' : 'highest_concurrency']: low,
    },
    machine: meanReadings(trials.map(({ machine }) => machine)),
    search: { by, ...result, trials: trials.length, points },
  };
}

export function pointOf(
  value: number,
  trial: Trial,
  { max, min }: SearchSettings,
  growth: number,
): SearchPoint {
  const limits = [
    ...Object.entries(max).map(([metric, limit]) => ({ metric, limit, sign: 1 })),
    ...Object.entries(min).map(([metric, limit]) => ({ metric, limit, sign: -1 })),
  ];
  const misses = limits.flatMap(({ metric, limit, sign }) => {
    const figure = valueAt(trial.metrics, metric);
    if (figure === undefined) return `there is no ${metric}`;
    return sign * figure > sign * limit
      ? `${metric} is ${formatNumber(figure)}, ${sign > 0 ? 'over' : 'under'} ${limit}`
      : [];
  });
  // Percentiles leave out failed, unsent and cut-off requests, so a load with too many of them does
  // not meet the limits.
  const doubts = trial.findings.filter(
    ({ code, severity }) =>
      severity === 'invalid' ||
      (severity === 'suspect' && ['failed-requests', 'rate-missed', 'cut-off'].includes(code)),
  );
  const isGrowing = growth > MAX_QUEUE_GROWTH;
  const reason =
    [...misses, doubts[0]?.code, isGrowing && 'its queue kept growing']
      .filter(Boolean)
      .join('; ') || undefined;
  // A load that failed only because the client did not hold it shows no limit of the server.
  const isOnlyMissed =
    misses.length === 0 && !isGrowing && doubts.length === 1 && doubts[0]?.code === 'rate-missed';

  const shown = ['output_tokens_per_s', ...limits.map(({ metric }) => metric)];
  const figures = shown.flatMap((metric) => {
    const figure = valueAt(trial.metrics, metric);
    return figure === undefined ? [] : [[metric, figure] as const];
  });
  const isClientBound = trial.findings.some(({ code }) => code === 'client-bound');
  return {
    value,
    passed: !reason,
    reason: reason && isClientBound ? `${reason}; client-bound` : reason,
    client_bound: isClientBound || isOnlyMissed || undefined,
    figures: Object.fromEntries(figures),
    records: trial.records,
  };
}

function findingsOf(points: SearchPoint[], trials: Trial[], { by }: SearchSettings): Finding[] {
  const { low, high } = bracketOf(points);
  const edge = points.findLast(({ value, passed }) => value === high && !passed);
  const doubt = (message: string, severity: Finding['severity'] = 'suspect'): Finding[] => [
    { code: 'search-unsettled', severity, message },
  ];
  if (points.length === 0) return [];
  if (low === undefined)
    return doubt(
      `No ${by} met the limits. At ${high}, the lowest tried, ${edge?.reason}.`,
      'invalid',
    );
  if (high === undefined)
    return doubt(
      `Every ${by} up to ${Math.min(low, MAX_LOAD[by])} met the limits, so the highest is beyond that.`,
    );
  if (edge?.client_bound)
    return doubt(
      `At ${high} the client was the bottleneck or did not hold the load, so the server may take more.`,
    );
  const atEdge = trials.find(({ records }) => records === edge?.records);
  if (atEdge?.findings.some(({ code }) => code === 'server-busy'))
    return doubt(`At ${high} the server was still busy with an earlier load, so it may take more.`);
  const { confirmed, unsettled_at } = resultOf({ by, start: low }, points);
  return confirmed
    ? []
    : doubt(`The search ended after ${points.length} loads, before ${unsettled_at} was confirmed.`);
}
