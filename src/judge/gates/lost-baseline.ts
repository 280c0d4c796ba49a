/** Keeps a gate from falling back on older results, or starting afresh, where its baseline may be damaged. */

import type { Run } from '../../core/schema/run.ts';
import { publishedIn } from '../../core/store/published.ts';
import { type DamagedRun, runNamesIn } from '../../core/store/read.ts';
import { type Baseline, type BaselineSource, openBaseline } from './baseline.ts';
import { isSameSuite } from './eligible.ts';
import type { Pair } from './series.ts';

export interface GuardedBaseline extends Baseline {
  /** What is still known of the damaged runs that the baseline may have come from. */
  outlines: Run[];
}

/** A damaged run of an unknown commit stops counting once the store has this many newer runs. */
const RUNS_TO_OUTLIVE = 10;

/** Opens a baseline whose pairs say whether a damaged run may have been part of them. */
export async function openGuardedBaseline(
  names: string[],
  from: BaselineSource,
): Promise<GuardedBaseline> {
  const damaged: DamagedRun[] = [];
  const baseline = await openBaseline(names, {
    ...from,
    warn(message, run) {
      from.warn(message);
      if (run) damaged.push(run);
    },
  });
  if (damaged.length === 0) return { ...baseline, outlines: [] };

  const isPublished = names.includes('published');
  const publications = publishedIn(from.store);
  const isNewer = (id: string, other: string): boolean =>
    isPublished ? publications.indexOf(id) < publications.indexOf(other) : id > other;
  const newerThan = ({ id }: DamagedRun, runs: Run[]): number =>
    runs.filter((run) => isNewer(run.id, id)).length;

  // Newer results take a damaged run's place in the end, so that a nightly recovers without help.
  const matters = (lost: DamagedRun, { baseline: side, candidate, nights }: Pair): boolean => {
    const own = candidate?.entries[0].run;
    if (!own) return false;
    const { suite } = own.provenance;
    if (lost.outline && !isSameSuite(lost.outline.provenance.suite, suite)) return false;
    const used = side?.entries.map(({ run }) => run) ?? [];
    const newer = newerThan(lost, used);
    if (isPublished) return newer === 0;
    if (baseline.source !== 'history' && lost.outline) {
      // A run of an older ancestor than the one in use would not have been chosen.
      const [lostAge = 0, usedAge = Number.POSITIVE_INFINITY] = [lost.outline, used[0]].map(
        (run) => run && baseline.ageOf?.(run),
      );
      return lostAge <= usedAge;
    }
    if (baseline.source === 'history' && lost.id > own.id) return false;
    const enough = nights ?? RUNS_TO_OUTLIVE;
    if (newer < used.length) return newer < enough;
    return storedAfter(lost) < enough;
  };
  const storedAfter = ({ id }: DamagedRun): number =>
    runNamesIn(from.store).filter((other) => other > id).length;

  const wayOut = isPublished
    ? 'Restore it, or publish a run in its place with "tokendyno publish RUN --force".'
    : 'Restore its folder, or delete that to judge without it.';
  return {
    ...baseline,
    outlines: damaged.flatMap(({ outline }) => outline ?? []),
    match: (...sides) =>
      baseline.match(...sides).map((pair) => {
        const lost = damaged.find((run) => matters(run, pair));
        if (!lost) return pair;
        const damage = `The baseline may include a run that cannot be read. ${lost.message} ${wayOut}`;
        return { ...pair, damage };
      }),
  };
}
