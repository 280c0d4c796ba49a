import { cpSync, existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../base/errors.ts';
import type { Found } from './read.ts';
import { RUN_FILE, saveRun } from './run-folder.ts';

/** Copies a run into a store. Returns whether it was new there. */
export function addRun(store: string, { run, folder }: Found): boolean {
  const path = join(store, run.id);
  if (existsSync(join(path, RUN_FILE))) return false;
  // One level down, no reader takes half a copy for a run.
  const drafts = join(store, `.import-${process.pid}`);
  const draft = { id: run.id, path: join(drafts, run.id) };
  try {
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
