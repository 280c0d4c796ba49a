/** Turns a suite and the options of `run` or `plan` into a plan. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { formerPathsOf } from '../../core/base/git.ts';
import { type Given, withDefaults } from '../../core/options/option.ts';
import { OUTPUT, RUNNING, type SELECTION } from '../../core/options/running.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import type { Plan } from '../../core/schema/plan.ts';
import type { RunPlan, SuiteOrigin } from '../../core/schema/run-plan.ts';
import type { StoredRun } from '../../core/store/read.ts';
import type { RunContext } from '../context.ts';
import { openStoredBaseline } from '../execute/run-gates.ts';
import { runPlan } from '../execute/run-plan.ts';
import { newPlan } from '../plan.ts';
import { preflight } from '../preflight.ts';
import { previewOf } from '../preview.ts';
import { describeSuite } from '../provenance.ts';
import type { Measured } from '../select/changes.ts';
import { findNewWork } from '../select/new-work.ts';
import { planNameOf } from '../select/resume.ts';
import { type Selection, selectWork } from '../select/selection.ts';
import { sourcesOf } from '../select/sources.ts';
import { repeatsOf } from './gates.ts';
import { readSuiteToRun } from './read.ts';
import { setupOf } from './server-spec.ts';

export type SuiteOptions = Given<typeof SELECTION & typeof RUNNING & typeof OUTPUT> & {
  out: string;
};

/** Reads a file of one kind into a plan. All that follows is the same for every kind. */
export type Planner = typeof planSuite;

/** Says which file a plan comes from, and which stores its run uses. */
export async function originOf(
  file: string,
  options: SuiteOptions & Pick<RunPlan, 'order'>,
  context: RunContext,
): Promise<SuiteOrigin> {
  const { out, baselineStore = out } = options;
  if (options.baselineStore && !existsSync(baselineStore))
    throw new UsageError(`there is no store ${baselineStore}.`);
  return {
    path: resolve(file),
    provenance: await describeSuite(file, context.secrets, options),
    stores: [out, baselineStore, OUTPUT.out.default].map((store) => resolve(store)),
  };
}

/** This starts nothing, unless the plan is measured `here`, where servers may be asked for their versions. */
export async function planSuite(
  file: string,
  options: SuiteOptions,
  context: RunContext,
  { measured }: { measured?: Measured } = {},
): Promise<Selection & { remarks: string[] }> {
  const { out, baselineStore = out } = options;
  const suite = await readSuiteToRun(file, options, context.workloadOf);
  const { folder, settings, servers, workloads, files, storedBaseline: names, remarks } = suite;
  const choices = { ...settings, repeats: repeatsOf(settings), ...options };
  if (options.against !== undefined && choices.order === 'grouped') {
    choices.order = 'alternate';
    remarks.push('With --against the order is not grouped, since drift would pass for a change.');
  }
  context.secrets.collect(settings);
  const { order } = withDefaults(RUNNING, choices);
  const origin = await originOf(file, { ...options, order }, context);
  const work = {
    name: planNameOf(origin.provenance),
    suite: {
      ...origin,
      maxJobs: settings.slurm?.maxJobs,
      shared: settings.shared,
    },
    folder,
    setup: setupOf(settings),
    workloads,
    servers,
    files,
    baseline: names && {
      names,
      store: resolve(baselineStore),
      formerFiles: await formerPathsOf(file),
    },
  };
  context.secrets.collect(work);
  const selection = await selectWork(newPlan(work, choices), options, context, measured);
  if (options.against === undefined) return { ...selection, remarks };

  const { planAgainst } = await import('../experiments/against.ts');
  const both = await planAgainst(options.against, selection, options, context);
  context.secrets.collect(both.plan);
  return { ...both, remarks: [...remarks, ...both.remarks] };
}

/**
 * Makes a plan that is ready to be executed or concluded. A stored baseline is read now, so that a
 * wrong one is found before anything runs.
 */
export async function planSuiteRun(
  file: string,
  options: SuiteOptions,
  context: RunContext,
  { planner = planSuite, measured }: { planner?: Planner; measured?: Measured } = {},
): Promise<RunPlan> {
  const { plan, remarks } = await planner(file, options, context, { measured });
  remarks.forEach(remarkerOf(context));
  if (plan.selection.length === 0)
    context.emit({ kind: 'nothing-changed', since: String(options.changedSince) });

  const baseline = await openStoredBaseline(plan, context);
  if (!baseline || !plan.baseline) return plan;
  const { names, store } = plan.baseline;
  if (baseline.source === 'commit' && baseline.runs.length === 0)
    context.emit({ kind: 'baseline-empty', baseline: String(names[0]), store });
  plan.baseline.newWork = await findNewWork(plan, baseline, options);
  return plan;
}

export async function runSuite(
  file: string,
  options: SuiteOptions,
  context: RunContext,
  planner: Planner = planSuite,
): Promise<StoredRun> {
  const plan = await planSuiteRun(file, options, context, { planner, measured: 'here' });
  preflight(plan, context.env);
  if (options.against !== undefined) {
    // The sources are read first, so that an edit during a long build does not pass for what was built.
    await sourcesOf(plan, context);
    await (await import('../experiments/build-first.ts')).buildFirst(plan, context);
  }
  return runPlan(plan, context);
}

export async function previewSuite(
  file: string,
  options: SuiteOptions,
  context: RunContext,
  planner: Planner = planSuite,
): Promise<Plan> {
  const { plan, changes, remarks } = await planner(file, options, context);
  return previewOf(plan, context.secrets, changes, remarks);
}
