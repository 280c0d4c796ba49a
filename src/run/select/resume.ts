/** Decides whether a run goes on in an earlier one's folder, takes some of its trials over, or starts afresh. */

import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pick } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { isJudged } from '../../core/schema/checks.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import { machineOf, type Run } from '../../core/schema/run.ts';
import type { RunPlan, SuiteOrigin } from '../../core/schema/run-plan.ts';
import {
  type Attempt,
  checkKeyOf,
  keyOf,
  keysOfWork,
  readWork,
  saveAttempt,
  saveCheck,
  takeOver,
} from '../../core/store/attempts.ts';
import { checkSum, damageOf } from '../../core/store/checksum.ts';
import { damageBesideTrials } from '../../core/store/damage.ts';
import { intactInventory, saveRun } from '../../core/store/inventory.ts';
import { attemptsInCells, nameMasterRuns } from '../../core/store/migrate.ts';
import { newRun } from '../../core/store/new-run.ts';
import { readPlan } from '../../core/store/plans.ts';
import {
  DamagedRun,
  locateRun,
  runNamesIn,
  type StoredRun,
  tryRun,
} from '../../core/store/read.ts';
import { filesUnder, JOBS, type RunFolder } from '../../core/store/run-folder.ts';
import { subjectOfCell, subjectOfChecks } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import { checkEnded } from '../execute/lock.ts';
import { areJudgedAlike } from './judging.ts';
import { launcherChangesSince } from './launchers.ts';
import { sourcesOf, versionChangeSince } from './sources.ts';
import { inWholeRounds } from './whole-rounds.ts';

/** With `isElsewhere`, other machines will measure the run, so this one's hardware and engines play no part. */
export async function resumeRun(
  plan: RunPlan,
  here: Provenance,
  context: RunContext,
  isElsewhere: boolean,
): Promise<StoredRun> {
  const { emit } = context;
  const warn = remarkerOf(context);
  const earlier = findEarlier(plan, warn);
  if (!earlier) {
    emit({ kind: 'nothing-to-resume', store: plan.out });
    return newRun(plan.out, here);
  }
  const { id, provenance: before } = earlier.run;
  if (
    !isElsewhere &&
    earlier.run.status === 'running' &&
    existsSync(join(earlier.folder.path, JOBS))
  )
    throw new UsageError(
      `${id} was sent to a cluster. Collect it first: tokendyno jobs collect ${earlier.folder.path}`,
    );
  checkEnded(earlier.folder);

  // A run of another commit or machine measured something else, so the user must name it to keep
  // its trials.
  const provenance = { ...here, host: (isElsewhere && before.host) || here.host };
  const move =
    (before.commit !== provenance.commit && 'commit') ||
    (machineOf(before.host) !== machineOf(provenance.host) && 'hardware');
  if (move && plan.resume === true) {
    emit({ kind: 'run-restarted', earlier: id, cause: move });
    return newRun(plan.out, provenance);
  }

  const work = readWork(earlier);
  for (const { message } of work.damaged) warn(`${message} Its result is not kept.`);
  for (const message of damageBesideTrials(earlier.folder)) warn(message);
  const judged = work.checks.filter(isJudged);
  const unsaved: Attempt[] = attemptsInCells(earlier.run, earlier.folder);
  const whole = [...work.attempts, ...unsaved].filter(({ isWhole }) => isWhole);
  const { keys, reason } = await unchangedSince(earlier, whole, plan, context, isElsewhere);
  // An interrupted version command must not be mistaken for a new version.
  context.signal.throwIfAborted();

  const checks = judged.filter((check) => keys.has(checkKeyOf(check)));
  const unchanged = whole.filter(({ cell }) => keys.has(keyOf(cell)));
  const attempts = inWholeRounds(unchanged, plan);
  const cause =
    (reason && 'sources') ||
    (unchanged.length + checks.length < whole.length + judged.length && 'plan') ||
    (attempts.length < unchanged.length && 'pairing') ||
    move ||
    (before.dirty !== provenance.dirty && 'checkout') ||
    (before.host?.name !== provenance.host?.name && 'host');
  if (!cause) {
    emit({ kind: 'run-resumed', run: id, trials: attempts.length });
    const run: Run = {
      ...pick(earlier.run, ['format', 'id', 'cells', 'checks']),
      status: 'running',
      findings: earlier.run.findings?.filter(({ code }) => !code.startsWith('job-')),
      provenance: {
        ...before,
        ...pick(provenance, ['suite', 'sources', 'changelog', 'shared_code']),
      },
    };
    const planned = plan.servers.flatMap((server) => server.checks);
    if (planned.length > checks.length) removeUncheckedReferences(earlier.folder);
    for (const attempt of unsaved) saveAttempt(earlier.folder, attempt);
    saveRun(earlier.folder, run);
    return { run, folder: earlier.folder };
  }

  // The earlier run stays as it is, since its provenance would not be true of the new trials.
  emit({ kind: 'run-restarted', earlier: id, cause, reason, trials: attempts.length });
  const fresh = newRun(plan.out, provenance);
  for (const attempt of attempts) takeOver(attempt, earlier.folder, fresh.folder);
  for (const check of checks)
    saveCheck(fresh.folder, { ...check, reused_from: check.reused_from ?? id });
  return fresh;
}

/** A check that is still to be made records its reference again, unless the stored one is known to be whole. */
function removeUncheckedReferences(folder: RunFolder): void {
  const files = intactInventory(folder)?.files;
  for (const name of filesUnder(folder).filter((file) => file.startsWith('references/'))) {
    const sum = files?.[name];
    if (!sum || damageOf(() => checkSum(folder, name, sum))) rmSync(join(folder.path, name));
  }
}

function storedPlanOf(folder: RunFolder): { plan?: RunPlan; damage?: string } {
  let plan: RunPlan | undefined;
  const damage = damageOf(() => {
    plan = readPlan(folder)?.plan;
  });
  return { plan, damage };
}

/** The keys of the plan's work whose earlier results still hold, and the first reason why a server's do not. */
async function unchangedSince(
  { run, folder }: StoredRun,
  attempts: Attempt[],
  plan: RunPlan,
  context: RunContext,
  isElsewhere: boolean,
): Promise<{ keys: Set<string>; reason?: Reason }> {
  const state = await sourcesOf(plan, context);
  const launches = new Map(attempts.map(({ cell, trial }) => [cell.server, trial?.launch]));
  // A cluster's run has no cells until it is collected, so its stored plan is read too.
  const stored = storedPlanOf(folder);
  const planned = stored.plan?.servers.flatMap(({ cells }) => cells) ?? [];
  const settings = new Map([...planned, ...run.cells].map((cell) => [keyOf(cell), cell.settings]));
  const keys = new Set<string>();
  const reasons: Reason[] = [];
  for (const launcher of plan.launchers) {
    const [reason] = await launcherChangesSince(run, launcher, plan, context);
    if (reason) reasons.push(reason);
    else for (const key of keysOfWork(launcher)) keys.add(key);
  }
  for (const server of plan.servers) {
    const reason =
      (await state.changeSince(run.provenance, server.name)) ??
      (isElsewhere
        ? undefined
        : await versionChangeSince(launches.get(server.name), server, plan, context));
    const cells = server.cells.filter((cell) => {
      const before = settings.get(keyOf(cell));
      // The damaged plan was the only record of how this cell's trials were judged.
      return before ? areJudgedAlike(before, cell.settings) : !stored.damage;
    });
    if (reason) reasons.push(reason);
    else for (const key of keysOfWork({ ...server, cells })) keys.add(key);

    const subjects = [
      ...server.cells.map((cell) => [keyOf(cell), subjectOfCell(server, cell)] as const),
      ...server.checks.map((check) => [checkKeyOf(check), subjectOfChecks(server)] as const),
    ];
    for (const [key, subject] of subjects) {
      const [entry] = await state.entriesSince(run.provenance, subject);
      if (entry && keys.delete(key)) reasons.push(entry);
    }
  }
  return { keys, reason: reasons[0] };
}

/**
 * Finds the run that `resume` names, or else the store's latest run of a plan with the same name. A run whose
 * `run.json` is damaged is rebuilt from its attempts, if its inventory still says what it was.
 */
export function findEarlier(
  plan: RunPlan,
  warn = (_message: string): void => {},
): StoredRun | undefined {
  const { resume, out, name, suite } = plan;
  if (!resume) return undefined;
  const open = (path: string): StoredRun | DamagedRun => {
    const stored = tryRun(path);
    if (!(stored instanceof DamagedRun)) nameMasterRuns([stored.run], plan);
    if (!(stored instanceof DamagedRun) || !stored.outline) return stored;
    warn(stored.message);
    return { run: stored.outline, folder: stored.folder };
  };

  if (resume !== true) {
    const named = open(locateRun(resume, out));
    if (named instanceof DamagedRun) throw named;
    // Continuing in the folder of another command's run would overwrite its results.
    const isOfSuite = named.run.provenance.suite !== undefined;
    if (suite && !isOfSuite) throw new UsageError(`${resume} is not a run of a suite.`);
    if (!suite && readPlan(named.folder)?.plan.name !== name)
      throw new UsageError(`${resume} is not a run of "${name}", so it cannot be resumed here.`);
    return named;
  }

  for (const id of runNamesIn(out)) {
    const stored = open(join(out, id));
    let damage = stored instanceof DamagedRun ? stored.message : undefined;
    if (!(stored instanceof DamagedRun)) {
      const { suite: other } = stored.run.provenance;
      const own = other || suite ? {} : storedPlanOf(stored.folder);
      if ((other ? planNameOf(other) : own.plan?.name) === name) return stored;
      damage = own.damage;
    }
    // This may have been the latest run of the plan, and an older one's results must not pass for its own.
    if (damage) {
      warn(`${damage} It may be the run to resume, so no earlier one is taken.`);
      return undefined;
    }
  }
  return undefined;
}

export function planNameOf({ file, profiles }: SuiteOrigin['provenance']): string {
  return JSON.stringify([file, profiles]);
}
