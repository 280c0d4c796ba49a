/**
 * Allows for the error of the process's clock where it is compared with the kernel's. The true figure lies
 * between the measured one and that without the stated error, so a verdict must hold for both.
 */

import { formatChange } from '../../core/format/numbers.ts';
import type { Comparison, GateResult } from '../../core/schema/comparison.ts';
import { type Metrics, STATISTICS, type Statistic } from '../../core/schema/metrics.ts';
import type { Cell } from '../../core/schema/run.ts';
import { isRelativeGate } from './relative.ts';
import type { Entry, Pair, Series } from './series.ts';

/** A late read adds to a time from the request's start. Between two reads it cancels, except in the longest gaps. */
const INFLATED = [
  ['ttft_ms', STATISTICS],
  ['first_answer_ms', STATISTICS],
  ['e2e_ms', STATISTICS],
  ['e2e_from_due_ms', STATISTICS],
  ['itl_ms', ['p90', 'p95', 'p99', 'max']],
] as const;

/** An error can be stated as larger than its figure, but a change from 0 would have no size. */
const LEAST_SHARE = 0.01;

function withoutDelay(measured: Metrics): Metrics {
  const { client_delay_ms: delay = {}, cold_ttft_ms, warm_ttft_ms, ttft_speedup } = measured;
  // Requests that were read late also move the lower percentiles, so the mean is the least error.
  const less = (value: number, statistic: Statistic = 'mean'): number =>
    Math.max(LEAST_SHARE * value, value - Math.max(delay.mean ?? 0, delay[statistic] ?? 0));

  const metrics = { ...measured };
  for (const [name, statistics] of INFLATED) {
    for (const statistic of statistics) {
      const value = measured[name]?.[statistic];
      if (value) metrics[name] = { ...metrics[name], [statistic]: less(value, statistic) };
    }
  }
  if (!cold_ttft_ms || !warm_ttft_ms) return metrics;
  const [cold, warm] = [less(cold_ttft_ms), less(warm_ttft_ms)];
  return {
    ...metrics,
    cold_ttft_ms: cold,
    warm_ttft_ms: warm,
    ttft_speedup: ttft_speedup && (ttft_speedup * (cold / cold_ttft_ms)) / (warm / warm_ttft_ms),
  };
}

export function withoutStatedError(cell: Cell): Cell {
  if (cell.clock !== 'process') return cell;
  const trials = cell.trials.map((trial) => ({ ...trial, metrics: withoutDelay(trial.metrics) }));
  return { ...cell, metrics: withoutDelay(cell.metrics), trials };
}

export function haveBothClocks(entries: Entry[]): boolean {
  return new Set(entries.flatMap(({ cell }) => cell.clock ?? [])).size > 1;
}

export function isAcrossClocks({ baseline, candidate }: Pair): boolean {
  return Boolean(
    baseline && candidate && haveBothClocks([...baseline.entries, ...candidate.entries]),
  );
}

export function withoutStatedErrors(pair: Pair): Pair {
  if (!isAcrossClocks(pair)) return pair;
  const inEntry = ({ run, cell }: Entry): Entry => ({ run, cell: withoutStatedError(cell) });
  const inSeries = ({ entries: [first, ...others], ...name }: Series): Series => ({
    ...name,
    entries: [inEntry(first), ...others.map(inEntry)],
  });
  return {
    ...pair,
    baseline: pair.baseline && inSeries(pair.baseline),
    candidate: pair.candidate && inSeries(pair.candidate),
    history: pair.history?.map(inEntry),
  };
}

const TWO_CLOCKS = "The kernel's clock is compared with the process's, which reads replies late.";

/** `corrected` is the same gate, judged without the stated error. */
export function gateAcrossClocks(gate: GateResult, corrected = gate): GateResult {
  if (!isRelativeGate(gate.gate) || gate.change === undefined || gate.change === corrected.change)
    return gate;
  const change = corrected.change === undefined ? 'in doubt' : formatChange(corrected.change);
  const message = `${gate.message} ${TWO_CLOCKS} Without its stated error, the change is ${change}`;
  if (gate.outcome === corrected.outcome || gate.outcome === 'inconclusive')
    return { ...gate, message: `${message}.` };
  return {
    ...gate,
    outcome: 'inconclusive',
    no_baseline: corrected.no_baseline,
    message: `${message}, so that error may have made or hidden a change. To settle it, measure both sides on one clock; TOKENDYNO_CLOCK=process works everywhere.`,
  };
}

/** Widens each interval, so that a change which the error could explain is not shown as certain. */
export function comparisonAcrossClocks(comparison: Comparison, corrected = comparison): Comparison {
  const metrics = { ...comparison.metrics };
  let isMoved = false;
  for (const [metric, own] of Object.entries(metrics)) {
    const other = corrected.metrics[metric];
    if (!other || other.change === own.change) continue;
    isMoved = true;
    if (!own.interval) continue;
    const ends = [...own.interval, ...(other.interval ?? [other.change])];
    metrics[metric] = { ...own, interval: [Math.min(...ends), Math.max(...ends)] };
  }
  const note = `${TWO_CLOCKS} Its stated error may be part of a change in latency, so gates and intervals allow for it.`;
  return isMoved ? { ...comparison, metrics, notes: [...comparison.notes, note] } : comparison;
}
