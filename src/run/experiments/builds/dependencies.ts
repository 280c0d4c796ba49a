/** Finds the virtual environments and `node_modules` of the working tree that another commit can use too. */

import { existsSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { git } from '../../../core/base/git.ts';
import { isWithin } from '../../../core/base/paths.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import { namesIn } from '../../../core/store/run-folder.ts';
import { find } from '../sides/named-paths.ts';
import { packagesBeside } from '../sides/python-packages.ts';

interface Installer {
  owns(folder: string): boolean;
  /** Matches the paths of the files that say which packages to install. */
  manifest: RegExp;
  /** Lists the local paths that the folder's packages come from. */
  sourcesOf(folder: string): string[];
}

const INSTALLERS: Installer[] = [
  {
    owns: (folder) => ['pyvenv.cfg', 'conda-meta'].some((name) => existsSync(join(folder, name))),
    manifest:
      /(requirements|constraints).*\.(txt|in)$|(^|\/)(environment.*\.ya?ml|(pyproject|pylock|pixi)\.toml|setup\.(py|cfg)|Pipfile|.*\.lock)$/,
    sourcesOf: (folder) =>
      packagesBeside(join(folder, 'bin/python'), undefined).flatMap(({ sources }) => sources),
  },
  {
    owns: (folder) => basename(folder) === 'node_modules',
    manifest: /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|.*\.lock)$/,
    // A workspace's package is a link.
    sourcesOf: (folder) =>
      namesIn(folder).flatMap((name) =>
        name.startsWith('@') ? pathsIn(join(folder, name)) : join(folder, name),
      ),
  },
];

/**
 * Looks beside the suite and in the folders above it. An installation is left out if it holds any of
 * the repository's own code, or if the commit asks for other packages, since either would hide a change.
 */
export async function unchangedDependenciesOf(checkout: Checkout): Promise<string[]> {
  const { commit, root, folder, workingTree } = checkout;
  const steps = relative(root, folder).split('/').filter(Boolean);
  const installations = [[], ...steps.map((_, at) => steps.slice(0, at + 1))]
    .map((path) => join(workingTree, ...path))
    .flatMap(pathsIn)
    .flatMap((path) => {
      const installer = INSTALLERS.find(({ owns }) => owns(path));
      return installer ? { path, installer } : [];
    });
  if (installations.length === 0) return [];

  const listed = await git(workingTree, [
    'diff',
    '--name-only',
    '--no-renames',
    '-z',
    commit,
    '--',
  ]);
  const changed = listed.split('\0');
  return installations
    .filter(({ path }) => {
      // A commit that tracks the folder has its own. A link is one that this run has made.
      const own = join(root, relative(workingTree, path));
      return !existsSync(own) || find(own)?.path === find(path)?.path;
    })
    .filter(({ installer }) => !changed.some((name) => installer.manifest.test(name)))
    .filter(({ path, installer }) =>
      installer.sourcesOf(path).every((source) => {
        const real = find(source)?.path ?? source;
        return isWithin(path, real) || !isWithin(workingTree, real);
      }),
    )
    .map(({ path }) => path);
}

function pathsIn(folder: string): string[] {
  return namesIn(folder).map((name) => join(folder, name));
}
