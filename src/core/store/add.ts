import { cpSync, existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, UsageError } from '../base/errors.ts';
import type { Run } from '../schema/run.ts';
import { saveRun } from './inventory.ts';
import { type Found, readRun } from './read.ts';
import { createStore, RUN_FILE } from './run-folder.ts';

/** Copies a run into a store. Returns whether it was new there. */
export function addRun(store: string, { run, folder }: Found): boolean {
  const path = join(store, run.id);
  if (existsSync(join(path, RUN_FILE))) return false;
  // The copy is made in a subfolder, so that no reader mistakes a partial copy for a run.
  const drafts = join(store, `.import-${process.pid}`);
  const draft = { id: run.id, path: join(drafts, run.id) };
  try {
    createStore(store);
    if (folder) cpSync(folder.path, draft.path, { recursive: true });
    else saveRun(draft, run);
    renameSync(draft.path, path);
    return true;
  } catch (error) {
    throw new UsageError(`cannot add ${run.id} to ${store}: ${messageOf(error)}`);
  } finally {
    rmSync(drafts, { recursive: true, force: true });
  }
}

/** Gives the store's copy of an imported run the names and labels of this one. Returns whether they differed. */
export function renameRun(store: string, { run }: Found): boolean {
  if (!run.cells.every(({ imported }) => imported)) return false;
  const { run: known, folder } = readRun(join(store, run.id));
  const namesOf = ({ cells }: Run): unknown =>
    cells.map(({ server, workload, labels }) => [server, workload, labels]);
  if (isDeepStrictEqual(namesOf(known), namesOf(run))) return false;
  saveRun(folder, { ...known, cells: run.cells });
  return true;
}
