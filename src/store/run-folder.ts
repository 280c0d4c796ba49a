/** One run's folder in the store. Only the process that made it writes to it. */
import { randomBytes } from 'node:crypto';
import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, messageOf, StoreError } from '../base/errors.ts';
import type { RequestRecord } from '../schema/record.ts';
import type { Run } from '../schema/run.ts';

export interface RunFolder {
  id: string;
  path: string;
}

export const RUN_FILE = 'run.json';

/** Ids sort by time. Their random end keeps apart runs that share a store and a second. */
export function createRunFolder(store: string, startedAt: Date): RunFolder {
  const time = startedAt
    .toISOString()
    .replace(/[-:]|\.\d+Z/g, '')
    .replace('T', '-');
  const id = `${time}-${randomBytes(3).toString('hex')}`;
  const path = join(store, id);
  writing(path, () => mkdirSync(path));
  return { id, path };
}

export function saveRun(folder: RunFolder, run: Run): void {
  saveFile(folder, RUN_FILE, `${JSON.stringify(run, null, 2)}\n`);
}

/** Readers see the old file or the new one, never a part. */
export function saveFile(folder: RunFolder, name: string, text: string): void {
  const path = join(folder.path, name);
  const draft = `${path}.tmp`;
  writing(path, () => {
    try {
      writeFileSync(draft, text, { flush: true });
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

export interface RecordsFile {
  append(records: RequestRecord[]): void;
  close(): void;
}

/** Held open, since an open loop's sockets can use up every file that is left. */
export function openRecords(folder: RunFolder, name: string): RecordsFile {
  const path = join(folder.path, name);
  const file = writing(path, () => openSync(path, 'w'));
  return {
    append(records) {
      const lines = records.map((record) => `${JSON.stringify(record)}\n`).join('');
      writing(path, () => appendFileSync(file, lines));
    },
    close: () => closeSync(file),
  };
}

function writing<Result>(path: string, write: () => Result): Result {
  try {
    mkdirSync(dirname(path), { recursive: true });
    return write();
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');
    throw new StoreError(
      isFull
        ? `the disk is full, so ${path} could not be written. Cells saved before it are whole. Free some space, or choose another --out.`
        : `cannot write ${path} (${messageOf(error)}). Choose another --out.`,
    );
  }
}
