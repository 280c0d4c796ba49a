/**
 * Opens a run's folder, executes the plan and saves the reports. Every command that measures, and
 * every cluster job, calls this.
 */

import { StoreError } from '../../core/base/errors.ts';
import type { Finding } from '../../core/schema/run.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import { newRun } from '../../core/store/new-run.ts';
import { savePlan } from '../../core/store/plans.ts';
import { readRun, type StoredRun } from '../../core/store/read.ts';
import type { RunContext } from '../context.ts';
import { execute, type StopReason } from './execute.ts';
import { lockRun } from './lock.ts';
import { RunResults } from './results.ts';

export interface FinishedRun extends StoredRun {
  stop?: StopReason;
}

export async function runPlan(plan: RunPlan, context: RunContext): Promise<FinishedRun> {
  const stored = await openRun(plan, context);
  const { folder } = stored;
  context.moveInto(folder);
  const unlock = plan.jobOf ? undefined : await lockRun(folder, context.cleanup, context);
  try {
    const results = await new RunResults(stored, plan, context.secrets, context.findings).load();
    if (plan.reuse) await (await import('../select/reuse.ts')).reuseResults(plan, results, context);
    if (plan.resume || plan.reuse) results.save();

    const stop = await execute(plan, results, context);
    if (plan.jobOf) return { ...stored, stop };

    if (stop) results.fillIn(plan.selection, notRun(stop));
    // Statistics and reports are loaded only now, so that the first request does not wait for them.
    const { concludeRun } = await import('./conclude.ts');
    return { ...(await concludeRun(plan, results, context)), stop };
  } catch (error) {
    if (error instanceof StoreError) error.run = folder.id;
    throw error;
  } finally {
    unlock?.();
  }
}

/** With `isElsewhere`, other machines will measure the run, so this one's hardware and engines play no part. */
export async function openRun(
  plan: RunPlan,
  context: RunContext,
  { isElsewhere = false } = {},
): Promise<StoredRun> {
  context.secrets.collect(plan);
  const here = await context.provenanceOf(plan.folder);
  if (plan.jobOf) {
    const { run, folder } = readRun(plan.jobOf);
    return { run: { ...run, provenance: { ...run.provenance, host: here.host } }, folder };
  }

  const state =
    plan.suite && (await (await import('../select/sources.ts')).sourcesOf(plan, context));
  const provenance = {
    ...here,
    suite: plan.suite?.provenance,
    sources: state?.sources,
    changelog: state?.changelog?.ids(),
    shared_code: plan.suite?.sharedCode,
  };
  context.signal.throwIfAborted();
  context.beforeEffects();
  const stored = plan.resume
    ? await (await import('../select/resume.ts')).resumeRun(plan, provenance, context, isElsewhere)
    : newRun(plan.out, provenance);
  savePlan(stored.folder, plan, context.secrets);
  return stored;
}

const STOPS: Record<StopReason, string> = {
  interrupted: 'the run was interrupted',
  canary: 'the canary failed',
  'fail-fast': 'something failed, and fail-fast is on',
};

/** The finding of work that a run or a job did not get to. */
export function notRun(stop: StopReason | undefined): Finding {
  const cause = stop ? STOPS[stop] : 'its job left no result';
  return { code: 'not-run', severity: 'skipped', message: `It was not run, because ${cause}.` };
}
