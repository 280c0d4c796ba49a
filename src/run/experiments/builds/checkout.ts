/** Checks a commit out in the build cache. Nothing is registered in the user's repository. */

import { cpSync, existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { UsageError } from '../../../core/base/errors.ts';
import { git, gitPath, rootOf, SUBMODULE_MODE, treeOf } from '../../../core/base/git.ts';
import { isWithin } from '../../../core/base/paths.ts';
import { remarkerOf } from '../../../core/schema/events.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import type { RunContext } from '../../context.ts';
import {
  buildCacheOf,
  claimEntry,
  emptyEntry,
  entryOf,
  pruneBuilds,
  readState,
  updateState,
} from './build-cache.ts';

/**
 * The checkout's `folder` is the counterpart of the given one, from which the `shared` paths start
 * too. No other run uses the checkout until the context closes.
 */
export async function checkOut(
  folder: string,
  commit: string,
  shared: string[],
  context: RunContext,
): Promise<Checkout> {
  const workingTree = await rootOf(folder);
  const prefix = relative(workingTree, realpathSync(folder));
  const links = shared.map((path) => relative(workingTree, resolve(workingTree, prefix, path)));
  for (const link of links) await requireUntracked(link, workingTree);

  const root = await context.checkouts.get([workingTree, commit], () =>
    prepareEntry(workingTree, commit, links, context),
  );
  mkdirSync(join(root, prefix), { recursive: true });
  return {
    commit,
    root,
    folder: join(root, prefix),
    workingTree,
    shared: links.map((link) => join(workingTree, link)),
  };
}

/** Gives the checkout more of the working tree's paths, until the next run prepares it. */
export function shareAlso(paths: string[], checkout: Checkout): Checkout {
  const { root, workingTree, shared } = checkout;
  const links = paths.map((path) => relative(workingTree, path));
  const entry = entryOf(root);
  // The links are noted first, so that a kill leaves none that the next run does not remove.
  updateState(entry, { links: [...(readState(entry)?.links ?? []), ...links] });
  for (const link of links) makeLink(link, root, workingTree);
  return { ...checkout, shared: [...shared, ...paths] };
}

/** Says whether a link was made. */
function makeLink(link: string, root: string, workingTree: string): boolean {
  const [target, path] = [join(workingTree, link), join(root, link)];
  if (!existsSync(target) || existsSync(path)) return false;
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
  return true;
}

async function requireUntracked(path: string, workingTree: string): Promise<void> {
  const target = join(workingTree, path);
  const holdsTracked = isWithin(workingTree, target)
    ? await git(workingTree, ['ls-files', '--', `:(literal)${path || '.'}`])
    : isWithin(target, workingTree);
  if (holdsTracked)
    throw new UsageError(
      `shared: git tracks files in ${path || '.'}, and each commit must have its own. Name only what is untracked or ignored.`,
    );
}

async function prepareEntry(
  workingTree: string,
  commit: string,
  links: string[],
  context: RunContext,
): Promise<string> {
  const cache = buildCacheOf(context.env);
  // Build tools look for modules and settings in the folders above their own.
  if (isWithin(workingTree, cache))
    throw new UsageError(
      `the build cache ${cache} is inside the working tree. Set TOKENDYNO_BUILDS to a folder outside it.`,
    );
  const { entry, held } = claimEntry(cache, workingTree, commit);
  context.onClose(held.release);

  // The checkout lies as deep in its entry as the links climb, so that they stay inside the entry.
  const depth = Math.max(0, ...links.map((link) => link.split('/').lastIndexOf('..') + 1));
  const parents = workingTree.split('/');
  const place = join(entry, 'tree', ...parents.slice(parents.length - depth));
  const state = readState(entry);
  const kept = state && !state.isUnfinished && existsSync(join(place, '.git')) ? state : undefined;
  if (!kept) emptyEntry(entry);
  const usedAt = new Date().toISOString();
  updateState(entry, { repository: workingTree, commit, usedAt, isUnfinished: true });
  pruneBuilds(context.env, remarkerOf(context));

  const hasNewFiles = await populate(place, commit, await gitPath(workingTree, '.'), workingTree);
  const root = realpathSync(place);
  for (const link of kept?.links ?? []) rmSync(join(root, link), { recursive: true, force: true });
  const made = links.filter((link) => makeLink(link, root, workingTree));
  const built = kept && !hasNewFiles ? kept.built : {};
  updateState(entry, { isUnfinished: false, links: made, built });
  return root;
}

/**
 * Checks out the commit and its submodules, as far as they are not there yet, and says whether
 * anything was added. `source` is the git folder that has the commit, and `original` its work tree.
 */
async function populate(
  place: string,
  commit: string,
  source: string,
  original: string,
): Promise<boolean> {
  let hasNewFiles = !existsSync(join(place, '.git'));
  if (hasNewFiles) await borrow(place, commit, source);

  for (const { mode, object, name } of await treeOf(place, commit)) {
    if (mode !== SUBMODULE_MODE) continue;
    const own = join(original, name);
    const local = existsSync(join(own, '.git'))
      ? await gitPath(own, '.')
      : join(source, 'modules', (await submoduleNames(place)).get(name) ?? name);
    // A submodule that the user never fetched stays empty, as it is in the working tree.
    if (!existsSync(join(local, 'HEAD'))) continue;
    await inGitFolder(local, ['cat-file', '-e', object]).catch(() => {
      throw new UsageError(
        `the submodule ${name} is at ${object.slice(0, 7)} in ${commit.slice(0, 7)}, and its local clone lacks that commit. Fetch it: git -C ${existsSync(join(own, '.git')) ? own : local} fetch origin ${object}`,
      );
    });
    if (await populate(join(place, name), object, local, own)) hasNewFiles = true;
  }
  return hasNewFiles;
}

/** Maps each submodule's path to its name, under which git keeps its clone. */
async function submoduleNames(place: string): Promise<Map<string, string>> {
  const query = ['config', '--file', '.gitmodules', '--null', '--get-regexp', '\\.path$'];
  const listed = await git(place, query).catch(() => '');
  const pairs = [...listed.matchAll(/submodule\.([^\n]*)\.path\n([^\0]*)\0/g)];
  return new Map(pairs.map(([, name = '', path = '']) => [path, name]));
}

/** The work tree is named, since that of a removed submodule no longer exists. */
function inGitFolder(folder: string, args: string[]): Promise<string> {
  return git(folder, ['--git-dir=.', '--work-tree=.', ...args]);
}

/** Makes a repository that reads the source's objects. `git clone --shared` cannot do that for a shallow one. */
async function borrow(place: string, commit: string, source: string): Promise<void> {
  const ask = async (...args: string[]): Promise<string> =>
    (await inGitFolder(source, args)).trim();
  const common = resolve(source, await ask('rev-parse', '--git-common-dir'));
  const objects = await ask('rev-list', '--objects', '--no-walk', '--missing=print', commit);
  // A partial clone fetches the files that it lacks, all at once, when a diff needs them.
  if (/^\?/m.test(objects)) {
    const nothing = await ask('hash-object', '-t', 'tree', '/dev/null');
    await ask('diff-tree', '-r', '--shortstat', nothing, commit);
  }

  mkdirSync(place, { recursive: true });
  const format = commit.length === 40 ? 'sha1' : 'sha256';
  await git(place, ['init', '--quiet', '--template=', `--object-format=${format}`]);
  const own = join(place, '.git');
  await writeFile(join(own, 'objects/info/alternates'), `${join(common, 'objects')}\n`);
  if (existsSync(join(common, 'shallow'))) cpSync(join(common, 'shallow'), join(own, 'shallow'));
  // Many builds take their version from the tags, and Git LFS takes its files from the origin.
  const tags = await ask('for-each-ref', '--format=%(objectname) %(refname)', 'refs/tags');
  if (tags) await writeFile(join(own, 'packed-refs'), `${tags}\n`);
  await git(place, ['config', 'remote.origin.url', common]);
  await git(place, ['-c', 'core.hooksPath=/dev/null', 'checkout', '--quiet', '--detach', commit]);
}
