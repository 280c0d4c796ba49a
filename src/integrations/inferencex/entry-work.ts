/** Tells whether a changelog entry selects any cell or eval of a master config. */

import { readdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { once, uniq } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { type ChangelogEntry, matchesKey } from '../../run/changelog/entries.ts';
import { kindOf } from '../changelog/kind.ts';
import { readConfigs } from './config.ts';
import { evalsAskedBy } from './evals.ts';
import { type Entry, expandConfig } from './expand.ts';
import { runnersBeside } from './jobs.ts';

/** Gives the rows of each key. A config with mistakes has none, and the command that is given it reports them. */
function rowsIn(file: string): [key: string, rows: Entry[]][] {
  try {
    const runners = runnersBeside(file);
    return [...readConfigs([file])].map(([key, config]) => [key, expandConfig(config, runners)]);
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

/**
 * Gives a test of whether an entry asks for any work to be done again, which an `append-only` one never does. The
 * master configs of one folder share their launch code, so the keys of them all count.
 */
export function selectsWorkBeside(file: string): (entry: ChangelogEntry) => boolean {
  const keys = once(() => {
    const beside = readdirSync(dirname(file))
      .filter((name) => /\.ya?ml$/.test(name))
      .map((name) => resolve(dirname(file), name))
      .filter((other) => kindOf(other) === 'master');
    return uniq([resolve(file), ...beside]).flatMap(rowsIn);
  });
  return (entry) => {
    if (entry['append-only']) return false;
    const rows = keys()
      .filter(([key]) => entry['config-keys'].some((pattern) => matchesKey(pattern, key)))
      .flatMap(([, own]) => own)
      .filter(
        ({ isl }) =>
          entry['scenario-type']?.includes(isl ? 'fixed-seq-len' : 'agentic-coding') ?? true,
      );
    return entry['evals-only'] || entry['all-evals']
      ? evalsAskedBy([entry], () => rows).length > 0
      : rows.length > 0;
  };
}
