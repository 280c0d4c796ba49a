/**
 * Keeps the results that `run.json` does not hold yet, each in a small file, so that saving a cell costs the
 * same however many came before it. Readers lay them over a run that is going on or was killed.
 */

import { join } from 'node:path';
import { sortBy } from 'es-toolkit';
import { groupBy } from '../base/collections.ts';
import { cellId, checkId } from '../schema/ids.ts';
import type { Run } from '../schema/run.ts';
import { migrateTrialsOf } from './migrate.ts';
import { readPrivateFile, savePrivateFile } from './private-file.ts';
import { namesIn, type RunFolder } from './run-folder.ts';

export const PROGRESS = 'progress';

export type Progress = Partial<Pick<Run, 'cells' | 'checks' | 'findings'>> &
  Pick<Run['provenance'], 'servers'>;

/** `place` orders the results. A later save for the same place replaces the earlier one. */
export function saveProgress(folder: RunFolder, place: number, progress: Progress): void {
  savePrivateFile(folder, `${PROGRESS}/${place}.json`, JSON.stringify(progress));
}

export function withProgress(folder: RunFolder, run: Run): Run {
  const names = namesIn(join(folder.path, PROGRESS)).filter((name) => name.endsWith('.json'));
  const saved = sortBy(
    names.map((name) => ({ name, place: Number.parseInt(name, 10) })),
    ['place'],
  ).flatMap(({ name }) => readPrivateFile<Progress>(folder, `${PROGRESS}/${name}`) ?? []);
  if (saved.length === 0) return run;
  for (const cell of saved.flatMap(({ cells = [] }) => cells)) migrateTrialsOf(cell);

  const merged = <Item>(
    read: (part: Progress) => Item[] | undefined,
    idOf: (item: Item) => string,
  ) =>
    [
      ...new Map([run, ...saved].flatMap((part) => [...groupBy(read(part) ?? [], idOf)])).values(),
    ].flat();
  const checks = merged((part) => part.checks, checkId);
  const findings = merged(
    (part) => part.findings,
    ({ message }) => message,
  );
  const servers = [run.provenance, ...saved].flatMap((part) => Object.entries(part.servers ?? {}));
  return {
    ...run,
    provenance: { ...run.provenance, servers: Object.fromEntries(servers) },
    cells: merged((part) => part.cells, cellId),
    checks: checks.length > 0 ? checks : undefined,
    findings: findings.length > 0 ? findings : undefined,
  };
}
