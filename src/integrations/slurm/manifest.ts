/**
 * The files in a run's folder that describe its jobs, so that any shell can follow them. Their
 * format is private.
 */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { packagePath } from '../../core/base/package.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import type { Finding } from '../../core/schema/run.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import { keysOfWork } from '../../core/store/attempts.ts';
import { DamagedFile } from '../../core/store/checksum.ts';
import { readPlan, type StoredPlan } from '../../core/store/plans.ts';
import { readPrivateFile, savePrivateFile } from '../../core/store/private-file.ts';
import {
  locateRun,
  type OnDamaged,
  readRun,
  readStore,
  type StoredRun,
} from '../../core/store/read.ts';
import { JOBS, type RunFolder } from '../../core/store/run-folder.ts';
import type { RunContext } from '../../run/context.ts';
import type { StopReason } from '../../run/execute/execute.ts';
import { planSuiteRun, type SuiteOptions } from '../../run/suite/plan.ts';

export interface Job {
  servers: string[];
  /** The keys of the job's cells and checks. */
  keys: string[];
  /** The name of the file that the job writes if it runs to its end. */
  receipt: string;
  /** The scheduler's id for the job, once it is submitted. */
  id?: string;
  /** The cluster that took the job, if it is not the default one. */
  cluster?: string;
  /** The job's final state is kept here, since a scheduler soon forgets a job that has ended. */
  ending?: string;
}

export interface Manifest {
  /**
   * The suite and the options rebuild the plan if a secret was blanked out of the stored one. Their
   * paths are absolute.
   */
  file: string;
  options: SuiteOptions;
  /** What the user gave as `--against`. The options hold the commit that it named at submission. */
  againstRef?: string;
  /**
   * Counts the submissions, so that a receipt from an earlier one is not mistaken for a new one.
   */
  round: number;
  jobs: Job[];
}

/** A job writes this if it runs to its end. */
export interface Receipt {
  host: Provenance['host'];
  findings: Finding[];
  /** Why the job stopped before its last cell, if it did. */
  stop?: StopReason;
  /** The files of the job's attempts and checks, so that a lost one is noticed. */
  attempts?: string[];
}

/** The command that starts this tokendyno. Every node must see it at the same path. */
export const PROGRAM = [process.execPath, packagePath('dist/cli/main.js')];

const MANIFEST = `${JOBS}/manifest.json`;

export function saveManifest(folder: RunFolder, manifest: Manifest): void {
  savePrivateFile(folder, MANIFEST, JSON.stringify(manifest));
}

export function readManifest(folder: RunFolder): Manifest | undefined {
  try {
    return readPrivateFile(folder, MANIFEST);
  } catch (error) {
    if (error instanceof DamagedFile)
      error.message +=
        ' Once the jobs have ended, delete it and go on with run --on slurm --resume.';
    throw error;
  }
}

export function saveReceipt(folder: RunFolder, job: Job, receipt: Receipt): void {
  savePrivateFile(folder, job.receipt, JSON.stringify(receipt));
}

export function readReceipt(folder: RunFolder, job: Job): Receipt | undefined {
  try {
    return readPrivateFile(folder, job.receipt);
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    // The job did end, but what it found besides its cells is lost.
    const message = `${error.message} Go on with run --on slurm --resume.`;
    return { host: undefined, findings: [{ code: 'job-damaged', severity: 'invalid', message }] };
  }
}

export type Dispatched = StoredRun & { manifest: Manifest };

/** Finds the named run, or else the store's latest run that has jobs. */
export function findDispatched(store: string, name: string | undefined): Dispatched {
  // An older run must not be followed in place of a damaged one.
  const refuse: OnDamaged = (_, run) => {
    if (run && existsSync(join(run.folder.path, JOBS))) throw run;
  };
  for (const stored of name ? [readRun(locateRun(name, store))] : readStore(store, refuse)) {
    const manifest = readManifest(stored.folder);
    if (manifest) return { ...stored, manifest };
  }
  throw new UsageError(
    `${name ?? `no run in ${store}`} was ${name ? 'not ' : ''}sent to a cluster.`,
  );
}

/**
 * Returns the plan that was submitted. A `job` needs the plan's secrets, so if any was blanked, the
 * suite is read again and must still hold all of that job's work.
 */
export async function submittedPlan(
  { folder, manifest }: Dispatched,
  context: RunContext,
  job?: Job,
): Promise<RunPlan> {
  let stored: StoredPlan | undefined;
  try {
    stored = readPlan(folder);
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    remarkerOf(context)(`${error.message} The suite is read again in its place.`);
  }
  if (stored && (stored.isWhole || !job)) return stored.plan;

  const { file, options } = manifest;
  const plan = await planSuiteRun(file, options, context);
  const known = new Set(plan.servers.flatMap(keysOfWork));
  const submitted = (job ? [job] : manifest.jobs).flatMap(({ keys }) => keys);
  if (submitted.every((key) => known.has(key))) return plan;
  throw new UsageError(
    `${file} has changed since it was submitted. Put it back, or go on with run --resume.`,
  );
}
