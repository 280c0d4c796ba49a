import { StoreError, UsageError } from '../base/errors.ts';
import type { Provenance } from '../schema/provenance.ts';
import { FORMAT, type Run } from '../schema/run.ts';
import { saveRun } from './inventory.ts';
import type { StoredRun } from './read.ts';
import { createRunFolder } from './run-folder.ts';

/** Nothing has been measured yet, so a store that cannot be written is bad input. */
export function newRun(store: string, provenance: Provenance): StoredRun {
  try {
    const folder = createRunFolder(store, new Date(provenance.started_at));
    const run: Run = { format: FORMAT, id: folder.id, status: 'running', provenance, cells: [] };
    saveRun(folder, run);
    return { run, folder };
  } catch (error) {
    throw error instanceof StoreError ? new UsageError(error.message) : error;
  }
}
