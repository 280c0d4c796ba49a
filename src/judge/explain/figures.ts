/** Finds where a request's time went, which phase moved, and which other figures moved with it. */

import { maxBy } from 'es-toolkit';
import type { Companion, Explanation, PhaseTime, Unknown } from '../../core/schema/explanation.ts';
import type { CellMeasurement } from '../../core/schema/run.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { type Entry, perRequest } from '../gates/series.ts';
import { shiftsOf } from './shifts.ts';
import { lacking } from './unknown.ts';

type Read = (measured: CellMeasurement) => number | undefined;
type Part = Pick<PhaseTime, 'phase' | 'source'> & { read: Read };

/** With this many runs on a side, each run counts once, so that the noise between runs is known. */
const MIN_RUNS_AS_UNITS = 3;
const LEAST_MS = 0.1;

const ttft: Read = ({ metrics }) => metrics.ttft_ms?.mean;
const queue: Read = ({ metrics }) => metrics.server_queue_ms;
const prefill: Read = ({ metrics }) => metrics.server_prefill_ms;

function less(whole: Read, ...parts: Read[]): Read {
  return (measured) => {
    const rest = parts.reduce(
      (left, part) => left - Number(part(measured)),
      Number(whole(measured)),
    );
    return Number.isNaN(rest) ? undefined : Math.max(0, rest);
  };
}

/** These are the ways to split TTFT. The first that both sides have the figures for is used. */
const SPLITS: Part[][] = [
  [
    { phase: 'outside', source: 'remainder', read: less(ttft, queue, prefill) },
    { phase: 'queue', source: 'server', read: queue },
    { phase: 'prefill', source: 'server', read: prefill },
  ],
  [
    { phase: 'before-prefill', source: 'remainder', read: less(ttft, prefill) },
    { phase: 'prefill', source: 'server', read: prefill },
  ],
  [{ phase: 'first-token', source: 'client', read: ttft }],
];

const DECODE: Part[] = [
  { phase: 'decode', source: 'client', read: less(({ metrics }) => metrics.e2e_ms?.mean, ttft) },
  { phase: 'decode', source: 'server', read: ({ metrics }) => metrics.server_decode_ms },
];

/** An explanation says that it lacks a figure only if that `isExpected`. */
const COMPANIONS: Record<Companion, { read: Read; least: number; isExpected?: true }> = {
  cache_hits: {
    read: ({ metrics }) => metrics.cache_hit_percent ?? metrics.server_cache_hit_percent,
    least: 1,
    isExpected: true,
  },
  batch_size: {
    read: ({ metrics }) => metrics.server_tokens_per_step,
    least: 0.05,
    isExpected: true,
  },
  running: { read: ({ metrics }) => metrics.server_running_mean, least: 0.2 },
  queued: { read: ({ metrics }) => metrics.server_queue_mean, least: 0.2 },
  kv_use: { read: ({ metrics }) => metrics.kv_use_max_percent, least: 1 },
  preemptions: {
    read: ({ metrics }) => metrics.preemptions_per_request,
    least: 0.001,
    isExpected: true,
  },
  acceptance: { read: ({ metrics }) => metrics.acceptance_length, least: 0.01, isExpected: true },
  input_length: { read: (measured) => perRequest(measured, 'input'), least: 0.5 },
  output_length: {
    read: (measured) => perRequest(measured, 'output'),
    least: 0.5,
    isExpected: true,
  },
  tpot: { read: ({ metrics }) => metrics.tpot_ms?.mean, least: 0.001 },
  client_wait: { read: ({ metrics }) => metrics.wait_ms?.mean, least: 1 },
  failed_requests: {
    read: ({ requests: { failed, sent } }) => (sent > 0 ? (100 * failed) / sent : undefined),
    least: 0.1,
  },
};

/** `before` is empty if there is nothing to compare with. `isPaired` sides took turns in one run. */
export function figuresOf(
  before: Entry[],
  after: Entry[],
  isPaired: boolean,
): Pick<Explanation, 'phase' | 'phases' | 'moved' | 'steady' | 'unknown'> {
  const isByRun = Math.max(before.length, after.length) >= MIN_RUNS_AS_UNITS;
  const valuesOf = (read: Read) => ({
    before: valuesIn(before, read, isByRun),
    after: valuesIn(after, read, isByRun),
  });
  const unknownOf = (what: Unknown['what'], read: Read): Unknown[] => {
    const values = valuesOf(read);
    const has = values.after.length > 0;
    return lacking(what, before.length > 0 ? values.before.length : has, has);
  };
  const isKnown = ({ read }: { read: Read }): boolean => unknownOf('phases', read).length === 0;

  const parts = [
    ...(SPLITS.find((split) => split.every(isKnown)) ?? []),
    ...DECODE.filter(isKnown),
  ];
  const phases = shiftsOf(
    parts.map(({ read }) => ({ ...valuesOf(read), least: LEAST_MS })),
    isPaired,
  ).map((shift, at): PhaseTime => {
    const { phase, source } = parts[at] as Part;
    return { phase, source, ...shift };
  });
  const unknown =
    phases.length > 0 ? unknownOf('server-phases', prefill) : unknownOf('phases', ttft);
  if (before.length === 0) return { phases, moved: [], steady: [], unknown };

  const names = Object.keys(COMPANIONS) as Companion[];
  const known = names.filter((name) => isKnown(COMPANIONS[name]));
  const shifts = shiftsOf(
    known.map((name) => ({ ...valuesOf(COMPANIONS[name].read), least: COMPANIONS[name].least })),
    isPaired,
  ).map((shift, at) => ({ figure: known[at] as Companion, ...shift }));
  for (const name of names.filter((one) => COMPANIONS[one].isExpected))
    unknown.push(...unknownOf(name, COMPANIONS[name].read));

  if ([...phases, ...shifts].every(({ beyond_noise }) => beyond_noise === undefined))
    unknown.push({ what: 'noise' });
  else if (!isByRun && before[0]?.run.id !== after[0]?.run.id) unknown.push({ what: 'run-noise' });

  const growthOf = ({ baseline = 0, candidate }: PhaseTime): number => candidate - baseline;
  // A smaller growth must not be named the cause only because it is steadier.
  const most = maxBy(phases, growthOf);
  const isShown = phases.some(
    (one) => one.phase === most?.phase && one.beyond_noise && growthOf(one) > 0,
  );
  return {
    phase: isShown ? most?.phase : undefined,
    phases,
    moved: shifts.filter(({ beyond_noise }) => beyond_noise),
    steady: shifts.filter(({ beyond_noise }) => beyond_noise === false).map(({ figure }) => figure),
    unknown,
  };
}

/** Gives a value for each run or trial. A run counts only if all its trials have the figure. */
function valuesIn(entries: Entry[], read: Read, isByRun: boolean): number[] {
  return entries.flatMap(({ cell }) => {
    const parts: CellMeasurement[] = cell.trials.length > 0 ? cell.trials : [cell];
    const values = parts.flatMap((part) => read(part) ?? []);
    if (values.length < parts.length) return [];
    return isByRun ? meanOf(values) : values;
  });
}
