/** Narrows a suite's plan by the user's filters, and by what has changed. */

import { formerPathsOf } from '../../core/base/git.ts';
import type { Given } from '../../core/options/option.ts';
import type { SELECTION } from '../../core/options/running.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import type { Run } from '../../core/schema/run.ts';
import type {
  PlannedLauncher,
  PlannedServer,
  RunPlan,
  SuiteOrigin,
} from '../../core/schema/run-plan.ts';
import { keysOfWork } from '../../core/store/attempts.ts';
import { nameMasterRuns } from '../../core/store/migrate.ts';
import { publishedIn, readPublished } from '../../core/store/published.ts';
import { followRenames, isSameSuite } from '../../judge/gates/eligible.ts';
import { relativeGatesOf } from '../../judge/gates/relative.ts';
import type { RunContext } from '../context.ts';
import { canaryFirst } from './canary.ts';
import { type Changes, changedSince, changedSincePublished, type Measured } from './changes.ts';
import { idsMatching } from './filters.ts';

export interface Selection {
  plan: RunPlan;
  /** With `changedSince`, this says why each cell or check is selected. */
  changes?: Changes;
}

export async function selectWork(
  whole: RunPlan,
  options: Given<typeof SELECTION>,
  context: RunContext,
  measured?: Measured,
): Promise<Selection> {
  // A gate between two servers can be judged only if both are measured.
  const pairs = gatedPairsIn(whole.servers);
  const ids = idsMatching(whole.servers, options);
  for (const [candidate, baseline] of pairs) if (ids.has(candidate)) ids.add(baseline);
  const filtered = narrow(whole, ids);

  const { changedSince: ref, baselineStore = whole.out } = options;
  if (ref === undefined) return { plan: filtered };
  const changes =
    ref === 'published'
      ? await changedSincePublished(
          await publishedOf(filtered, baselineStore, context),
          filtered,
          context,
          measured,
        )
      : await changedSince(ref, filtered, options);
  for (const id of pairs.filter((pair) => pair.some((one) => changes.has(one))).flat())
    if (!changes.has(id)) changes.set(id, [{ kind: 'counterpart' }]);
  return narrowToChanges(filtered, changes, ref);
}

/** The plan must select what the filters matched. */
export function narrowToChanges(filtered: RunPlan, changes: Changes, since: string): Selection {
  const compared = { since, work: filtered.selection };
  return { plan: { ...narrow(filtered, changes), compared }, changes };
}

/** Reads the published runs of the plan's own file, newest first. */
export async function publishedOf(
  plan: RunPlan,
  store: string,
  context: RunContext,
): Promise<Run[]> {
  const { path, provenance } = plan.suite as SuiteOrigin;
  // A damaged publication may have replaced any earlier one, so only later ones show that a cell is unchanged.
  const ids = publishedIn(store);
  const runs = readPublished(store, remarkerOf(context)).filter(({ id }, at) => id === ids[at]);
  followRenames(nameMasterRuns(runs, plan), await formerPathsOf(path), provenance.file);
  return runs.filter((run) => isSameSuite(run.provenance.suite, provenance));
}

/** The id of each cell that is gated against another server's, and the id of that one. */
function gatedPairsIn(servers: PlannedServer[]): [candidate: string, baseline: string][] {
  return servers.flatMap(({ cells, baseline }) =>
    cells.flatMap((cell): [string, string][] => {
      const { server, gates } = cell.peer ?? { server: baseline, gates: cell.gates };
      const isGated = server && relativeGatesOf(gates).length > 0;
      return isGated ? [[cellId(cell), cellId({ ...cell, server })]] : [];
    }),
  );
}

/** Selects the cells and checks that have these ids. */
export function narrow(plan: RunPlan, ids: Set<string> | Changes): RunPlan {
  const narrowed = <Own extends PlannedServer | PlannedLauncher>(own: Own): Own => ({
    ...own,
    cells: own.cells.filter((cell) => ids.has(cellId(cell))),
    checks: own.checks.filter((check) => ids.has(checkId(check))),
  });
  const servers = plan.servers.map(narrowed);
  const ordered = plan.canary ? canaryFirst(servers, plan.workloads) : servers;
  return { ...plan, selection: [...ordered, ...plan.launchers.map(narrowed)].flatMap(keysOfWork) };
}
