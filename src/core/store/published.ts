/** Records which runs are official. Publishing leaves a run unchanged, and adds a small file to the store. */

import { join } from 'node:path';
import { uniqBy } from 'es-toolkit';
import { writeTextFile } from '../base/text-file.ts';
import { cellId } from '../schema/ids.ts';
import { overridesOf } from '../schema/overrides.ts';
import { type Cell, hardwareOf, ofOwnCommit, type Run } from '../schema/run.ts';
import { CHANGED, damaged, damageOf } from './checksum.ts';
import { intactInventory } from './inventory.ts';
import { nameMasterRuns } from './migrate.ts';
import { readPrivateFile, withChecksum } from './private-file.ts';
import { DamagedRun, type OnDamaged, tryRun } from './read.ts';
import { namesIn, RUN_FILE } from './run-folder.ts';

const PUBLISHED = 'published';
const PUBLICATION = /^\d+_(.+)\.json$/;

/** Only a cell with one of these verdicts replaces an earlier official result. */
export function isPublishable({ verdict, revision }: Cell): boolean {
  if (revision) return false;
  return verdict === 'valid' || verdict === 'suspect' || verdict === 'unaudited';
}

export function recordPublication(store: string, id: string): void {
  const publishedAt = new Date().toISOString();
  // An earlier publication may come from a clock that was ahead, and this one must still sort after it.
  const last = BigInt(/^\d+/.exec(publicationsIn(store)[0] ?? '')?.[0] ?? 0);
  const stamp = BigInt(publishedAt.replace(/\D/g, ''));
  writeTextFile(
    join(store, PUBLISHED, `${stamp > last ? stamp : last + 1n}_${id}.json`),
    `${withChecksum(JSON.stringify({ run: id, published_at: publishedAt }))}\n`,
  );
}

/** Lists the names of the publication files, newest first. */
function publicationsIn(store: string): string[] {
  return namesIn(join(store, PUBLISHED))
    .filter((name) => PUBLICATION.test(name))
    .sort()
    .reverse();
}

/** Lists the ids of the published runs, newest publication first. */
export function publishedIn(store: string): string[] {
  return [...new Set(publicationsIn(store).flatMap((name) => PUBLICATION.exec(name)?.[1] ?? []))];
}

/**
 * Keeps only those cells of each published run that no later publication has. Cells count as different if
 * their suites, overrides or hardware differ.
 */
export function officialIn(runs: Run[]): Run[] {
  const seen = new Set<string>();
  return runs.flatMap((run) => {
    const cells = run.cells.filter((cell) => {
      const key = JSON.stringify([
        run.provenance.suite?.file,
        cellId(cell),
        overridesOf({ run, cell }),
        hardwareOf({ run, cell }),
      ]);
      return isPublishable(cell) && !seen.has(key) && seen.add(key);
    });
    return cells.length > 0 ? { ...run, cells } : [];
  });
}

/** Gives the latest publication of each run, newest first, and says how its file is damaged if it is. */
export function checkPublications(store: string): { id: string; damage?: string }[] {
  const root = { id: '', path: store };
  const idOf = (name: string): string => PUBLICATION.exec(name)?.[1] ?? '';
  return uniqBy(publicationsIn(store), idOf).map((name) => {
    const [id, file] = [idOf(name), `${PUBLISHED}/${name}`];
    const damage = damageOf(() => {
      if (readPrivateFile<{ run: string }>(root, file)?.run !== id)
        throw damaged(root, file, CHANGED);
    });
    return { id, damage };
  });
}

/**
 * Reads every published run with all the cells of its commit, newest publication first. One whose run or publication is
 * damaged is reported, and left out.
 */
export function readPublished(store: string, onDamaged: OnDamaged): Run[] {
  const runs = checkPublications(store).flatMap(({ id, damage }) => {
    const folder = { id, path: join(store, id) };
    const stored = damage
      ? new DamagedRun(damage, folder, intactInventory(folder)?.outline)
      : tryRun(join(folder.path, RUN_FILE));
    if (!(stored instanceof DamagedRun)) return ofOwnCommit(stored.run);
    onDamaged(stored.message, stored);
    return [];
  });
  return nameMasterRuns(runs);
}
