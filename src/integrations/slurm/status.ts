/**
 * Finds the state of a run's jobs, from the scheduler and from the files that they have left in the
 * run's folder.
 */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { countBy, uniq } from 'es-toolkit';
import { sleep } from '../../core/base/clock.ts';
import { ServerError } from '../../core/base/errors.ts';
import { readEnd } from '../../core/base/text-file.ts';
import type { Controls } from '../../core/schema/events.ts';
import { JOBS, type RunFolder } from '../../core/store/run-folder.ts';
import { type Dispatched, type Job, readReceipt, saveManifest } from './manifest.ts';
import type { JobState, Scheduler } from './scheduler.ts';

export interface JobStatus {
  id?: string;
  servers: string[];
  state: string;
  /** `done` means that the job ran to its end, even if its cells failed. */
  outcome: 'active' | 'done' | 'failed';
}

const POLL_MS = { first: 500, most: 15_000 };
const LOG_END_BYTES = 8192;

export function jobNameOf({ id }: Pick<RunFolder, 'id'>): string {
  return `tokendyno-${id}`;
}

export async function logEndOf(folder: RunFolder, { id }: Job): Promise<string> {
  const path = join(folder.path, JOBS, `${id}.log`);
  return existsSync(path) ? (await readEnd(path, LOG_END_BYTES)).end : '';
}

function clustersOf(jobs: Job[]): (string | undefined)[] {
  const submitted = jobs.filter(({ id }) => id !== undefined);
  return submitted.length > 0 ? uniq(submitted.map(({ cluster }) => cluster)) : [undefined];
}

/** Resolves to the states of a run's jobs, by cluster and then by id. */
export async function statesByCluster(
  name: string,
  jobs: Job[],
  scheduler: Scheduler,
): Promise<Map<string | undefined, Map<string, JobState>>> {
  const states = new Map<string | undefined, Map<string, JobState>>();
  for (const cluster of clustersOf(jobs)) {
    const ids = jobs.filter((job) => job.cluster === cluster).flatMap(({ id }) => id ?? []);
    states.set(cluster, await scheduler.statesOf(name, ids, cluster));
  }
  return states;
}

export async function cancelJobs(
  { folder, manifest }: Pick<Dispatched, 'folder' | 'manifest'>,
  scheduler: Scheduler,
): Promise<void> {
  const name = jobNameOf(folder);
  await Promise.all(clustersOf(manifest.jobs).map((cluster) => scheduler.cancel(name, cluster)));
}

export async function statusOf(
  { folder, manifest }: Dispatched,
  scheduler: Scheduler,
): Promise<JobStatus[]> {
  const states = await statesByCluster(jobNameOf(folder), manifest.jobs, scheduler);
  const statusOfJob = async (job: Job): Promise<JobStatus> => {
    const { id, servers } = job;
    const known = id === undefined ? undefined : states.get(job.cluster)?.get(id);
    if (known && !known.isOver) return { id, servers, state: known.state, outcome: 'active' };
    job.ending = known?.state ?? job.ending;
    if (readReceipt(folder, job)) return { id, servers, state: 'done', outcome: 'done' };
    // A shared file system may show a new file only after a minute.
    if (known?.isSuccess) return { id, servers, state: 'awaiting its files', outcome: 'active' };
    const state =
      job.ending ??
      scheduler.endingIn(await logEndOf(folder, job)) ??
      (id ? 'vanished' : 'never submitted');
    return { id, servers, state, outcome: 'failed' };
  };
  // Jobs are looked at one by one, since opening a thousand logs at once would pass the limit on
  // open files.
  const jobs: JobStatus[] = [];
  for (const job of manifest.jobs) jobs.push(await statusOfJob(job));
  return jobs;
}

export function tallyOf(jobs: JobStatus[]): Record<string, number> {
  return countBy(jobs, ({ state }) => state);
}

/**
 * Waits until all jobs are over, or resolves to nothing if the signal aborts first. A scheduler
 * that does not answer is asked again.
 */
export async function waitForJobs(
  dispatched: Dispatched,
  scheduler: Scheduler,
  { signal, emit }: Controls,
): Promise<JobStatus[] | undefined> {
  let pauseMs = POLL_MS.first;
  while (!signal.aborted) {
    try {
      const jobs = await statusOf(dispatched, scheduler);
      if (jobs.every(({ outcome }) => outcome !== 'active')) {
        saveManifest(dispatched.folder, dispatched.manifest);
        return jobs;
      }
      emit({ kind: 'activity', activity: 'awaiting-jobs', states: tallyOf(jobs) });
    } catch (error) {
      if (!(error instanceof ServerError)) throw error;
      emit({ kind: 'activity', activity: 'awaiting-scheduler', detail: error.message });
    }
    await sleep(pauseMs, signal);
    pauseMs = Math.min(1.15 * pauseMs, POLL_MS.most);
  }
  return undefined;
}
