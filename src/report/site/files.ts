import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';

/** File names come from stored results, which may be untrusted, so they must not lead out of their folder. */
export function isFileInside(folder: { path: string }, name: string | undefined): name is string {
  const path = join(folder.path, name ?? '');
  return (
    existsSync(path) &&
    statSync(path).isFile() &&
    realpathSync(path).startsWith(realpathSync(folder.path) + sep)
  );
}
