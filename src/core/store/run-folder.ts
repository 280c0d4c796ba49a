/** One run's folder in the store. Only the process that made it, and its jobs, write to it. */

import { randomBytes } from 'node:crypto';
import {
  appendFileSync,
  closeSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { codeOf, messageOf, StoreError } from '../base/errors.ts';
import { replaceFile } from '../base/text-file.ts';
import type { RequestRecord } from '../schema/record.ts';

export interface RunFolder {
  id: string;
  path: string;
}

export const RUN_FILE = 'run.json';
/** Only a run that was sent to a cluster has this folder. */
export const JOBS = 'jobs';
export const ATTEMPTS = 'attempts';
export const CHECKS = 'attempts/checks';
/** These folders hold what a run's servers and commands wrote. */
const OUTPUT_FOLDERS = ['logs', 'references', 'evals', 'launcher'];

/** A store that exists is left as it is, since its owner may be committing it. */
export function createStore(store: string): void {
  const path = join(store, '.gitignore');
  if (!existsSync(store)) writing(path, () => writeFileSync(path, '*\n'));
}

/** Ids sort by time. Their random suffix separates runs that start in the same store in the same millisecond. */
export function createRunFolder(store: string, startedAt: Date): RunFolder {
  const time = startedAt.toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-');
  const id = `${time}${randomBytes(2).toString('hex')}`;
  const path = join(store, id);
  createStore(store);
  writing(path, () => {
    mkdirSync(path);
    // These folders can hold a dataset's text, and a store often lies inside a checkout.
    writeFileSync(join(path, '.gitignore'), 'logs/\nreferences/\nevals/\njobs/\n');
  });
  return { id, path };
}

export function saveFile(folder: RunFolder, name: string, text: string): void {
  const path = join(folder.path, name);
  writing(path, () => replaceFile(path, text));
}

export interface RecordsFile {
  append(records: RequestRecord[]): void;
  close(): void;
}

/** The file is kept open, because an open loop's sockets can use up every remaining file descriptor. */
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

export function copyInto(to: RunFolder, from: RunFolder, name: string): void {
  // The name comes from a stored run, which may come from an untrusted source.
  if (!/^(records|logs)\/[\w.=-]+$/.test(name))
    throw new StoreError(`${from.path} names a file outside itself.`);
  const path = join(to.path, name);
  writing(path, () => copyFileSync(join(from.path, name), path));
}

/**
 * Copies what servers and commands wrote. A file whose name is taken gets another, so that none is lost.
 * Returns those new names by the old ones.
 */
export function copyOutput(to: RunFolder, from: RunFolder): Map<string, string> {
  const renamed = new Map<string, string>();
  for (const name of filesUnder(from)) {
    let free = name;
    for (let copy = 2; existsSync(join(to.path, free)); copy++)
      free = name.replace(/(\.\w+)?$/, `.${copy}$1`);
    const path = join(to.path, free);
    writing(path, () => copyFileSync(join(from.path, name), path));
    if (free !== name) renamed.set(name, free);
  }
  return renamed;
}

/** Lists what servers and commands wrote, at any depth. Links are left out, since they may lead anywhere. */
export function filesUnder(folder: RunFolder): string[] {
  const walk = (path: string): string[] =>
    readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
      const own = join(path, entry.name);
      if (entry.isDirectory()) return walk(own);
      return entry.isFile() ? relative(folder.path, own) : [];
    });
  return OUTPUT_FOLDERS.map((name) => join(folder.path, name))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory())
    .flatMap(walk);
}

/** Lists the files of attempts and checks, from the run's folder. */
export function attemptNamesIn(folder: RunFolder): string[] {
  return [ATTEMPTS, CHECKS].flatMap((under) =>
    namesIn(join(folder.path, under))
      .filter((name) => /^\w[\w-]*\.json$/.test(name))
      .map((name) => `${under}/${name}`),
  );
}

/** Lists a folder that may not have been made yet. */
export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

export interface LogFile {
  /** The name is relative to the run's folder. */
  name: string;
  write(text: string): void;
  close(): void;
}

const MAX_LOG_BYTES = 256 * 2 ** 20;

/** A log is cut short if it grows too long or the disk fills up, because results matter more. */
export function openLog(folder: RunFolder, title: string): LogFile {
  const stem = title.replace(/[^\w.=-]+/g, '_').slice(0, 120);
  let number = 1;
  while (existsSync(join(folder.path, `logs/${stem}-${number}.log`))) number++;
  const name = `logs/${stem}-${number}.log`;
  const path = join(folder.path, name);
  const file = writing(path, () => openSync(path, 'a'));

  let room = MAX_LOG_BYTES;
  return {
    name,
    write(text) {
      if (room <= 0) return;
      room -= Buffer.byteLength(text);
      try {
        appendFileSync(file, room > 0 ? text : '[cut short at 256 MiB]\n');
      } catch {
        room = 0;
      }
    },
    close: () => closeSync(file),
  };
}

function writing<Result>(path: string, write: () => Result): Result {
  try {
    mkdirSync(dirname(path), { recursive: true });
    return write();
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '');
    throw new StoreError(
      isFull
        ? `there is no room for ${path}: the disk is full, or a quota is used up. Cells saved before it are whole.`
        : `cannot write ${path} (${messageOf(error)}). Choose another --out.`,
    );
  }
}
