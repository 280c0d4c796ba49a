/** Ends a run: applies its gates, saves its reports, and publishes it if that was asked for. */

import type { Finding } from '../../core/schema/run.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import { asStored, type StoredRun } from '../../core/store/read.ts';
import { explainCheck } from '../../judge/explain/checks.ts';
import { explainFailures } from '../../judge/explain/explain.ts';
import { saveReports } from '../../report/save.ts';
import type { RunContext } from '../context.ts';
import { findingsAgainstPublishing, publishIfAsked } from '../publish.ts';
import { RunResults } from './results.ts';
import { RunGates } from './run-gates.ts';

export async function concludeRun(
  plan: RunPlan,
  results: RunResults,
  context: RunContext,
): Promise<StoredRun> {
  const run = results.toRun();
  run.status = context.signal.aborted ? 'interrupted' : 'complete';
  const objections = plan.publish ? findingsAgainstPublishing(run) : [];
  if (objections.length > 0) run.findings = [...(run.findings ?? []), ...objections];
  const judged = (await RunGates.open(plan, context)).judge(run);
  const { comparisons } = judged;
  const explaining = { folder: plan.folder, secrets: context.secrets };
  const gates = await explainFailures(judged, explaining);
  for (const check of run.checks?.filter(({ outcome }) => outcome === 'failed') ?? [])
    check.explanation = await explainCheck(check, run, plan.servers, explaining);
  if (comparisons.length + gates.length > 0) Object.assign(run, { comparisons, gates });
  await saveReports(results.folder, run, plan.failOn);
  publishIfAsked(run, plan, context);
  return { run: asStored(run), folder: results.folder };
}

/** How one of the jobs that measured a run has ended. */
export interface JobEnding {
  /** The keys of its cells and checks. */
  keys: string[];
  /** Its own findings that concern no single cell. */
  findings: Finding[];
  /** The job's cells and checks get this finding if they have no result. */
  absence: Finding;
  /** The job was cut short, so `absence` also takes the place of results that are incomplete. */
  isBroken?: boolean;
  /** The files of attempts and checks that the job says it has saved. */
  attempts?: string[];
}

/** The jobs' attempts must be in the run's folder. */
export async function concludeJobs(
  plan: RunPlan,
  stored: StoredRun,
  jobs: JobEnding[],
  context: RunContext,
): Promise<StoredRun> {
  const findings = jobs.flatMap((job) => job.findings);
  // The run may have been concluded before, with findings that no longer hold.
  stored.run.findings = undefined;
  const results = await new RunResults(stored, plan, context.secrets, findings).load(
    jobs.flatMap((job) => job.attempts ?? []),
  );

  for (const { keys, absence, isBroken } of jobs) {
    // A job that finished its first rounds may have died in a later one, whose trials would have
    // decided a gate.
    if (isBroken && keys.every((key) => results.isFinished(key))) findings.push(absence);
    if (isBroken) results.fail(keys, absence);
    else results.fillIn(keys, absence);
  }
  return concludeRun(plan, results, context);
}
