/** Each cell over time. A series goes by name, so that it outlives a change of image or flags. */

import { groupBy } from '../base/collections.ts';
import type { HistoryPoint, HistorySeries } from '../schema/comparison.ts';
import { valueAt } from '../schema/metrics.ts';
import type { Run } from '../schema/run.ts';
import { describeCell, describeLoad } from '../schema/settings.ts';
import { findSteps } from '../stats/steps.ts';
import { comparabilityOf, distrustOf } from './comparable.ts';
import { DEFAULT_MIN_STEP } from './nights.ts';
import { type Entry, entriesOf, hardwareOf, type Pair, type Series, seriesFrom } from './series.ts';
import { worseningOf } from './sides.ts';

/** How far back a baseline looks for good nights. */
const MAX_NIGHTS = 365;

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
        regression: Math.sign(after - before) === worseningOf(metric),
      }));
      const { server, workload, load } = entries[0].cell;
      return points.length > 0
        ? { server, workload, load, hardware: hardwareOf(entries[0]), metric, points, steps }
        : [];
    }),
  );
}

/** A quick profile, a one-off override or an edited tree is no night of a nightly run. */
function nightsLike(run: Run, runs: Run[]): Run[] {
  const kindOf = ({ provenance: { suite } }: Run): string =>
    JSON.stringify([suite?.file, suite?.profiles]);
  const earlier = runs.filter(
    (other) =>
      other.provenance.started_at < run.provenance.started_at && kindOf(other) === kindOf(run),
  );
  const narrowed = (all: Run[], keeps: (other: Run) => boolean): Run[] =>
    all.some(keeps) ? all.filter(keeps) : all;
  const setOf = (other: Run): string => String(other.provenance.suite?.set);
  const wanted = earlier.some((other) => setOf(other) === setOf(run)) ? setOf(run) : '';
  return narrowed(
    narrowed(earlier, (other) => setOf(other) === wanted),
    (other) => !other.provenance.dirty,
  );
}

/** Holds each series against its earlier nights, and reports the cells that the last night had besides. */
export function matchHistory(
  runs: Run[],
  candidates: Series[],
  nights: number,
  keeps: (entry: Entry) => boolean,
): Pair[] {
  const [oldest] = candidates
    .flatMap(({ entries }) => entries)
    .sort((a, b) => a.run.provenance.started_at.localeCompare(b.run.provenance.started_at));
  if (!oldest) return [];
  const earlier = nightsLike(oldest.run, runs);
  const history = gather(earlier);

  const pairs = candidates.map((candidate): Pair => {
    const all = (history.get(keyOf(candidate.entries[0])) ?? []).slice(-MAX_NIGHTS);
    const comparable = all.filter(
      (entry) => !comparabilityOf(seriesFrom([entry]), candidate).obstacle,
    );
    // If none did the same work, the last one shows why.
    const [first, ...later] = comparable.length > 0 ? comparable : all.slice(-1);
    return {
      baseline: first && seriesFrom([first, ...later]),
      candidate,
      baselineName: 'history',
      nights,
    };
  });

  const here = new Set(candidates.map(describeCell));
  const last = earlier
    .filter(({ provenance }) => provenance.suite)
    .sort((a, b) => a.provenance.started_at.localeCompare(b.provenance.started_at))
    .slice(-1);
  const missing = entriesOf(last).filter(
    (entry) => !here.has(describeCell(entry.cell)) && keeps(entry),
  );
  return [
    ...pairs,
    ...missing.map((entry) => ({ baseline: seriesFrom([entry]), baselineName: 'history' })),
  ];
}
