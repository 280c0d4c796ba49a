/** Follows a master config's shared code from a stored run, through what was published since, to the work tree. */

import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { memoize, once, sortBy, uniq } from 'es-toolkit';
import type { Provenance, SharedCode } from '../../core/schema/provenance.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { SuiteOrigin } from '../../core/schema/run-plan.ts';
import { readPublished } from '../../core/store/published.ts';
import { type Changelog, idOf } from '../changelog/changelog.ts';
import type { ChangelogEntry } from '../changelog/entries.ts';
import { type Snapshot, sharedChangesBetween } from '../changelog/shared-code.ts';
import type { TrackedFiles } from './tracked-files.ts';

/**
 * If a run has no hashes of its shared code, the commit of a clean checkout shows which files have changed since.
 * The commit then stands in for their hashes.
 */
async function sharedCodeAtCommit(
  { commit, dirty }: Provenance,
  now: SharedCode,
  folder: string,
  tracked: TrackedFiles | undefined,
): Promise<SharedCode | undefined> {
  if (!commit || dirty || !tracked) return undefined;
  const changes = await tracked.changesSince(commit).catch(() => undefined);
  if (!changes) return undefined;
  const [files, root] = [{ ...now.files }, realpathSync(folder)];
  for (const { name: path, status } of changes) {
    const name = relative(root, join(tracked.root, path));
    if (status === 'added') delete files[name];
    // Any file that is gone may have been shared code.
    else if (status === 'removed' || files[name]) files[name] = commit;
  }
  return { files };
}

/** Gives a function that lists the files which have changed since a run, and which no entry covers. */
export function sharedChangesIn(
  { sharedCode, idleEntries = [], stores, provenance: { file } }: SuiteOrigin,
  changelog: Changelog,
  folder: string,
  tracked: TrackedFiles | undefined,
): (earlier: Provenance) => Promise<Reason[]> {
  const isIdle = memoize((entry: ChangelogEntry) => idleEntries.includes(idOf(entry)));
  const entriesSince = async (run: Provenance): Promise<ChangelogEntry[]> =>
    (await changelog.sinceRun(run)).filter((entry) => !isIdle(entry));
  // A damaged publication is reported where its results are needed.
  const published = once(() =>
    sortBy(
      uniq(stores)
        .flatMap((store) => readPublished(store, () => {}))
        .map(({ provenance }) => provenance),
      ['started_at'],
    ),
  );

  return memoize(async (earlier: Provenance) => {
    if (!sharedCode) return [];
    const entries = await entriesSince(earlier);
    const between: Snapshot[] = [];
    for (const run of entries.length > 0 ? published() : []) {
      if (!run.shared_code || run.started_at <= earlier.started_at) continue;
      const isPartial = run.suite?.file !== file;
      between.push({ ...run.shared_code, entries: await entriesSince(run), isPartial });
    }
    const before =
      earlier.shared_code ?? (await sharedCodeAtCommit(earlier, sharedCode, folder, tracked));
    return sharedChangesBetween(before, sharedCode, entries, between);
  });
}
