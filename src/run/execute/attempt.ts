/** Makes one attempt at a trial, and turns any failure of the server into a finding. */

import { randomBytes } from 'node:crypto';
import { identityOf, type Trial } from '../../core/schema/run.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import { type Attempt, keyOf } from '../../core/store/attempts.ts';
import { judge } from '../../measure/audit/assessment.ts';
import { findingOf, type LaunchError } from '../../measure/server/failure.ts';
import type { ManagedServer, ReadyServer } from '../../measure/server/managed-server.ts';
import { checkFit } from '../../measure/trial/fit.ts';
import { measureCell } from '../../measure/trial/search.ts';
import type { TrialPlan } from '../../measure/trial/trial.ts';
import { machineSourceOf } from './machine-source.ts';
import type { PlannedTrial } from './passes.ts';

type TrialResources = Pick<
  TrialPlan,
  'workload' | 'folder' | 'threads' | 'threadCount' | 'play'
> & {
  signal: AbortSignal;
};

/** Resolves to nothing if the run was interrupted before there was anything to keep. */
export async function attemptTrial(
  { cell: planned, round }: PlannedTrial,
  server: PlannedServer,
  managed: ManagedServer,
  { signal, ...resources }: TrialResources,
): Promise<Attempt | undefined> {
  const { settings } = planned;
  const cell = identityOf(planned);
  try {
    const ready = await managed.open(settings);
    const target = await ready.targetFor(settings);
    await checkFit(target, resources.workload, [settings], signal);

    // A second try must not write over the records of a first that is still on file.
    const recordsFile = `records/${keyOf(cell)}-${round}-${randomBytes(2).toString('hex')}.jsonl`;
    const salt = planned.salt && (round === 1 ? planned.salt : `${planned.salt} round ${round}`);
    const plan = {
      ...resources,
      cell,
      round,
      settings,
      target,
      gpus: server.labels.gpus,
      condition: managed.condition,
      machine: await machineSourceOf(ready.launch, target),
      recordsFile,
      salt,
      isTagged: !planned.isSentOnce,
    };
    const checkLogs = ready.launch.expectLogs(cell.workload);
    const readReport = ready.beginReport();
    const trial = { ...(await measureCell(plan, ready.controls)), launch: ready.facts };
    if (signal.aborted)
      return trial.requests.ok > 0 ? { cell, round, trial, isWhole: false } : undefined;

    const breakage = await breakageIn(trial, ready, managed);
    if (!breakage) {
      const checked = await checkLogs().then(
        () => trial,
        (missingLogLine: LaunchError) => blame(trial, missingLogLine),
      );
      const isWhole = !trial.findings.some(({ code }) => code === 'shard-lost');
      const report = await readReport(target, resources.workload);
      return { cell, round, trial: checked, report, isWhole };
    }

    await managed.stop({ isExplained: true });
    if (trial.requests.ok === 0 && breakage.code !== 'server-unresponsive') throw breakage;
    return { cell, round, trial: blame(trial, breakage), isWhole: false };
  } catch (error) {
    if (signal.aborted) return undefined;
    const breakage = await managed.breakage();
    if (breakage) await managed.stop({ isExplained: true });
    return { cell, round, failure: findingOf(breakage ?? error, server.spec), isWhole: false };
  }
}

/** Says how the server broke during the trial, if it did: it exited, logged a forbidden line, or stopped serving. */
async function breakageIn(
  { requests, findings }: Trial,
  { launch }: ReadyServer,
  managed: ManagedServer,
): Promise<LaunchError | undefined> {
  const breakage = requests.ok < requests.sent ? await managed.breakage() : launch.broken.reason;
  if (breakage || launch.spec.processes.length === 0) return breakage;

  const isLost = requests.ok === 0 || findings.some(({ code }) => code === 'gave-up');
  if (!isLost && !requests.failed_by_cause.connect) return undefined;
  return launch.explainUnresponsive();
}

/** A broken server causes these findings, so its own finding replaces them. */
const SYMPTOMS = ['interrupted', 'gave-up', 'rate-missed'];

function blame(trial: Trial, { code, message }: LaunchError): Trial {
  const others = trial.findings.filter((finding) => !SYMPTOMS.includes(finding.code));
  return { ...trial, ...judge([{ code, severity: 'invalid', message }, ...others]) };
}
