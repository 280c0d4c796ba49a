/** Follows a metric of each cell over the runs, and finds where it changed. */

import type {
  HistoryFailure,
  HistoryNight,
  HistoryPoint,
  HistorySeries,
  HistoryStep,
} from '../../core/schema/comparison.ts';
import { valueAt, worseningOf } from '../../core/schema/metrics.ts';
import { hardwareOf, isUntrusted, type Run } from '../../core/schema/run.ts';
import { findSteps, findUnconfirmed, type Step } from '../../core/stats/steps.ts';
import { dependsOnSlo } from '../../measure/audit/doubts.ts';
import type { Entry } from '../gates/series.ts';
import { bisectCommandOf } from './bisect-command.ts';
import type { Checkout } from './checkout.ts';
import { exceedsClockError } from './clock-steps.ts';
import { DEFAULT_MIN_STEP } from './nights.ts';
import { inCommitOrder, NO_COMMITS } from './order.ts';
import { type Timeline, timelinesOf } from './timelines.ts';

export function suiteOf({ provenance: { suite } }: Run, checkout?: Checkout): string | undefined {
  return suite && (checkout?.suites.get(suite.file) ?? suite.file);
}

export function historyOf(
  runs: Run[],
  metrics: string[],
  checkout?: Checkout,
  minStep = DEFAULT_MIN_STEP,
): HistorySeries[] {
  const ordered = inCommitOrder(runs, checkout?.graph ?? NO_COMMITS);
  return metrics.flatMap((metric) =>
    timelinesOf(ordered, (run) => suiteOf(run, checkout), dependsOnSlo(metric)).flatMap(
      (timeline) => seriesOf(timeline, metric, Math.log1p(minStep), checkout?.toRoot) ?? [],
    ),
  );
}

function seriesOf(
  { suite, variant, entries }: Timeline,
  metric: string,
  minSize: number,
  toRoot?: string,
): HistorySeries | undefined {
  const points: HistoryPoint[] = [];
  const failures: HistoryFailure[] = [];
  for (const [order, { run, cell }] of entries.entries()) {
    const night: HistoryNight = {
      run: run.id,
      cell: run.cells.indexOf(cell),
      order,
      date: run.provenance.started_at,
      commit: run.provenance.commit,
    };
    const value = valueAt(cell, metric);
    if (isUntrusted(cell)) {
      const finding = cell.findings.find(({ severity }) => severity === cell.verdict)?.code;
      failures.push({ ...night, verdict: cell.verdict, finding });
    } else if (value) points.push({ ...night, value });
  }
  // A cell that has always failed is shown, but not one that merely lacks the metric.
  if (points.length === 0 && failures.length < entries.length) return undefined;

  const stepOf = ({ at, before, after }: Step): HistoryStep => ({
    change: Math.expm1(after - before),
    from: points[at - 1] as HistoryPoint,
    to: points[at] as HistoryPoint,
    regression: Math.sign(after - before) === worseningOf(metric),
  });
  const withCommand = (step: HistoryStep): HistoryStep => ({
    ...step,
    bisect: bisectCommandOf(step, metric, entries[step.to.order] as Entry, suite, toRoot),
  });
  const levels = points.map(({ value }) => Math.log(value));
  const steps = findSteps(levels, minSize);
  const unconfirmed = findUnconfirmed(levels, steps, minSize);
  const nights = points.map(({ order }) => entries[order] as Entry);
  const isReal = (step: Step): boolean => exceedsClockError(step, steps, nights, metric, minSize);
  const { server, workload, load } = entries[0].cell;
  return {
    server,
    workload,
    load,
    hardware: hardwareOf(entries[0]),
    suite,
    variant,
    metric,
    points,
    failures,
    steps: steps.filter(isReal).map(stepOf).map(withCommand),
    unconfirmed: unconfirmed && isReal(unconfirmed) ? withCommand(stepOf(unconfirmed)) : undefined,
  };
}
