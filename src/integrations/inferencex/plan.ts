/** Turns a master config into a plan, in which the site's launchers do the measuring. */

import { resolve } from 'node:path';
import { mapValues } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { inThePast } from '../../core/base/past.ts';
import { type Environment, literal } from '../../core/base/variables.ts';
import type { Given } from '../../core/options/option.ts';
import type { RUNNING, SELECTION } from '../../core/options/running.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Plan } from '../../core/schema/plan.ts';
import { differencesBetween } from '../../core/schema/reasons.ts';
import type { CellIdentity } from '../../core/schema/run.ts';
import type { PlannedLauncher } from '../../core/schema/run-plan.ts';
import type { StoredRun } from '../../core/store/read.ts';
import type { RunContext } from '../../run/context.ts';
import { runPlan } from '../../run/execute/run-plan.ts';
import { newPlan } from '../../run/plan.ts';
import { previewOf } from '../../run/preview.ts';
import type { Changes } from '../../run/select/changes.ts';
import type { Selection } from '../../run/select/selection.ts';
import { unhashedFiles } from '../../run/select/unhashed.ts';
import type { SuiteOptions } from '../../run/suite/plan.ts';
import { environmentOf, filterJobs, type Job, keepJobCells, readJobs, rootOf } from './jobs.ts';

/** This is as long as a job of InferenceX's own may take. */
const JOB_TIMEOUT_MS = 500 * 60_000;
const GRACE_MS = 30_000;

/** `changes` says why each cell has changed, by its id. */
export async function selectMasterJobs(
  file: string,
  options: Given<typeof SELECTION & typeof RUNNING>,
  runnerName?: string,
): Promise<{ jobs: Job[]; changes: Changes }> {
  const foreign = (['profiles', 'set', 'only', 'reuse', 'canary', 'against'] as const).find(
    (name) => options[name],
  );
  if (foreign) throw new UsageError(`${foreign} does not go with an InferenceX config.`);
  const jobs = filterJobs(await readJobs(file, runnerName), options);
  const changes: Changes = new Map();
  if (options.changedSince === undefined) return { jobs, changes };

  const before =
    (await inThePast(file, options.changedSince, (old) => readJobs(old, runnerName))) ?? [];
  const workOf = ({ recipe }: Job, { fingerprint }: CellIdentity): string =>
    JSON.stringify([fingerprint, unhashedFiles(recipe.watched)]);
  const known = new Set(before.flatMap((job) => job.cells.map((cell) => workOf(job, cell))));
  const recipes = new Map(
    before.flatMap(({ recipe, cells }) => cells.map((cell) => [cellId(cell), recipe])),
  );
  const changed = keepJobCells(jobs, (job, cell) => !known.has(workOf(job, cell)));
  for (const { recipe, cells } of changed) {
    for (const id of cells.map(cellId)) {
      const old = recipes.get(id);
      changes.set(id, old ? differencesBetween(old, recipe) : [{ kind: 'new' }]);
    }
  }
  return { jobs: changed, changes };
}

async function planMaster(
  file: string,
  options: SuiteOptions,
  env: Environment,
): Promise<Required<Selection>> {
  const { jobs, changes } = await selectMasterJobs(file, options, env.RUNNER_NAME);
  const folder = rootOf(file);
  const launchers = jobs.map((job): PlannedLauncher => {
    const variables = {
      GITHUB_WORKSPACE: env.GITHUB_WORKSPACE ?? folder,
      ...environmentOf(job),
      LAUNCHER: job.launcher,
    };
    return {
      task: {
        kind: 'launcher',
        title: job.cells[0]?.server ?? job.key,
        command: 'bash "$LAUNCHER"',
        env: mapValues(variables, literal),
        graceMs: GRACE_MS,
        timeoutMs: JOB_TIMEOUT_MS,
      },
      result: { variable: 'RESULT_FILENAME', prefix: job.entry['exp-name'] },
      labels: job.labels,
      cells: job.cells,
      watched: unhashedFiles(job.recipe.watched),
    };
  });
  const plan = newPlan({ name: `inferencex ${resolve(file)}`, folder, launchers }, options);
  return { plan, changes };
}

export async function previewMaster(
  file: string,
  options: SuiteOptions,
  { env, secrets }: RunContext,
): Promise<Plan> {
  const { plan, changes } = await planMaster(file, options, env);
  return previewOf(plan, secrets.collect(plan), changes);
}

export async function runMaster(
  file: string,
  options: SuiteOptions,
  context: RunContext,
): Promise<StoredRun> {
  return runPlan((await planMaster(file, options, context.env)).plan, context);
}
