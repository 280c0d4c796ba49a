/** Turns a master config into a plan, in which the site's launchers do the measuring. */

import { uniqBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import type { PlannedLauncher } from '../../core/schema/run-plan.ts';
import { Changelog } from '../../run/changelog/changelog.ts';
import type { RunContext } from '../../run/context.ts';
import { newPlan } from '../../run/plan.ts';
import type { Changes } from '../../run/select/changes.ts';
import { idsMatching } from '../../run/select/filters.ts';
import { planNameOf } from '../../run/select/resume.ts';
import { narrow, narrowToChanges } from '../../run/select/selection.ts';
import { originOf, type Planner, type SuiteOptions } from '../../run/suite/plan.ts';
import { changesSince, editsSince } from './changes.ts';
import { selectsWorkBeside } from './entry-work.ts';
import { type Eval, evalsAmong } from './evals.ts';
import { type Job, readJobs, rootOf } from './jobs.ts';
import { evalLauncher, launchSettingsOf, throughputLauncher } from './launchers.ts';
import { hashSharedCode } from './shared-code.ts';

/** Gives the jobs whose settings or scripts differ from those at a commit, with only their changed cells. */
export async function selectMasterJobs(
  file: string,
  { changedSince }: { changedSince: string },
): Promise<{ jobs: Job[]; changes: Changes }> {
  const all = await readJobs(file);
  const changes = await editsSince(file, changedSince, all);
  const jobs = all
    .map((job) => ({ ...job, cells: job.cells.filter((cell) => changes.has(cellId(cell))) }))
    .filter(({ cells }) => cells.length > 0);
  return { jobs, changes };
}

export async function planMaster(
  file: string,
  options: SuiteOptions,
  context: RunContext,
): ReturnType<Planner> {
  const foreign = (['profiles', 'set', 'canary', 'against'] as const).find((name) => options[name]);
  if (foreign) throw new UsageError(`${foreign} does not go with an InferenceX config.`);
  const jobs = await readJobs(file, context.env.RUNNER_NAME);
  const settings = launchSettingsOf(file, context.env);
  const origin = await originOf(file, { ...options, order: 'alternate' }, context);
  const looksBack = options.changedSince === 'published' || options.reuse || options.resume;
  const selectsWork = selectsWorkBeside(file);
  const suite = {
    ...origin,
    sharedCode: await hashSharedCode(file, origin.stores),
    idleEntries: looksBack
      ? (await Changelog.of(file)).ids((entry) => !selectsWork(entry))
      : undefined,
  };
  const work = { name: planNameOf(suite.provenance), suite, folder: rootOf(file) };
  const measuring = jobs.map((job) => throughputLauncher(job, settings));

  const { changedSince: ref } = options;
  const changed =
    ref === undefined
      ? undefined
      : await changesSince(
          ref,
          jobs,
          newPlan({ ...work, launchers: measuring }, options),
          options,
          context,
        );

  const jobOf = new Map(jobs.map((job) => [job.entry, job]));
  const launcherOf = ({ source, asRun }: Eval): PlannedLauncher =>
    evalLauncher(jobOf.get(source) as Job, asRun, settings);
  const idOf = ({ checks }: PlannedLauncher): string => checks.map(checkId).join();
  const asked = (changed?.evals ?? []).map((one) => ({ ...one, launcher: launcherOf(one) }));
  const usual = [...groupBy(jobs, ({ key }) => key).values()]
    .flatMap((own) => evalsAmong(own.map(({ entry }) => entry)))
    .map(launcherOf);
  // The usual evals are always planned, so that a filter which names them is no mistake when none has changed.
  const evaluating = uniqBy([...asked.map(({ launcher }) => launcher), ...usual], idOf);
  const whole = newPlan({ ...work, launchers: [...measuring, ...evaluating] }, options);
  context.secrets.collect(whole);

  const ids = idsMatching(whole.launchers, options);
  const filtered = narrow(whole, ids);
  if (ref === undefined || !changed) return { plan: filtered, remarks: [] };
  const reasons = asked.map(({ launcher, reasons }) => [idOf(launcher), reasons] as const);
  const changes = new Map([...changed.cells, ...reasons].filter(([id]) => ids.has(id)));
  return { ...narrowToChanges(filtered, changes, ref), remarks: [] };
}
