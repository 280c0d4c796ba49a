/** Keeps a checkout of each commit that was measured, with what its setup has built. */

import { existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { git } from '../../core/base/git.ts';
import type { Environment } from '../../core/base/variables.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';

export function buildCacheOf(env: Environment): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tokendyno', 'builds');
}

/**
 * Resolves to the counterpart of `folder` in a checkout of the commit. That is a clone which borrows
 * the repository's objects, so nothing is registered in the user's repository.
 */
export async function checkOut(folder: string, commit: string, env: Environment): Promise<string> {
  const root = realpathSync((await git(folder, ['rev-parse', '--show-toplevel'])).trim());
  const prefix = (await git(folder, ['rev-parse', '--show-prefix'])).trim();
  const home = join(buildCacheOf(env), hashOf({ root }));
  const checkout = join(home, commit);
  if (!existsSync(checkout)) {
    mkdirSync(home, { recursive: true });
    const unfinished = mkdtempSync(join(home, 'unfinished-'));
    try {
      await git(home, ['clone', '--quiet', '--shared', '--no-checkout', root, unfinished]);
      await git(unfinished, ['checkout', '--quiet', '--detach', commit]);
      renameSync(unfinished, checkout);
    } finally {
      rmSync(unfinished, { recursive: true, force: true });
    }
  }
  return join(checkout, prefix);
}
