/** Splits a plan's selected work into the rows of a workflow's matrix. */

import { minBy, uniq, uniqBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import type { Labels } from '../../core/schema/run.ts';
import type { PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import { jobsOf } from '../../run/execute/merge.ts';
import { selectedLaunchers, selectedServers } from '../../run/plan.ts';

/** This is GitHub's limit for a matrix. */
const MAX_ROWS = 256;

export interface MatrixRow {
  id: number;
  /** This is the value of the job's `--server`. */
  servers: string;
  labels?: Labels;
  /** This is the servers' label `runner`, for `runs-on`. */
  runner?: string;
}

type Job = Pick<PlannedServer, 'name' | 'labels'>[];

export function matrixOf(plan: RunPlan): MatrixRow[] {
  const jobs: Job[] = [
    // `--server` takes the suite's own names, and `--against` adds each one's baseline to its job.
    ...jobsOf(selectedServers(plan)).map((job) => job.filter(({ revision }) => !revision)),
    ...uniqBy(selectedLaunchers(plan), ({ name }) => name).map((launcher) => [launcher]),
  ];
  return withinLimit(jobs).map((job, id) => ({
    id,
    servers: job.map(({ name }) => name).join(','),
    labels: job[0]?.labels,
    runner: runnerOf(job),
  }));
}

function runnerOf(job: Job): string | undefined {
  const [runner, other] = uniq(job.flatMap(({ labels }) => labels.runner ?? []).map(String));
  if (other)
    throw new UsageError(
      `${job.map(({ name }) => name).join(' and ')} are compared on one machine, but name the runners ${runner} and ${other}.`,
    );
  return runner;
}

/** Jobs beyond the limit join the smallest row of their own runner. */
function withinLimit(jobs: Job[]): Job[] {
  const rowsByRunner = new Map(
    [...groupBy(jobs, runnerOf).keys()].map((key) => [key, [] as Job[]]),
  );
  let spare = MAX_ROWS - rowsByRunner.size;
  if (spare < 0) throw new UsageError(`a matrix cannot have more than ${MAX_ROWS} runners.`);
  return jobs.flatMap((job) => {
    const rows = rowsByRunner.get(runnerOf(job)) as Job[];
    if (rows.length > 0 && spare-- <= 0) {
      minBy(rows, ({ length }) => length)?.push(...job);
      return [];
    }
    rows.push(job);
    return [job];
  });
}
