/** Each cell over time. A series goes by name, so that it outlives a change of image or flags. */
import { groupBy } from '../base/collections.ts';
import type { HistoryPoint, HistorySeries } from '../schema/comparison.ts';
import { valueAt } from '../schema/metrics.ts';
import type { Run } from '../schema/run.ts';
import { describeLoad } from '../schema/settings.ts';
import { findSteps } from '../stats/steps.ts';
import { comparabilityOf, distrustOf } from './comparable.ts';
import { type Entry, entriesOf, type Pair, type Series, seriesFrom } from './series.ts';
import { worseningOf } from './sides.ts';

export const DEFAULT_MIN_STEP = 0.03;

/** Its label, or else the accelerators or the CPU. Figures from other hardware are another series. */
export function hardwareOf({ run, cell }: Entry): string {
  const { accelerators = [], cpu = '' } = run.provenance.host ?? {};
  return cell.labels?.hardware ?? accelerators[0] ?? cpu;
}

function keyOf(entry: Entry): string {
  const { server, workload, load } = entry.cell;
  return JSON.stringify([server, workload, describeLoad(load), hardwareOf(entry)]);
}

/** Trusted measurements by series, oldest first. One that was taken over is in its own run already. */
function gather(runs: Run[]): Map<string, [Entry, ...Entry[]]> {
  const ids = new Set(runs.map(({ id }) => id));
  const entries = entriesOf(
    runs.toSorted((a, b) => a.provenance.started_at.localeCompare(b.provenance.started_at)),
  );
  const isRepeated = ({ cell }: Entry): boolean =>
    cell.trials.length > 0 && cell.trials.every((trial) => ids.has(trial.reused_from ?? ''));
  return groupBy(
    entries.filter((entry) => !distrustOf(seriesFrom([entry]), '') && !isRepeated(entry)),
    keyOf,
  );
}

export function historyOf(
  runs: Run[],
  metrics: string[],
  minStep = DEFAULT_MIN_STEP,
): HistorySeries[] {
  return [...gather(runs).values()].flatMap((entries) =>
    metrics.flatMap((metric) => {
      const points = entries.flatMap(({ run: { id, provenance }, cell }): HistoryPoint[] => {
        const value = valueAt(cell.metrics, metric);
        return value
          ? [{ run: id, date: provenance.started_at, commit: provenance.commit, value }]
          : [];
      });
      const steps = findSteps(
        points.map(({ value }) => Math.log(value)),
        Math.log1p(minStep),
      ).map(({ at, before, after }) => ({
        change: Math.expm1(after - before),
        from: points[at - 1] as HistoryPoint,
        to: points[at] as HistoryPoint,
        is_regression: Math.sign(after - before) === worseningOf(metric),
      }));
      const { server, workload, load } = entries[0].cell;
      return points.length > 0
        ? { server, workload, load, hardware: hardwareOf(entries[0]), metric, points, steps }
        : [];
    }),
  );
}

/** Holds each series against its latest earlier runs that did the same work. */
export function matchHistory(runs: Run[], candidates: Series[], nights: number): Pair[] {
  const history = gather(runs);
  return candidates.map((candidate) => {
    const since = candidate.entries.map(({ run }) => run.provenance.started_at).sort()[0] ?? '';
    const [first, ...later] = (history.get(keyOf(candidate.entries[0])) ?? [])
      .filter(({ run }) => run.provenance.started_at < since)
      .filter(
        (entry) =>
          distrustOf(candidate, '') || !comparabilityOf(seriesFrom([entry]), candidate).obstacle,
      )
      .slice(-nights);
    return {
      baseline: first && seriesFrom([first, ...later]),
      candidate,
      baselineName: 'history',
      isHistory: true,
    };
  });
}
