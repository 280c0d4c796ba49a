/** What a first suite needs to know of the repository that it is written into. */

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, normalize } from 'node:path';
import { git, rootOf } from '../../core/base/git.ts';

export interface Repository {
  root: string;
  /** The branch that changes are merged into. */
  branch: string;
}

/** Resolves the links in an absolute path whose last parts may not exist yet. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

export async function findRepository(folder: string): Promise<Repository | undefined> {
  if (!existsSync(folder)) return findRepository(dirname(folder));
  const root = await rootOf(folder).catch(() => undefined);
  if (!root) return undefined;

  const read = async (...args: string[]): Promise<string> =>
    (await git(root, args).catch(() => '')).split('\n')[0] ?? '';
  const remote = await read('symbolic-ref', '--short', 'refs/remotes/origin/HEAD');
  const localAmong = (...names: string[]): Promise<string> =>
    read('branch', '--list', '--format=%(refname:short)', ...names);
  const branch = remote
    ? (await localAmong(remote.replace('origin/', ''))) || remote
    : (await localAmong('main', 'master')) || (await read('branch', '--show-current'));
  return { root, branch: branch || 'main' };
}

/** Another commit's checkout has only tracked files, so it would lack such a path under the folder. */
export async function isUntracked(folder: string, path: string): Promise<boolean> {
  if (isAbsolute(path) || normalize(path).startsWith('..') || !existsSync(join(folder, path)))
    return false;
  return !(await git(folder, ['--literal-pathspecs', 'ls-files', '--', path]).catch(() => ''));
}
