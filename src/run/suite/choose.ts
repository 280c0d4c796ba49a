/** Finds the servers that a suite's key names. */

import { UsageError } from '../../core/base/errors.ts';
import { globMatcher } from '../../core/base/glob.ts';
import { suggest } from '../../core/base/suggest.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';

/** A name stands for one server, or for all rows of a matrix. It may have the wildcards of `--server`. */
export function choose(servers: PlannedServer[], names: string[] | undefined): PlannedServer[] {
  if (!names) return servers;
  const known = new Set(servers.flatMap(({ family, name }) => [family, name]));
  const chosen = new Set(
    names.flatMap((name) => {
      const found = known.has(name) ? [name] : [...known].filter(globMatcher([name]));
      if (found.length === 0)
        throw new UsageError(`there is no server "${name}". ${suggest(name, [...known])}`);
      return found;
    }),
  );
  return servers.filter(({ name, family }) => chosen.has(name) || chosen.has(family));
}

/** Gives the rows that have the server's values for all the variables that they share with it. */
export function rowsLike(server: PlannedServer, rows: PlannedServer[]): PlannedServer[] {
  return rows.filter(({ variables }) =>
    Object.entries(variables).every(([name, value]) => (server.variables[name] ?? value) === value),
  );
}
