/** Says which job of a GitHub workflow made a run, so that a check never shows the results of another. */

import { isObject, parseObject } from '../base/json.ts';
import type { Environment } from '../base/variables.ts';

export interface WorkflowJob {
  /** The id of the workflow run, which stays the same when its jobs are run again. */
  run: string;
  attempt: number;
  /** The job's key in the workflow's file. */
  job: string;
  /** The id by which GitHub's API and pages know this job. */
  check_run?: number;
  /** The job is one of `total` in a matrix. */
  row?: { index: number; total: number; servers?: string; system?: string };
}

/** GitHub gives a job's matrix only to expressions, so the action passes it on in `TOKENDYNO_JOB`. */
export function workflowJobOf(env: Environment): WorkflowJob | undefined {
  const { GITHUB_RUN_ID: run, GITHUB_RUN_ATTEMPT: attempt, GITHUB_JOB: job = '' } = env;
  if (!run) return undefined;
  const { matrix, index, total, check_run } = parseObject(env.TOKENDYNO_JOB ?? '') ?? {};
  const textOf = (value: unknown): string | undefined => (value ? String(value) : undefined);
  return {
    run,
    attempt: Number(attempt) || 1,
    job,
    check_run: Number(check_run) || undefined,
    row: isObject(matrix)
      ? {
          index: Number(index),
          total: Number(total),
          servers: textOf(isObject(matrix.job) && matrix.job.servers),
          system: textOf(matrix.system),
        }
      : undefined,
  };
}

/** Gives a key that is equal for every attempt at one job of a workflow run. */
export function workflowJobId({ job, row }: WorkflowJob): string {
  return row ? `${job}-${row.index}` : job;
}
