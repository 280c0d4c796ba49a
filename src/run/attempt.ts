/** One trial of a suite, with whatever can go wrong on the server's side. */

import { randomBytes } from 'node:crypto';
import type { Threads } from '../load/threads.ts';
import { judge } from '../metrics/assessment.ts';
import { identityOf, type Trial } from '../schema/run.ts';
import type { LaunchError } from '../server/failure.ts';
import { findingOf } from '../server/failure.ts';
import { type Attempt, keyOf } from '../store/attempts.ts';
import type { RunFolder } from '../store/run-folder.ts';
import type { PlannedServer } from '../suite/cells.ts';
import type { PlannedTrial } from '../suite/passes.ts';
import { checkLengths } from './lengths.ts';
import type { Player } from './phase.ts';
import { measureCell } from './search.ts';
import type { Session, Station } from './station.ts';

export interface Bench {
  folder: RunFolder;
  threads: Threads;
  threadCount?: number;
  play?: Player;
  signal: AbortSignal;
}

/** Resolves to nothing if the run was interrupted before there was anything to keep. */
export async function attemptTrial(
  { cell: planned, round }: PlannedTrial,
  server: PlannedServer,
  station: Station,
  { signal, ...bench }: Bench,
): Promise<Attempt | undefined> {
  const { settings, source: workload } = planned;
  const cell = identityOf(planned);
  try {
    const session = await station.open(settings);
    const target = await session.targetFor(settings);
    await checkLengths(target, workload, [settings]);

    // A second try must not write over the records of a first that is still on file.
    const recordsFile = `records/${keyOf(cell)}-${round}-${randomBytes(2).toString('hex')}.jsonl`;
    const plan = { ...bench, cell, round, settings, workload, target, recordsFile, isTagged: true };
    const checkLogs = session.launch.expectLogs(cell.workload);
    const trial = { ...(await measureCell(plan, session.controls)), launch: session.facts };
    if (signal.aborted)
      return trial.requests.ok > 0 ? { cell, round, trial, isWhole: false } : undefined;

    const breakage = await breakageIn(trial, session, station);
    if (!breakage) {
      const checked = await checkLogs().then(
        () => trial,
        (silence: LaunchError) => blame(trial, silence),
      );
      return {
        cell,
        round,
        trial: checked,
        isWhole: !trial.findings.some(({ code }) => code === 'shard-lost'),
      };
    }
    await station.stop({ isExplained: true });
    if (trial.requests.ok === 0 && breakage.code !== 'server-unresponsive') throw breakage;
    return { cell, round, trial: blame(trial, breakage), isWhole: false };
  } catch (error) {
    if (signal.aborted) return undefined;
    const breakage = await station.breakage();
    if (breakage) await station.stop({ isExplained: true });
    return { cell, round, failure: findingOf(breakage ?? error, server.spec), isWhole: false };
  }
}

async function breakageIn(
  { requests, findings }: Trial,
  { launch }: Session,
  station: Station,
): Promise<LaunchError | undefined> {
  const breakage = requests.ok < requests.sent ? await station.breakage() : launch.broken.reason;
  if (breakage || launch.spec.processes.length === 0) return breakage;

  const isLost = requests.ok === 0 || findings.some(({ code }) => code === 'gave-up');
  if (!isLost && !requests.failed_by_cause.connect) return undefined;
  return launch.explain(
    'server-unresponsive',
    'The server is running but stopped serving, so any next cell gets a new one.',
  );
}

/** The breakage is the cause of these findings, and takes their place. */
const SYMPTOMS = ['interrupted', 'gave-up', 'rate-missed'];

function blame(trial: Trial, { code, message }: LaunchError): Trial {
  const others = trial.findings.filter((finding) => !SYMPTOMS.includes(finding.code));
  return { ...trial, ...judge([{ code, severity: 'invalid', message }, ...others]) };
}
