/** Finds the nights that a `history` baseline may be chosen from. */

import { groupBy } from '../../core/base/collections.ts';
import type { CommitGraph } from '../../core/base/git.ts';
import type { CellName } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import { haveSameOverrides, withSameVariables } from '../../core/schema/overrides.ts';
import { isUntrusted, type Run } from '../../core/schema/run.ts';
import { comparabilityOf } from '../gates/comparable.ts';
import { type Entry, entriesOf, type Pair, type Series, seriesFrom } from '../gates/series.ts';
import type { Tolerance } from '../gates/tolerance.ts';
import { workOfEntry } from '../gates/work.ts';
import { ancestorsOf, inCommitOrder } from './order.ts';
import { keyOf, measuredIn } from './timelines.ts';

/**
 * Pairs each series with its earlier nights, and adds the cells that the last night had but the
 * candidates lack. `runs` are those of the candidates' own suite.
 */
export function matchHistory(
  runs: Run[],
  candidates: Series[],
  nights: number,
  keeps: (entry: Entry) => boolean,
  graph: CommitGraph,
  toleranceOf: (cell: CellName) => Tolerance,
): Pair[] {
  const own = candidates.flatMap(({ entries }) => entries).map(({ run }) => run);
  const ids = new Set(own.map(({ id }) => id));
  const [startedAt = ''] = own.map(({ provenance }) => provenance.started_at).sort();
  const ancestors = ancestorsOf(
    graph,
    own.map(({ provenance }) => provenance.commit),
  );
  // A run of an earlier commit is an earlier night, even if it was measured afterwards.
  const earlier = inCommitOrder(runs, graph).filter(
    ({ id, provenance: { started_at, commit = '' } }) =>
      started_at < startedAt || (ancestors.has(commit) && !ids.has(id)),
  );
  const isDirty = candidates.some(({ entries }) => entries[0].run.provenance.dirty);
  const clean = earlier.filter(({ provenance }) => !provenance.dirty);
  // Runs with uncommitted changes are experiments. They count only if no run of the suite was ever
  // clean.
  const counted = isDirty && clean.length === 0 ? earlier : clean;
  const history = groupBy(
    measuredIn(counted).filter(({ cell }) => !isUntrusted(cell)),
    keyOf,
  );

  const pairs = candidates.map((candidate): Pair => {
    const [tonight] = candidate.entries;
    const all = (history.get(keyOf(tonight)) ?? []).filter((night) =>
      haveSameOverrides(night, tonight),
    );
    const [first, ...later] = nightsOfSameWork(
      withSameVariables(all, tonight),
      candidate,
      toleranceOf(candidate),
    );
    return {
      baseline: first && seriesFrom([first, ...later]),
      candidate,
      baselineName: 'history',
      nights,
      isFounding: !isDirty || clean.length === 0,
    };
  });

  const here = new Set(candidates.map(cellId));
  const kindOf = ({ provenance: { suite } }: Run): string =>
    JSON.stringify([suite?.profiles, suite?.set]);
  const kinds = new Set(candidates.map(({ entries }) => kindOf(entries[0].run)));
  const last = counted.filter((run) => run.provenance.suite && kinds.has(kindOf(run))).slice(-1);
  const missing = entriesOf(last).filter((entry) => !here.has(cellId(entry.cell)) && keeps(entry));
  return [
    ...pairs,
    ...missing.map((entry) => ({ baseline: seriesFrom([entry]), baselineName: 'history' })),
  ];
}

/**
 * A cell whose settings were redefined starts a new series. If its work changed although its
 * settings did not, only the first night is kept, so that the gate reports the mismatch and the
 * changed work never becomes the baseline.
 */
function nightsOfSameWork(nights: Entry[], candidate: Series, tolerance: Tolerance): Entry[] {
  const work = workOfEntry(candidate.entries[0]);
  const judged = nights
    .map((night) => {
      const { obstacle, unlike } = comparabilityOf(seriesFrom([night]), candidate, tolerance);
      return { night, isComparable: !obstacle && !unlike };
    })
    .filter(({ night, isComparable }) => isComparable || workOfEntry(night) === work);
  const kept = judged[0]?.isComparable
    ? judged.filter(({ isComparable }) => isComparable)
    : judged.slice(0, 1);
  return kept.map(({ night }) => night);
}
