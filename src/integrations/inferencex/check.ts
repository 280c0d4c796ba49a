/** Checks that the files which a master config refers to are there. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { uniq, uniqBy } from 'es-toolkit';
import type { Mistake } from '../../core/base/mistakes.ts';
import { describeMissingScript } from '../../run/preflight.ts';
import { watchFolder } from '../../run/suite/watch.ts';
import { readMaster } from './config.ts';
import { expandConfig } from './expand.ts';
import {
  recipeFilesOf,
  rootOf,
  runnerNamesOf,
  runnersBeside,
  scriptFor,
  watchedBy,
} from './jobs.ts';
import { LAUNCH_MODULE } from './layout.ts';
import { hashSharedCode } from './shared-code.ts';

/** Throws if a `watch` pattern matches nothing, as planning does. */
export async function checkWatched(file: string): Promise<void> {
  const master = readMaster(file);
  const watch = watchFolder(rootOf(file));
  for (const [key, config] of master.configs) await watchedBy(file, key, config, watch);
  if (master.watch) await hashSharedCode(file);
}

/** These are only warnings, since a config can be planned without its launchers and recipes. */
export function missingLaunchers(file: string): Mistake[] {
  const root = rootOf(file);
  if (!['runners', LAUNCH_MODULE].some((path) => existsSync(join(root, path))))
    return [
      {
        file,
        message: `warning: ${root} has no runners/ with launchers, so "run" will refuse this config.`,
      },
    ];

  const runners = runnersBeside(file);
  const configs = [...readMaster(file).configs.values()];
  const scripts = configs
    .flatMap((config) => runnerNamesOf(config, runners))
    .map((runner) => scriptFor(file, runner));
  const recipes = configs
    .filter((config) => config['srt-recipe-dir'])
    .flatMap((config) => expandConfig(config, runners).flatMap(recipeFilesOf));
  const isMissing = (path: string): boolean => !existsSync(join(root, path));
  return [
    ...uniqBy(scripts, ({ path }) => path)
      .filter(({ path }) => isMissing(path))
      .map((script) => describeMissingScript(script, root)),
    ...uniq(recipes)
      .filter(isMissing)
      .map((path) => `the recipe ${join(root, path)} does not exist.`),
  ].map((problem) => ({ file, message: `warning: ${problem}` }));
}
