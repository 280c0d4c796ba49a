/** Finds and reads the traces of agents' sessions: a folder of files, one file, or a line each. */

import { hash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../../core/base/errors.ts';
import { hashFile, unreadable } from '../../../core/base/text-file.ts';
import { openContent } from '../dataset/content.ts';
import { openTable } from '../dataset/formats.ts';

const TRACE_FILE = /^[^.].*\.jsonl?(\.gz)?$/i;

/** A file that cannot be read is left to the reader of datasets, which says why. */
export async function holdsSessions(path: string): Promise<boolean> {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return true;
  const head = await openContent(path).then(
    (content) => content.head.toString('latin1'),
    () => '',
  );
  return /"requests"\s*:\s*\[/.test(head) && /"(block_size|hash_id_scope|api_time)"\s*:/.test(head);
}

/** Gives each file's path and the name that messages use, in the order of their names. */
export function traceFilesIn(path: string, name: string): [path: string, name: string][] {
  if (!statSync(path).isDirectory()) return [[path, name]];
  const files = readdirSync(path)
    .filter((file) => TRACE_FILE.test(file))
    .sort();
  if (files.length === 0)
    throw new UsageError(
      `${name} is a folder, and holds no .json or .jsonl files of agents' sessions.`,
    );
  return files.map((file) => [join(path, file), join(name, file)]);
}

export async function hashOfFiles(
  files: [string, string][],
  signal?: AbortSignal,
): Promise<string> {
  const hashes: string[] = [];
  for (const [path] of files) hashes.push(await hashFile(path, signal));
  return hash('sha256', hashes.join()).slice(0, 16);
}

/** `onTrace` gets each trace's data with its place, or else the error of a line that is not JSON. */
export async function readTraces(
  files: [string, string][],
  onTrace: (read: () => unknown, place: string) => void,
  signal?: AbortSignal,
): Promise<void> {
  for (const [path, name] of files) {
    const table = await openTable(path, name);
    await table
      .read(({ place, data, problem, leftOut }) => {
        signal?.throwIfAborted();
        const read = (): unknown => {
          if (problem) throw new UsageError(problem);
          return data;
        };
        if (!leftOut) onTrace(read, name + place);
      })
      .catch((error: unknown) => {
        signal?.throwIfAborted();
        throw error instanceof UsageError ? error : unreadable(name, error);
      });
  }
}
