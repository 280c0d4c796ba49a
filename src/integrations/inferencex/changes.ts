/** Finds the cells and evals of a master config that a change affects, or that its changelog entries ask for. */

import { uniq } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { inThePast } from '../../core/base/past.ts';
import { cellId } from '../../core/schema/ids.ts';
import { differencesBetween, type Reason } from '../../core/schema/reasons.ts';
import type { CellIdentity, Run } from '../../core/schema/run.ts';
import type { RunPlan, SuiteOrigin } from '../../core/schema/run-plan.ts';
import { Changelog } from '../../run/changelog/changelog.ts';
import {
  type ChangelogEntry,
  covers,
  matchesKey,
  reasonsFrom,
} from '../../run/changelog/entries.ts';
import type { RunContext } from '../../run/context.ts';
import type { Changes } from '../../run/select/changes.ts';
import { launchedCellsChangedSince, subjectOfLauncher } from '../../run/select/launchers.ts';
import { publishedOf } from '../../run/select/selection.ts';
import { unhashedFiles } from '../../run/select/unhashed.ts';
import type { SuiteOptions } from '../../run/suite/plan.ts';
import { type Eval, evalsAmong, evalsAskedBy } from './evals.ts';
import { type Job, readJobs } from './jobs.ts';
import { sharedCodeSince } from './shared-code.ts';

export interface MasterChanges {
  cells: Changes;
  evals: (Eval & { reasons: Reason[] })[];
}

/** Compares the jobs' settings and scripts with those at a commit. */
export async function editsSince(file: string, ref: string, jobs: Job[]): Promise<Changes> {
  const before = (await inThePast(file, ref, readJobs)) ?? [];
  const workOf = ({ recipe }: Job, { fingerprint }: CellIdentity): string =>
    JSON.stringify([fingerprint, unhashedFiles(recipe.watched)]);
  const known = new Set(before.flatMap((job) => job.cells.map((cell) => workOf(job, cell))));
  const recipes = new Map(
    before.flatMap(({ recipe, cells }) => cells.map((cell) => [cellId(cell), recipe])),
  );
  const changes: Changes = new Map();
  for (const job of jobs) {
    for (const id of job.cells.filter((cell) => !known.has(workOf(job, cell))).map(cellId)) {
      const old = recipes.get(id);
      changes.set(id, old ? differencesBetween(old, job.recipe) : [{ kind: 'new' }]);
    }
  }
  return changes;
}

/** The plan must have the jobs' launchers for throughput. */
export async function changesSince(
  ref: string,
  jobs: Job[],
  plan: RunPlan,
  { baselineStore = plan.out }: Pick<SuiteOptions, 'baselineStore'>,
  context: RunContext,
): Promise<MasterChanges> {
  const { path, stores } = plan.suite as SuiteOrigin;
  const changelog = await Changelog.of(path);
  const byKey = groupBy(jobs, ({ key }) => key);
  const entries = new Map<string, ChangelogEntry[]>();

  if (ref === 'published') {
    const published = await publishedOf(plan, baselineStore, context);
    for (const [key, own] of byKey) {
      const run = lastEvaluated(published, own);
      entries.set(key, run ? await changelog.sinceRun(run.provenance) : []);
    }
    const cells = await launchedCellsChangedSince(published, plan, context);
    return { cells, evals: evalsFor(byKey, entries, cells) };
  }

  const added = await changelog.sinceRef(ref);
  const cells = await editsSince(path, ref, jobs);
  const shared = await sharedCodeSince(path, ref, stores);
  for (const launcher of plan.launchers) {
    const reasons = [
      ...(launcher.hasSharedCode ? shared : []),
      ...reasonsFrom(added, subjectOfLauncher(launcher)),
    ];
    for (const id of reasons.length > 0 ? launcher.cells.map(cellId) : [])
      cells.set(id, [...(cells.get(id) ?? []), ...reasons]);
    entries.set(launcher.family, added);
  }
  return { cells, evals: evalsFor(byKey, entries, cells) };
}

/** Finds the newest run with a passed eval of these jobs, or else with one of their cells. */
function lastEvaluated(published: Run[], jobs: Job[]): Run | undefined {
  const names = new Set(jobs.flatMap(({ cells }) => cells.map(({ server }) => server)));
  return (
    published.find(({ checks }) =>
      checks?.some(({ server, outcome }) => names.has(server) && outcome === 'passed'),
    ) ?? published.find(({ cells }) => cells.some(({ server }) => names.has(server)))
  );
}

/**
 * An entry decides which evals its keys get. A changed cell that no entry accounts for gives its key the usual
 * ones. `entries` has those that are new to each key.
 */
function evalsFor(
  byKey: Map<string, [Job, ...Job[]]>,
  entries: Map<string, ChangelogEntry[]>,
  cells: Changes,
): MasterChanges['evals'] {
  const isCovered = (entry: ChangelogEntry, { key, entry: { isl } }: Job): boolean =>
    covers(entry, { key, kind: 'check', scenario: isl ? 'fixed-seq-len' : 'agentic-coding' });
  const claimed = new Set<Job>();
  const claim = (asker: ChangelogEntry): Job['entry'][] =>
    asker['config-keys']
      .flatMap((pattern) => [...byKey.keys()].filter((key) => matchesKey(pattern, key)))
      .flatMap((key) => (entries.get(key)?.includes(asker) && byKey.get(key)) || [])
      .filter((job) => isCovered(asker, job) && !claimed.has(job) && claimed.add(job))
      .map(({ entry }) => entry);
  const asked = evalsAskedBy(uniq(uniq([...entries.values()]).flat()), claim).map(
    ({ asker: { description }, ...one }) => ({
      ...one,
      reasons: [{ kind: 'changelog', description: description[0] ?? '' } as const],
    }),
  );

  const unexplained = [...byKey].flatMap(([key, jobs]) => {
    const own = jobs.filter((job) => !entries.get(key)?.some((entry) => isCovered(entry, job)));
    const hasChanged = own.some((job) => job.cells.some((cell) => cells.has(cellId(cell))));
    return hasChanged ? evalsAmong(own.map(({ entry }) => entry)) : [];
  });
  return [
    ...asked,
    ...unexplained.map((one) => ({ ...one, reasons: [{ kind: 'server-changed' } as const] })),
  ];
}
