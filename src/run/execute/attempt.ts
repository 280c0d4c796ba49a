/** Makes one attempt at a trial, and turns any failure of the server into a finding. */

import { randomBytes } from 'node:crypto';
import { type Finding, identityOf, type Trial } from '../../core/schema/run.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import { type Attempt, keyOf } from '../../core/store/attempts.ts';
import { readRecords } from '../../core/store/read.ts';
import { judge } from '../../measure/audit/assessment.ts';
import { findingOf, type LaunchError } from '../../measure/server/failure.ts';
import type { ManagedServer, ReadyServer } from '../../measure/server/managed-server.ts';
import { onProcessClock } from '../../measure/trial/clock.ts';
import { checkFit } from '../../measure/trial/fit.ts';
import { type Liveness, livenessAfter } from '../../measure/trial/liveness.ts';
import { measureCell } from '../../measure/trial/search.ts';
import type { TrialPlan } from '../../measure/trial/trial.ts';
import { machineSourceOf } from './machine-source.ts';
import type { PlannedTrial } from './passes.ts';

type TrialResources = Pick<
  TrialPlan,
  | 'workload'
  | 'folder'
  | 'threads'
  | 'threadCount'
  | 'play'
  | 'searchedMs'
  | 'rounds'
  | 'verifierFor'
> & {
  signal: AbortSignal;
  needsProcessClock: boolean;
};

/** Resolves to nothing if the run was interrupted before there was anything to keep. */
export async function attemptTrial(
  { cell: planned, round }: PlannedTrial,
  server: PlannedServer,
  managed: ManagedServer,
  { signal, needsProcessClock, ...resources }: TrialResources,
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
      target: needsProcessClock ? onProcessClock(target) : target,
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
    // A wrong answer may not come again, so its trial is not repeated even if it was cut short.
    const isWrong = trial.verification?.outcome === 'failed';
    if (signal.aborted)
      return trial.requests.ok > 0 ? { cell, round, trial, isWhole: isWrong } : undefined;

    const askLiveness = () =>
      livenessAfter(readRecords(resources.folder, trial.records), target, ready.controls.signal);
    const { breakage, slowness } = await diagnose(trial, ready, managed, askLiveness);
    if (!breakage) {
      const explained = slowness ? blameSlowness(trial, slowness) : trial;
      const checked = await checkLogs().then(
        () => explained,
        (missingLogLine: LaunchError) => blame(explained, missingLogLine),
      );
      const isWhole = !trial.findings.some(({ code }) => code === 'shard-lost');
      const report = await readReport(target, resources.workload);
      return { cell, round, trial: checked, report, isWhole };
    }

    await managed.stop({ isExplained: true });
    if (trial.requests.ok === 0 && breakage.code !== 'server-unresponsive') throw breakage;
    return { cell, round, trial: blame(trial, breakage), isWhole: isWrong };
  } catch (error) {
    if (signal.aborted) return undefined;
    const breakage = await managed.breakage();
    if (breakage) await managed.stop({ isExplained: true });
    return { cell, round, failure: findingOf(breakage ?? error, server.spec), isWhole: false };
  }
}

/**
 * Says how the server broke during the trial, if it did: it exited, logged a forbidden line, or stopped serving.
 * One that was only slow did not break.
 */
async function diagnose(
  { requests, findings, search }: Trial,
  { launch }: ReadyServer,
  managed: ManagedServer,
  askLiveness: () => Promise<Liveness>,
): Promise<{ breakage?: LaunchError; slowness?: Finding }> {
  const breakage = requests.ok < requests.sent ? await managed.breakage() : launch.broken.reason;
  if (breakage || launch.spec.processes.length === 0) return { breakage };

  if (requests.failed_by_cause.connect) return { breakage: launch.explainUnresponsive() };
  // A time limit may cut off every request of a healthy server.
  const isCutOff = search?.ending === 'out-of-time';
  const isLost =
    (requests.ok === 0 && !isCutOff) || findings.some(({ code }) => code === 'gave-up');
  if (!isLost) return {};
  const liveness = await askLiveness();
  return liveness.isServing
    ? { slowness: liveness.finding }
    : { breakage: launch.explainUnresponsive(liveness.seen) };
}

/** The audit could only guess why requests were cut off, so this finding replaces its own. */
function blameSlowness(trial: Trial, slowness: Finding): Trial {
  const others = trial.findings.filter(({ code }) => code !== 'cut-off');
  return { ...trial, ...judge([slowness, ...others]) };
}

/** A broken server causes these findings, so its own finding replaces them. */
const SYMPTOMS = ['interrupted', 'gave-up', 'rate-missed'];

function blame(trial: Trial, { code, message }: LaunchError): Trial {
  const others = trial.findings.filter((finding) => !SYMPTOMS.includes(finding.code));
  return { ...trial, ...judge([{ code, severity: 'invalid', message }, ...others]) };
}
