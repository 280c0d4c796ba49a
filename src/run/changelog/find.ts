/** Finds the changelog of a suite or a master config, in the work tree or at a commit. */

import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { rootOf } from '../../core/base/git.ts';
import { textAt } from '../../core/base/past.ts';
import { readTextFile } from '../../core/base/text-file.ts';

export const CHANGELOG = 'perf-changelog.yaml';
export const MAX_CHANGELOG_MIB = 16;

export function readChangelog(file: string): string {
  return existsSync(file) ? readTextFile(file, MAX_CHANGELOG_MIB) : '';
}

/** Lists where a file's changelog may lie, nearest first: beside it, one folder up, and at the checkout's root. */
export async function changelogPlacesFor(file: string): Promise<string[]> {
  const folder = realpathSync(dirname(resolve(file)));
  const root = await rootOf(folder).catch(() => undefined);
  const folders = folder === root ? [folder] : [folder, dirname(folder), root ?? folder];
  return uniq(folders).map((one) => relative('.', join(one, CHANGELOG)));
}

/** Reads the first of these places that the commit has, so a changelog that was moved or deleted is found too. */
export async function changelogAt(
  commit: string,
  places: string[],
): Promise<{ file: string; text: string } | undefined> {
  for (const file of places) {
    const text = await textAt(commit, file);
    if (text !== undefined) return { file, text };
  }
  return undefined;
}
