/** A checkout as it was at a commit, without touching its work tree or its index. */
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from './errors.ts';
import { git, gitBytes, resolveCommit } from './git.ts';

/**
 * Calls `read` with the path that `file` has in a mirror of the file system. There, what has changed
 * since `ref` is as it was, and all else is a link, so that ignored and outside files are found too.
 */
export async function withCheckout<Result>(
  file: string,
  ref: string,
  read: (path: string) => Result | Promise<Result>,
): Promise<Result> {
  const folder = realpathSync(dirname(resolve(file)));
  const commit = await resolveCommit(folder, ref);
  const root = (await git(folder, ['rev-parse', '--show-toplevel'])).trim();
  const list = async (...args: string[]): Promise<string[]> =>
    (await git(root, ['--no-optional-locks', ...args])).split('\0').filter(Boolean);
  const diff = (filter: string): Promise<string[]> =>
    list(
      'diff',
      '--name-only',
      '--no-renames',
      '--ignore-submodules',
      '-z',
      `--diff-filter=${filter}`,
      commit,
      '--',
    );
  const [added, untracked, changed] = await Promise.all([
    diff('A'),
    list('ls-files', '--others', '--exclude-standard', '--directory', '-z'),
    diff('a'),
  ]);

  const mirror = mkdtempSync(join(tmpdir(), 'tokendyno-past-'));
  try {
    const differing = new Set(
      [...added, ...untracked, ...changed].map((path) => resolve(root, path)),
    );
    linkAround(differing, mirror);
    for (const path of changed) {
      mkdirSync(dirname(join(mirror, root, path)), { recursive: true });
      writeFileSync(
        join(mirror, root, path),
        await gitBytes(root, ['cat-file', '--filters', `${commit}:${path}`]),
      );
    }
    return await read(join(differing.size > 0 ? mirror : '/', folder, basename(file)));
  } finally {
    rmSync(mirror, { recursive: true, force: true });
  }
}

/** The same, but resolves to nothing if the file was not there or not valid. */
export function inThePast<Result>(
  file: string,
  ref: string,
  read: (path: string) => Result | Promise<Result>,
): Promise<Result | undefined> {
  return withCheckout(file, ref, async (old) => {
    try {
      return existsSync(old) ? await read(old) : undefined;
    } catch (error) {
      if (error instanceof UsageError) return undefined;
      throw error;
    }
  });
}

/** Makes each folder above these paths, and fills it with links to all but them. */
function linkAround(paths: Set<string>, mirror: string): void {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = dirname(path); !folders.has(folder); folder = dirname(folder))
      folders.add(folder);
  }
  for (const folder of folders) {
    mkdirSync(join(mirror, folder), { recursive: true });
    const isReal = statSync(folder, { throwIfNoEntry: false })?.isDirectory();
    for (const path of (isReal ? namesIn(folder) : []).map((name) => join(folder, name))) {
      if (!paths.has(path) && !folders.has(path)) symlinkSync(path, join(mirror, path));
    }
  }
}

/** On a shared machine, a folder above the checkout may not be open to listing. */
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
