/** Lists the commits that a bisection chooses from. */

import { UsageError } from '../../../core/base/errors.ts';
import { git, resolveCommit } from '../../../core/base/git.ts';
import type { Commit } from '../../../core/schema/bisection.ts';

/** Gives the good commit, and then those of the bad one's first parents that descend from it, oldest first. */
export async function commitsBetween(folder: string, good: string, bad: string): Promise<Commit[]> {
  const [first, last] = [await resolveCommit(folder, good), await resolveCommit(folder, bad)];
  if (first === last)
    throw new UsageError(`--good ${good} and --bad ${bad} are the same commit. Name two.`);

  const list = async (...args: string[]): Promise<Commit[]> => {
    const listed = await git(folder, ['rev-list', '--format=%P%x00%s', '--reverse', ...args, '--']);
    return [...listed.matchAll(/^commit (\w+)\n([\w ]*)\0([^\n]*)/gm)].map(
      ([, commit = '', parents = '', subject = '']) => ({
        commit,
        subject,
        is_merge: parents.includes(' ') || undefined,
      }),
    );
  };
  const range = `${first}..${last}`;
  const descendants = new Set((await list('--ancestry-path', range)).map(({ commit }) => commit));
  if (descendants.size === 0)
    throw new UsageError(
      `--good ${good} is not an ancestor of --bad ${bad}. Swap them, or give their merge base as --good. In a shallow clone, first run: git fetch --unshallow`,
    );
  const line = await list('--first-parent', range);
  return [...(await list('-1', first)), ...line.filter(({ commit }) => descendants.has(commit))];
}
