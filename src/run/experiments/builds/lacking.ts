/** Says which files of the working tree a checkout lacks, since that is why most baselines fail. */

import { existsSync, readdirSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { SUBMODULE_MODE, treeOf } from '../../../core/base/git.ts';
import { isWithin } from '../../../core/base/paths.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import { launchCommandsOf, type Side, setupCommandsOf, wordsIn } from '../sides/named-paths.ts';

const MAX_NAMED = 5;

const HOW_TO_SHARE =
  'A checkout has only what git tracks at its commit. List data that both sides may use, such as weights, under "shared" in the suite, and let a setup build the rest.';

/** Gives those of the words that are paths in the working tree and not in the checkout. */
export function lackingAmong(words: string[], { root, folder, workingTree }: Checkout): string[] {
  const paths = words
    .filter((word) => !isAbsolute(word) || isWithin(root, word))
    .map((word) => resolve(folder, word));
  return uniq(paths)
    .filter((path) => !existsSync(path) && existsSync(join(workingTree, relative(root, path))))
    .map((path) => relative(folder, path));
}

export function describeLacking(paths: string[], { commit }: Checkout): string {
  return `The working tree has ${paths.slice(0, MAX_NAMED).join(', ')}, which the checkout of ${commit.slice(0, 7)} lacks. ${HOW_TO_SHARE}`;
}

/** Gives the likely causes of a failure in a checkout. */
export async function hintsFor(side: Side, checkout: Checkout): Promise<string> {
  const { root, commit } = checkout;
  const words = wordsIn(side, `${setupCommandsOf(side)}\n${launchCommandsOf(side)}`);
  const lacking = lackingAmong(words, checkout);
  const empty = (await treeOf(root, commit).catch(() => []))
    .filter(({ mode, name }) => mode === SUBMODULE_MODE && existsSync(join(root, name)))
    .filter(({ name }) => readdirSync(join(root, name)).length === 0)
    .map(({ name }) => name);
  const hints = [lacking.length > 0 ? describeLacking(lacking, checkout) : HOW_TO_SHARE];
  if (empty.length > 0)
    hints.push(
      `There is no local clone of the submodule ${empty.join(', ')}. If it is needed, run "git submodule update --init --recursive" on a commit that has it.`,
    );
  return hints.join(' ');
}
