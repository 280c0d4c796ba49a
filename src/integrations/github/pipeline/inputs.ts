/** Reads what a workflow gives the action. Every job of a pipeline gives it the same inputs. */

import { join } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../../../core/base/errors.ts';
import { parseObject } from '../../../core/base/json.ts';
import type { Environment } from '../../../core/base/variables.ts';
import { excerpt } from '../../../core/format/text.ts';
import {
  type WorkflowJob,
  workflowJobId,
  workflowJobOf,
} from '../../../core/schema/workflow-job.ts';
import { SHA } from '../commands.ts';

/** A job's key in the workflow says which of these it does. */
const STAGES = ['start', 'plan', 'measure', 'merge', 'report'] as const;

/** The start job decides these once, so that all jobs test the same commit against the same history. */
const started = z.object({
  sha: SHA,
  /** The id and the name of the pending check. */
  check: z.int(),
  name: z.string(),
  pr: z.int().optional(),
  base: SHA.optional(),
  only: z.enum(['cells', 'checks']).optional(),
  changedSince: z.string().optional(),
  /** Only a run of the default branch is kept in the history, or published. */
  isOfficial: z.boolean(),
  /** The commit of the history's branch. It is absent before the first run is saved. */
  history: SHA.optional(),
  /** The workflow run that `/reuse-sweep-run` asked for. */
  reuse: z.int().optional(),
});

export type Started = z.output<typeof started>;

const onOrOff = z.stringbool({ error: 'write true or false.' });

const inputs = z.object({
  suite: z.string(),
  name: z.string(),
  history: z.string(),
  against: onOrOff,
  publish: onOrOff,
  'keep-logs': onOrOff,
  needs: z
    .string()
    .transform(parseObject)
    .pipe(
      z.record(
        z.string(),
        z.object({ result: z.string(), outputs: z.record(z.string(), z.string()).default({}) }),
        // biome-ignore lint/suspicious/noTemplateCurlyInString: This is the workflow's own syntax.
        'write ${{ toJSON(needs) }}.',
      ),
    ),
});

export interface Pipeline extends z.output<typeof inputs> {
  stage: (typeof STAGES)[number];
  job: WorkflowJob;
  /** `action.yml` uploads and downloads these folders by the same names. */
  folders: Record<'results' | 'jobs' | 'reusable' | 'history' | 'site', string>;
}

export function readPipeline(env: Environment): Pipeline {
  const job = workflowJobOf(env);
  if (!job || !env.RUNNER_TEMP || !env.TOKENDYNO_INPUTS)
    throw new UsageError('only the action runs this command. docs/pipelines.md shows its use.');
  const stage = STAGES.find((name) => name === job.job);
  if (!stage)
    throw new UsageError(
      `a job that gives the action a suite must have one of the keys ${STAGES.join(', ')}, and not "${job.job}". To show another name, give the job a "name".`,
    );
  const { data, error } = inputs.safeParse(parseObject(env.TOKENDYNO_INPUTS));
  if (!data)
    throw new UsageError(
      error.issues
        .map(({ path, message }) => `the input "${String(path[0])}": ${message}`)
        .join('\n'),
    );

  const folder = (name: string): string => join(String(env.RUNNER_TEMP), 'tokendyno', name);
  const folders = {
    results: folder('results'),
    jobs: folder('jobs'),
    reusable: folder('reusable'),
    history: folder('history'),
    site: folder('site'),
  };
  return { ...data, stage, job, folders };
}

export function startOf({ needs, stage }: Pipeline): Started {
  const { data } = started.safeParse(parseObject(needs.start?.outputs.started ?? ''));
  if (data) return data;
  throw new UsageError(
    `the job ${stage} must have "start" among its needs, and that job must have the action's output "started".`,
  );
}

/** The name stays the same when the job is run again, so that its new artifact replaces the old one. */
export function artifactOf(job: WorkflowJob): string {
  const parts = [workflowJobId(job), job.row?.servers, job.row?.system];
  return excerpt(['tokendyno', ...parts].filter(Boolean).join('-'), 120).replace(/[^\w.-]+/g, '_');
}
