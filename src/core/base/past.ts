/** Reads a checkout as it was at an earlier commit, without touching its work tree or its index. */

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from './errors.ts';
import { git, gitBytes, LINK_MODE, resolveCommit, rootOf, SUBMODULE_MODE, treeOf } from './git.ts';
import { withTemporaryFolder } from './temporary-folder.ts';

/**
 * Calls `read` with the path of `file` in a temporary mirror of the file system. Files that changed since
 * `ref` have their old content there. Everything else is a link, so that ignored files and files outside
 * the checkout are found too.
 */
export async function withCheckout<Result>(
  file: string,
  ref: string,
  read: (path: string) => Result | Promise<Result>,
): Promise<Result> {
  const folder = realpathSync(dirname(resolve(file)));
  const commit = await resolveCommit(folder, ref);
  const root = await rootOf(folder);
  const differing = await differencesSince(commit, root);

  return withTemporaryFolder('tokendyno-past-', async (mirror) => {
    linkAround(new Set(differing.keys()), mirror);
    for (const [path, old] of differing) {
      if (!old) continue;
      const place = join(mirror, path);
      // A link may have become a folder.
      rmSync(place, { recursive: true, force: true });
      if (old.isLink) symlinkSync(String(old.bytes).replace(/^\//, `${mirror}/`), place);
      else writeFileSync(place, old.bytes);
    }
    return read(join(differing.size > 0 ? mirror : '/', folder, basename(file)));
  });
}

/**
 * Maps each changed path to its old content, or to nothing if it is new. Unchanged links are included too,
 * because they would otherwise lead out of the mirror to the current files.
 */
type Differences = Map<string, { bytes: Buffer; isLink: boolean } | undefined>;

async function differencesSince(commit: string, root: string): Promise<Differences> {
  const list = async (...args: string[]): Promise<string[]> =>
    (await git(root, ['--no-optional-locks', ...args])).split('\0').filter(Boolean);
  const [changed, untracked, tree] = await Promise.all([
    list('diff', '--name-only', '--no-renames', '--ignore-submodules=none', '-z', commit, '--'),
    list('ls-files', '--others', '--exclude-standard', '--directory', '-z'),
    treeOf(root, commit),
  ]);

  const differing: Differences = new Map(
    [...changed, ...untracked].map((name) => [resolve(root, name), undefined]),
  );
  for (const { mode, object, name } of tree) {
    const path = resolve(root, name);
    const isLink = mode === LINK_MODE;
    if (!isLink && !differing.has(path)) continue;
    if (mode !== SUBMODULE_MODE) {
      const args = isLink ? ['blob', object] : ['--filters', `${commit}:${name}`];
      differing.set(path, { isLink, bytes: await gitBytes(root, ['cat-file', ...args]) });
    } else if (existsSync(join(path, '.git'))) {
      differing.delete(path);
      for (const entry of await differencesSince(object, path)) differing.set(...entry);
    }
  }
  return differing;
}

/** Works like `withCheckout`, but resolves to nothing if the file did not exist at `ref` or was not valid. */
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

/** Reads one file as it was at a commit, if it existed. Like `readTextFile`, it drops a byte order mark. */
export async function textAt(commit: string, file: string): Promise<string | undefined> {
  // Git would give the path that a link holds, and not the text that it leads to.
  const path = existsSync(file) ? realpathSync(file) : resolve(file);
  const object = `${commit}:./${basename(path)}`;
  return gitBytes(dirname(path), ['cat-file', '--filters', '--end-of-options', object]).then(
    (bytes) => new TextDecoder().decode(bytes),
    () => undefined,
  );
}

/** Creates each parent folder of these paths in the mirror, and links every other entry of it to the real one. */
function linkAround(paths: Set<string>, mirror: string): void {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = dirname(path); !folders.has(folder); folder = dirname(folder))
      folders.add(folder);
  }
  for (const folder of folders) {
    mkdirSync(join(mirror, folder), { recursive: true });
    const isReal = lstatSync(folder, { throwIfNoEntry: false })?.isDirectory();
    for (const path of (isReal ? namesIn(folder) : []).map((name) => join(folder, name))) {
      if (!paths.has(path) && !folders.has(path)) symlinkSync(path, join(mirror, path));
    }
  }
}

/** On a shared machine, the user may not be allowed to list a folder above the checkout. */
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
