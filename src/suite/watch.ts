import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { glob } from 'tinyglobby';
import { Memo } from '../base/collections.ts';
import { unreadable } from '../base/text-file.ts';

/** The hash of each file that a pattern matches, by its path from the suite's folder. */
export type Watcher = (pattern: string) => Promise<Record<string, string>>;

/** What tools leave in a watched folder, and would differ from one checkout to the next. */
export const UNWATCHED = ['**/.git/**', '**/__pycache__/**', '**/node_modules/**', '**/.DS_Store'];

export function watchFolder(folder: string): Watcher {
  const found = new Memo<Promise<Record<string, string>>>();
  return (pattern) =>
    found.get(pattern, async () => {
      const path = resolve(folder, pattern);
      const files = statSync(path, { throwIfNoEntry: false })?.isFile()
        ? [relative(folder, path)]
        : await glob(pattern, { cwd: folder, dot: true, ignore: UNWATCHED });

      const hashes: [string, string][] = [];
      for (const file of files.sort()) hashes.push([file, await hashFile(resolve(folder, file))]);
      return Object.fromEntries(hashes);
    });
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  return hash.digest('hex').slice(0, 16);
}
