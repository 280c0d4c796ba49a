/** Checks that the files which a master config refers to are there. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { uniqBy } from 'es-toolkit';
import type { Mistake } from '../../core/base/mistakes.ts';
import { describeMissingScript } from '../../run/preflight.ts';
import { watchFolder } from '../../run/suite/watch.ts';
import { readMaster } from './config.ts';
import { rootOf, runnerNamesOf, runnersBeside, scriptFor, watchedBy } from './jobs.ts';
import { hashSharedCode } from './shared-code.ts';

/** Throws if a `watch` pattern matches nothing, as planning does. */
export async function checkWatched(file: string): Promise<void> {
  const master = readMaster(file);
  const watch = watchFolder(rootOf(file));
  for (const [key, config] of master.configs) await watchedBy(file, key, config, watch);
  if (master.watch) await hashSharedCode(file);
}

/** These are only warnings, since a config can be planned without its launchers. */
export function missingLaunchers(file: string): Mistake[] {
  const root = rootOf(file);
  if (!existsSync(join(root, 'runners')))
    return [
      {
        file,
        message: `warning: ${root} has no runners/ with launchers, so "run" will refuse this config.`,
      },
    ];

  const runners = runnersBeside(file);
  const scripts = [...readMaster(file).configs.values()]
    .flatMap((config) => runnerNamesOf(config, runners))
    .map((runner) => scriptFor(file, runner));
  return uniqBy(scripts, ({ path }) => path)
    .filter(({ path }) => !existsSync(join(root, path)))
    .map((script) => ({ file, message: `warning: ${describeMissingScript(script, root)}` }));
}
