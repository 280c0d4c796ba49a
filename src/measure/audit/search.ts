/** Judges each load of a search against its limits, and the search as a whole. */

import { formatNumber } from '../../core/format/numbers.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import type { Finding, Trial } from '../../core/schema/run.ts';
import type { Search, SearchEnding, SearchPoint } from '../../core/schema/search.ts';
import type { CellSettings, SearchSettings } from '../../core/schema/settings.ts';
import { MAX_SEARCH_LOADS } from '../../core/stats/search.ts';

/** A short trial can end before a queue that never stops growing has broken any limit. */
const MAX_QUEUE_GROWTH = 0.1;

/** Percentiles leave out failed and cut-off requests, so a load with too many of them fails. */
const FAULTS = ['failed-requests', 'cut-off'];

/** Every point keeps these figures, so that a report can draw latency against load. */
const KEPT = [
  'output_tokens_per_s',
  'inputs_per_s',
  ...['ttft_ms', 'tpot_ms', 'e2e_ms'].flatMap((name) => [`${name}.p50`, `${name}.p99`]),
];

export function pointOf(
  value: number,
  trial: Trial,
  { max, min }: SearchSettings,
  growth: number,
): SearchPoint {
  const { findings, records } = trial;
  const limits = [
    ...Object.entries(max).map(([metric, limit]) => ({ metric, limit, sign: 1 })),
    ...Object.entries(min).map(([metric, limit]) => ({ metric, limit, sign: -1 })),
  ];
  const misses = limits.flatMap(({ metric, limit, sign }) => {
    const figure = valueAt(trial, metric);
    if (figure === undefined) return { metric, words: `there is no ${metric}` };
    if (sign * figure <= sign * limit) return [];
    const side = sign > 0 ? 'over' : 'under';
    return { metric, words: `${metric} is ${formatNumber(figure)}, ${side} ${limit}` };
  });

  const alarms = findings.filter(({ severity }) => severity !== 'note');
  const failures = alarms
    .filter(({ code, severity }) => severity === 'invalid' || FAULTS.includes(code))
    .map(({ code }) => code);
  const isGrowing = growth > MAX_QUEUE_GROWTH;
  const hasMissed = misses.length + failures.length > 0 || isGrowing;

  const has = (wanted: string): boolean => alarms.some(({ code }) => code === wanted);
  // A server that fails requests also keeps the client from holding its load.
  const ofClient = ['client-bound', ...(failures.length > 0 ? [] : ['rate-missed'])].filter(has);
  const doubts = [...ofClient, ...(hasMissed && has('server-busy') ? ['server-busy'] : [])];

  const causes = [
    ...misses.map(({ words }) => words),
    ...failures,
    ...(isGrowing ? ['its queue kept growing'] : []),
    ...doubts,
  ];
  const figures = [...limits.map(({ metric }) => metric), ...KEPT].flatMap((metric) => {
    const figure = valueAt(trial, metric);
    return figure === undefined ? [] : [[metric, figure] as const];
  });
  return {
    value,
    passed: causes.length === 0,
    reason: causes.join('; ') || undefined,
    missed_limits: unlessEmpty(misses.map(({ metric }) => metric)),
    faults: unlessEmpty([...failures, ...(isGrowing ? ['queue-growing'] : [])]),
    doubts: unlessEmpty(doubts),
    client_bound: ofClient.length > 0 || undefined,
    figures: Object.fromEntries(figures),
    records,
  };
}

/** A load that was cut short has no figures, since its slowest requests are the ones that it lacks. */
export function cutPointOf(
  load: Pick<SearchPoint, 'value' | 'records'>,
  cause: 'out-of-time' | 'interrupted',
): SearchPoint {
  return { ...load, passed: false, reason: cause, doubts: [cause], figures: {} };
}

function unlessEmpty(codes: string[]): string[] | undefined {
  return codes.length > 0 ? codes : undefined;
}

/** Every report opens with the search's answer, so these give only the cause and the advice. */
const CAUSES: Record<Exclude<SearchEnding, 'bracketed' | 'interrupted'>, string> = {
  floor: 'Even the lowest load did not hold.',
  ceiling: 'Even the highest load that a search may try held.',
  client:
    'The client limited the search. Give it cores of its own or more threads, or set the ceiling below that load.',
  'server-busy':
    'The server was still busy with an earlier load. Let its requests finish with a longer drain or timeout.',
  'out-of-time':
    'The search ran out of time. Give it a longer search-time, a narrower range, or fewer requests for each load.',
  unconfirmed: `The search's results still disagreed after ${MAX_SEARCH_LOADS} loads. Send more requests for each load.`,
};

/** A search without an answer is invalid, so that it cannot pass or become a baseline. */
export function findingsOf(search: Search, settings: CellSettings): Finding[] {
  const { ending, points, high, unsettled_at = high } = search;
  // An interrupted trial has a finding of its own.
  if (ending === 'bracketed' || ending === 'interrupted') return [];
  if (ending === 'ceiling' && settings.search?.ceiling) return [];

  const open = points.findLast(({ value, passed }) => value === unsettled_at && !passed);
  const detail = ending !== 'out-of-time' && open ? ` At ${open.value}: ${open.reason}.` : '';
  const severity = ending === 'ceiling' ? 'suspect' : 'invalid';
  return [{ code: 'search-unsettled', severity, message: CAUSES[ending] + detail }];
}
