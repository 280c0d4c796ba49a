/** Reads a changelog's entries, each with the time that it reached the branch. */

import { basename, dirname } from 'node:path';
import { git } from '../../core/base/git.ts';
import { MistakesError } from '../../core/base/mistakes.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import type { Milestone } from '../../report/site/pages.ts';
import { checkChangelog } from '../changelog/rules.ts';

export async function readMilestones(file: string): Promise<Milestone[]> {
  const { added, mistakes } = checkChangelog(readTextFile(file, 16), file, { base: '' });
  if (added.length === 0 && mistakes.length > 0) throw new MistakesError(mistakes);
  const blame = await git(dirname(file), [
    'blame',
    '--first-parent',
    '--line-porcelain',
    '--',
    basename(file),
  ]);
  const seconds = [...blame.matchAll(/^committer-time (\d+)$/gm)].map(([, time]) => Number(time));
  return added.map((entry) => ({
    date: new Date(1000 * (seconds[entry.line - 1] ?? 0)).toISOString(),
    keys: entry['config-keys'],
    description: entry.description,
    link: entry['pr-link'],
  }));
}
