import { cpSync, existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { omit } from 'es-toolkit';
import { excerpt } from '../format/text.ts';
import { messageOf, UsageError } from './errors.ts';
import { outputOf } from './programs.ts';
import { withTemporaryFolder } from './temporary-folder.ts';
import type { Environment } from './variables.ts';

/** These are the variables of `git rev-parse --local-env-vars` that name a part of a repository. */
const REPOSITORY_VARIABLES = [
  'GIT_DIR',
  'GIT_WORK_TREE',
  'GIT_IMPLICIT_WORK_TREE',
  'GIT_COMMON_DIR',
  'GIT_INDEX_FILE',
  'GIT_OBJECT_DIRECTORY',
  'GIT_ALTERNATE_OBJECT_DIRECTORIES',
  'GIT_CONFIG',
  'GIT_GRAFT_FILE',
  'GIT_SHALLOW_FILE',
  'GIT_PREFIX',
];

export const LINK_MODE = '120000';
export const SUBMODULE_MODE = '160000';

/** Git sets these variables for a hook. With them, a command in any folder would act on the hook's repository. */
export function withoutRepository(env: Environment): Environment {
  return omit(env, REPOSITORY_VARIABLES);
}

export async function git(folder: string, args: string[], env?: Environment): Promise<string> {
  return (await gitBytes(folder, args, env)).toString();
}

export async function gitBytes(folder: string, args: string[], env?: Environment): Promise<Buffer> {
  const command = args.find((word, at) => !word.startsWith('-') && args[at - 1] !== '-c');
  const run = (variables?: Environment): Promise<Buffer> =>
    outputOf('git', args, {
      cwd: folder,
      env: { ...withoutRepository(process.env), ...env, ...variables },
    }).catch((error: unknown) => {
      throw new UsageError(`git ${command}: ${excerpt(messageOf(error), 300)}`);
    });
  if (command !== 'diff') return run();

  // `git diff` rewrites the index even with --no-optional-locks, so it gets a copy.
  const index = await gitPath(folder, 'index');
  return withTemporaryFolder('tokendyno-index-', (scratch) => {
    const copy = join(scratch, 'index');
    if (existsSync(index)) cpSync(index, copy, { preserveTimestamps: true });
    return run({ GIT_INDEX_FILE: copy });
  });
}

/** Gives the absolute path of a file in the git folder of the checkout that holds `folder`. */
export async function gitPath(folder: string, name: string): Promise<string> {
  return resolve((await git(folder, ['rev-parse', '--absolute-git-dir'])).trim(), name);
}

/** Gives the root of the checkout that holds the folder, without links in its path. */
export async function rootOf(folder: string): Promise<string> {
  const root = await git(folder, ['rev-parse', '--show-toplevel']).catch((error: unknown) => {
    throw new UsageError(
      `${resolve(folder)} is not in a git repository that can be read, so there is no other commit. Use a clone that has its .git folder. ${messageOf(error)}`,
    );
  });
  return realpathSync(root.trim());
}

/** Lists a commit's files, links and submodules. Their names start at the root of the checkout. */
export async function treeOf(
  root: string,
  commit: string,
): Promise<{ mode: string; object: string; name: string }[]> {
  const listed = await git(root, ['ls-tree', '-r', '-z', commit]);
  return [...listed.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g)].map(
    ([, mode = '', object = '', name = '']) => ({ mode, object, name }),
  );
}

const DEFAULT_BRANCHES = ['main', 'master'];

/** Resolves a ref to a commit. As in `git diff`, `main...` means the commit where this branch left `main`. */
export async function resolveCommit(folder: string, ref: string): Promise<string> {
  const [, other, own] = /^(.+)\.\.\.(.*)$/.exec(ref) ?? [];
  if (other) return mergeBase(folder, other, own || 'HEAD');
  const found = await findCommit(folder, ref);
  if (found) return found;

  await rootOf(folder);
  const unknown = `git knows no commit "${ref}".`;
  if (/\.\.|^-/.test(ref))
    throw new UsageError(
      `${unknown} Name one commit, or write "main..." for the one where this branch left main.`,
    );
  if (/[~^]/.test(ref) && !(await isShallow(folder)))
    throw new UsageError(`${unknown} Check its spelling, and that the history is that long.`);
  if (await findCommit(folder, `origin/${ref}`))
    throw new UsageError(`${unknown} It knows "origin/${ref}", so name that.`);
  const usual = DEFAULT_BRANCHES.find((branch) => branch !== ref);
  if (usual && DEFAULT_BRANCHES.includes(ref) && (await findCommit(folder, usual)))
    throw new UsageError(`${unknown} It knows "${usual}", so name that.`);
  const name = ref.replace(/^origin\//, '');
  const fetch = /[~^]/.test(ref)
    ? '--unshallow'
    : /^[\da-f]{40}$/.test(ref)
      ? `origin ${ref}`
      : `origin ${name}:${ref === name ? ref : `refs/remotes/${ref}`}`;
  const advice = (await isShallow(folder))
    ? 'This is a shallow clone, so fetch it first'
    : 'Check its spelling, or fetch it first';
  throw new UsageError(`${unknown} ${advice}: git fetch ${fetch}`);
}

async function findCommit(folder: string, ref: string): Promise<string> {
  const query = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`];
  return (await git(folder, query).catch(() => '')).trim();
}

async function isShallow(folder: string): Promise<boolean> {
  return (await git(folder, ['rev-parse', '--is-shallow-repository'])).trim() === 'true';
}

async function mergeBase(folder: string, ref: string, own: string): Promise<string> {
  const other = await resolveCommit(folder, ref);
  const found = await git(folder, ['merge-base', await resolveCommit(folder, own), other]).catch(
    () => '',
  );
  if (found) return found.trim();
  throw new UsageError(
    (await isShallow(folder))
      ? `this shallow clone does not reach back to where ${own} left "${ref}". Fetch the history first: git fetch --unshallow. On GitHub, give the checkout "fetch-depth: 0".`
      : `${own} and "${ref}" have no commit in common. Name a commit, without the dots.`,
  );
}

/** Untracked files are left out, since the store is often among them. */
export async function isDirty(folder: string): Promise<boolean> {
  return (await git(folder, ['--no-optional-locks', 'status', '--porcelain', '-uno'])) !== '';
}

/** Lists the commits that git knows and that are not ancestors of `head`. */
export async function unmergedCommits(
  folder: string,
  head: string | undefined,
): Promise<Set<string>> {
  if (!head || !/^\w+$/.test(head)) return new Set();
  const listed = await git(folder, ['rev-list', '--all', '--not', head]).catch(() => '');
  return new Set(listed ? listed.trim().split('\n') : []);
}

/** Lists a commit and its ancestors, each before its own ancestors. The list is empty if git does not know it. */
export async function lineageOf(folder: string, commit: string): Promise<string[]> {
  const listed = await git(folder, ['rev-list', '--date-order', commit, '--']).catch(() => '');
  return listed ? listed.trim().split('\n') : [];
}

/** Lists the paths that a file had before it was renamed, latest first. They are relative to the checkout's root. */
export async function formerPathsOf(file: string): Promise<string[]> {
  const ask = (...args: string[]): Promise<string> => git(dirname(file), args).catch(() => '');
  const own = (await ask('rev-parse', '--show-prefix')).trim() + basename(file);
  const fields = (
    await ask('diff', '--find-renames', '--diff-filter=R', '--name-status', '-z', 'HEAD')
  ).split('\0');
  const committed = fields.find((_, at) => at % 3 === 1 && fields[at + 1] === own) ?? own;
  const log = await ask(
    'log',
    '--follow',
    '--diff-filter=R',
    '--name-status',
    '--format=',
    '-z',
    '--',
    `:/${committed}`,
  );
  const earlier = log.split('\0').filter((_, at) => at % 3 === 1);
  return [committed, ...earlier].filter((path) => path !== own);
}

export interface CommitGraph {
  head?: string;
  /** Each commit that the checkout knows has an entry, with its first parent first. */
  parents: Map<string, string[]>;
}

/** Outside a checkout the graph is empty. */
export async function readCommitGraph(folder: string): Promise<CommitGraph> {
  const ask = (...args: string[]): Promise<string> => git(folder, args).catch(() => '');
  const [head, listed] = await Promise.all([
    ask('rev-parse', '--verify', 'HEAD'),
    ask('rev-list', '--all', '--parents'),
  ]);
  const parents = new Map<string, string[]>();
  for (const line of listed.split('\n')) {
    const [commit, ...own] = line.split(' ');
    if (commit) parents.set(commit, own);
  }
  return { head: head.trim() || undefined, parents };
}

/** Lists the renames from one of these paths to another, oldest first. The paths start at the checkout's root. */
export async function renamesAmong(folder: string, paths: string[]): Promise<string[][]> {
  const log = await git(folder, [
    ...[
      'log',
      '--reverse',
      '--find-renames',
      '--diff-filter=R',
      '--name-status',
      '--format=',
      '-z',
    ],
    '--',
    ...paths.map((path) => `:(top,literal)${path}`),
  ]).catch(() => '');
  const fields = log.split('\0');
  return fields.flatMap((to, at) => (at % 3 === 2 ? [[String(fields[at - 1]), to]] : []));
}
