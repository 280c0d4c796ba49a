/**
 * Groups results by suite, server name, workload, load, hardware and the definition of their work. So a
 * timeline continues when the image or the flags change, but not when the work does.
 */

import { groupBy } from '../../core/base/collections.ts';
import { cellId } from '../../core/schema/ids.ts';
import { hardwareOf, isUntrusted, type Run } from '../../core/schema/run.ts';
import { type Entry, entriesOf } from '../gates/series.ts';
import { factsOf, haveSameDefinition, labelsOf } from './definitions.ts';

export interface Timeline {
  suite?: string;
  /** This tells the timeline from others of the same cell and hardware, if there are any. */
  variant?: string;
  entries: [Entry, ...Entry[]];
}

export function keyOf(entry: Entry): string {
  return cellId(entry.cell) + hardwareOf(entry);
}

/** Leaves out cells that were not tried or are of another commit, and a reused result if the run that measured it is present. */
export function measuredIn(runs: Run[]): Entry[] {
  const ids = new Set(runs.map(({ id }) => id));
  const isRepeated = ({ cell }: Entry): boolean =>
    cell.trials.length > 0 && cell.trials.every((trial) => ids.has(trial.reused_from ?? ''));
  return entriesOf(runs).filter(
    (entry) => entry.cell.verdict !== 'skipped' && !entry.cell.revision && !isRepeated(entry),
  );
}

/** `runs` are oldest first. */
export function timelinesOf(
  runs: Run[],
  suiteOf: (run: Run) => string | undefined,
  hasSlo: boolean,
): Timeline[] {
  return [...groupBy(measuredIn(runs), keyOf).values()].flatMap((ofCell) => {
    const bySuite = groupBy(ofCell, ({ run }) => suiteOf(run));
    return [...bySuite].flatMap(([suite, ofSuite]) => {
      const groups = byDefinition(ofSuite, hasSlo);
      const labels =
        groups.length > 1 ? labelsOf(groups.map((one) => factsOf(sampleOf(one), hasSlo))) : [];
      return groups.map((entries, at) => ({
        suite,
        variant:
          [bySuite.size > 1 && (suite ?? 'no suite'), labels[at]].filter(Boolean).join(', ') ||
          undefined,
        entries,
      }));
    });
  });
}

/** A night that failed may know neither its model nor its lengths, so a trusted one stands for a group. */
function sampleOf(entries: Timeline['entries']): Entry {
  return entries.findLast(({ cell }) => !isUntrusted(cell)) ?? entries[0];
}

function byDefinition(entries: Entry[], hasSlo: boolean): Timeline['entries'][] {
  const groups: Timeline['entries'][] = [];
  let latest: Timeline['entries'] | undefined;
  for (const entry of entries) {
    // A failed night may fit several groups, and then belongs to that of the night before it.
    latest = [latest, ...groups].find(
      (group) => group && haveSameDefinition(sampleOf(group), entry, hasSlo),
    );
    if (latest) latest.push(entry);
    else {
      latest = [entry];
      groups.push(latest);
    }
  }
  return groups;
}
