import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isWithin } from '../../core/base/paths.ts';

/** File names come from stored results, which may be untrusted, so they must not lead out of their folder. */
export function isFileInside(folder: { path: string }, name: string | undefined): name is string {
  const path = join(folder.path, name ?? '');
  return (
    existsSync(path) &&
    statSync(path).isFile() &&
    isWithin(realpathSync(folder.path), realpathSync(path))
  );
}
