/** Each imported file is a run of its own, so a server's files are joined to compare it as a whole. */

import { groupBy } from '../../core/base/collections.ts';
import { loadId } from '../../core/schema/ids.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import { byLoad } from '../tables/cells.ts';
import { sideBySide } from '../tables/side-by-side.ts';
import { namerOf } from './frontier.ts';
import { latestOf, type Point } from './points.ts';

export interface Whole {
  /** Its cells are at the path `run/ID`. */
  id: string;
  name: string;
  model: string;
  /** The latest result of each of its cells. */
  points: Point[];
}

/** `points` are the imported ones, newest first. A server with one file needs no joining. */
export function wholesOf(points: Point[]): Whole[] {
  const latest = latestOf(points);
  return [...groupBy(latest, namerOf(latest))]
    .filter(([, own]) => own.some(({ run }) => run !== own[0].run))
    .map(([name, own]) => ({
      id: `all-${own.at(-1)?.run}-${own.at(-1)?.cell}`,
      name,
      model: own[0].model,
      points: own,
    }));
}

/** Its cells take the workloads' names from the curves, where those of a sweep are joined. */
export function runOfWhole({ id, points }: Whole, read: (id: string) => Run | undefined): Run {
  const cells = points.flatMap(({ run, cell, workload }) => {
    const own = read(run)?.cells[cell];
    return own ? { ...own, workload } : [];
  });
  return { ...(read(points[0]?.run ?? '') as Run), id, cells };
}

/**
 * Compares the cells that both servers have. Each workload is compared by itself, because a comparison of
 * imported files would take neighbouring lengths of a sweep for repeats of one workload.
 */
export function compareWholes(
  baseline: Run,
  candidate: Run,
  baselineName: string,
): ReturnType<typeof sideBySide> {
  const keyOf = ({ workload, load }: Cell): string => `${workload} ${loadId(load)}`;
  const before = new Map(baseline.cells.map((cell) => [keyOf(cell), cell]));
  const shared = candidate.cells
    .filter((cell) => before.has(keyOf(cell)))
    .sort((a, b) => a.workload.localeCompare(b.workload, 'en', { numeric: true }) || byLoad(a, b));
  const parts = [...groupBy(shared, ({ workload }) => workload).values()].map((cells) =>
    sideBySide(
      { run: { ...baseline, cells: cells.flatMap((cell) => before.get(keyOf(cell)) ?? []) } },
      { run: { ...candidate, cells } },
      baselineName,
    ),
  );
  const differences = parts.flatMap((part) => part.differences ?? []);
  return {
    comparisons: parts.flatMap(({ comparisons }) => comparisons),
    gates: parts.flatMap(({ gates }) => gates),
    differences: [...new Map(differences.map((one) => [one.setting, one])).values()],
  };
}
