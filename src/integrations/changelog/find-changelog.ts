import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { resolveCommit } from '../../core/base/git.ts';
import { changelogAt, changelogPlacesFor } from '../../run/changelog/find.ts';
import { kindOf } from './kind.ts';

/**
 * Finds the changelog among the files, or else near the first of them, where it is or where it was at `ref`.
 * A new one belongs at the root of the checkout. `base` is its text at `ref`, if it existed.
 */
export async function findChangelog(
  files: string[],
  ref: string,
): Promise<{ file: string; base?: string }> {
  const [first = '.'] = files;
  const commit = await resolveCommit(dirname(first), ref);
  const named = files.find((file) => kindOf(file) === 'changelog');
  const places = named ? [named] : await changelogPlacesFor(first);
  const old = await changelogAt(commit, places);
  return { file: places.find(existsSync) ?? old?.file ?? String(places.at(-1)), base: old?.text };
}
