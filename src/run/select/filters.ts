/** Applies `--only`, `--server`, `--workload` and `--where`. */

import { UsageError } from '../../core/base/errors.ts';
import { globMatcher } from '../../core/base/glob.ts';
import { suggest } from '../../core/base/suggest.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import type { CellIdentity } from '../../core/schema/run.ts';
import type { PlannedLauncher, PlannedServer } from '../../core/schema/run-plan.ts';

/** A cell must match every filter that is given, and within a filter any of its globs. */
export interface Filters {
  only?: 'cells' | 'checks';
  servers?: string[];
  workloads?: string[];
  /** The keys are `concurrency`, `rate`, matrix variables or labels. */
  where?: Record<string, string[]>;
}

type Deployed = PlannedServer | PlannedLauncher;
type Facts = (server: Deployed, cell?: CellIdentity) => unknown[];

/** Returns the ids of the cells and checks that match. A check has no workload or load to match. */
export function idsMatching(servers: Deployed[], filters: Filters): Set<string> {
  const tests = [
    filters.only &&
      ((_: Deployed, cell?: CellIdentity) => (filters.only === 'cells') === (cell !== undefined)),
    filters.servers &&
      testFor('server', filters.servers, servers, ({ name, family }) => [family, name]),
    filters.workloads &&
      testFor('workload', filters.workloads, servers, (_, cell) => [cell?.workload]),
    ...Object.entries(filters.where ?? {}).map(([key, globs]) =>
      testFor(key, globs, servers, ({ variables, labels }, cell) => [
        new Map(Object.entries({ ...labels, ...variables, ...cell?.load })).get(key),
      ]),
    ),
  ].filter((test) => test !== undefined);

  const ids = servers.flatMap((server) => [
    ...server.cells.filter((cell) => tests.every((test) => test(server, cell))).map(cellId),
    ...server.checks.filter(() => tests.every((test) => test(server))).map(checkId),
  ]);
  if (ids.length === 0) throw new UsageError('nothing matches all the filters together.');
  return new Set(ids);
}

function testFor(what: string, globs: string[], servers: Deployed[], factsOf: Facts) {
  const textsOf = (server: Deployed, cell?: CellIdentity): string[] =>
    factsOf(server, cell).flatMap((fact) => (fact === undefined ? [] : String(fact)));
  const known = new Set(
    servers.flatMap((server) =>
      [undefined, ...server.cells].flatMap((cell) => textsOf(server, cell)),
    ),
  );

  const matching = new Set<string>();
  for (const glob of globs) {
    const found = [...known].filter(globMatcher([glob]));
    if (found.length === 0)
      throw new UsageError(`no cell has the ${what} "${glob}". ${suggest(glob, [...known])}`);
    for (const text of found) matching.add(text);
  }
  return (server: Deployed, cell?: CellIdentity): boolean =>
    textsOf(server, cell).some((text) => matching.has(text));
}
