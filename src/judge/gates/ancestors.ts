/** Lets the nearest measured ancestor stand in for the commit that `commit:REF` names. */

import { cellId } from '../../core/schema/ids.ts';
import type { Run } from '../../core/schema/run.ts';
import type { Entry, Pair, Series } from './series.ts';

type AgeOf = (run: Run) => number | undefined;

/**
 * Keeps the results of each cell's nearest commit, since a run may have measured only some cells. A
 * cell that the candidates lack is kept only from the nearest commit of all, or retired cells would return.
 */
export function nearestOf(entries: Entry[], candidates: Series[], ageOf: AgeOf): Entry[] {
  const age = ({ run }: Entry): number => ageOf(run) ?? Number.POSITIVE_INFINITY;
  // A clean run of the commit itself is that commit's measurement, so it needs no other in its place.
  const isOfCommit = candidates.some(
    ({ entries: [own] }) => age(own) === 0 && !own.run.provenance.dirty,
  );
  if (isOfCommit) return entries.filter((entry) => age(entry) === 0);

  const nearest = new Map<string, number>();
  for (const entry of entries) {
    const id = cellId(entry.cell);
    nearest.set(id, Math.min(age(entry), nearest.get(id) ?? age(entry)));
  }
  const nearestOfAll = Math.min(...nearest.values());
  const wanted = new Set(candidates.map(cellId));
  return entries.filter((entry) => {
    const id = cellId(entry.cell);
    return age(entry) === (wanted.has(id) ? nearest.get(id) : nearestOfAll);
  });
}

/** Names the baseline after the ancestor that it came from, if it came from one. */
export function describeFallback({ baseline, baselineName }: Pair, ageOf: AgeOf): Partial<Pair> {
  const run = baseline?.entries[0].run;
  if (!run || !ageOf(run)) return {};
  const ancestor = run.provenance.commit?.slice(0, 10);
  return {
    baselineName: `commit:${ancestor}`,
    fallback: `${baselineName} has no result of this cell, so the baseline is its nearest measured ancestor, ${ancestor}.`,
  };
}
