/** Says which stored results may be a cell's baseline. */

import { existsSync } from 'node:fs';
import { basename, isAbsolute } from 'node:path';
import { uniqBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { cellId } from '../../core/schema/ids.ts';
import { haveSameOverrides, withSameVariables } from '../../core/schema/overrides.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import { hardwareOf, isUntrusted, type Run } from '../../core/schema/run.ts';
import type { Entry, Series } from './series.ts';

/**
 * Outside a git checkout a suite is stored with its absolute path. If that file is gone, the suite
 * is taken to have moved, and is matched by its file name.
 */
export function isSameSuite(stored: Provenance['suite'], own: Provenance['suite']): boolean {
  if (!stored || !own || stored.file === own.file) return stored?.file === own?.file;
  return (
    isAbsolute(stored.file) &&
    !existsSync(stored.file) &&
    basename(stored.file) === basename(own.file)
  );
}

/**
 * A baseline that is found automatically must be a trusted result from another run of the same suite, on
 * the same hardware, whose profiles and overrides left the cell as the candidate's did.
 */
export function eligibleBaselines(entries: Entry[], candidates: Series[]): Entry[] {
  const own = candidates.flatMap((series) => series.entries);
  const ids = new Set(own.map(({ run }) => run.id));
  const byName = groupBy(own, ({ cell }) => cellId(cell));
  const eligible = entries.filter(
    (entry) =>
      !ids.has(entry.run.id) &&
      !isUntrusted(entry.cell) &&
      (byName.get(cellId(entry.cell)) ?? own).some(
        (candidate) =>
          hardwareOf(candidate) === hardwareOf(entry) &&
          isSameSuite(entry.run.provenance.suite, candidate.run.provenance.suite) &&
          haveSameOverrides(entry, candidate),
      ),
  );
  return [...groupBy(eligible, ({ cell }) => cellId(cell))].flatMap(([id, same]) =>
    withSameVariables(same, byName.get(id)?.[0]),
  );
}

/**
 * `--reuse` copies trials into a later run, and a trial that is counted twice would make the noise
 * look smaller than it is.
 */
export function withoutCopies(entries: Entry[]): Entry[] {
  return uniqBy(entries, ({ cell }) =>
    cell.trials[0]?.salt ? cellId(cell) + cell.trials[0].started_at + cell.trials[0].salt : cell,
  );
}

/**
 * A cell's valid results are preferred, because a commit may have been measured again after a
 * suspect run.
 */
export function validIfAny(entries: Entry[]): Entry[] {
  const valid = new Set(
    entries.filter(({ cell }) => cell.verdict === 'valid').map(({ cell }) => cellId(cell)),
  );
  return entries.filter(({ cell }) => cell.verdict === 'valid' || !valid.has(cellId(cell)));
}

/** `entries` are newest first. */
export function latestOfEach(entries: Entry[]): Entry[] {
  return uniqBy(entries, ({ cell }) => cellId(cell));
}

/**
 * Updates runs that were stored under a suite's former path to its present path. The store is not
 * changed.
 */
export function followRenames(runs: Run[], formerFiles: string[], file: string): void {
  for (const { suite } of runs.map(({ provenance }) => provenance))
    if (suite && formerFiles.includes(suite.file)) suite.file = file;
}
