/** Lists a workflow run's jobs for its check, with links to their summaries and artifacts. */

import { uniqBy } from 'es-toolkit';
import * as z from 'zod';
import { type WorkflowJob, workflowJobId } from '../../../core/schema/workflow-job.ts';
import { conclude, verdictsOf } from '../../../judge/outcome.ts';
import { escapeMarkdown } from '../../../report/render/markdown.ts';
import { tallyOf } from '../../../report/tables/answer/tally.ts';
import type { GitHub } from '../api.ts';
import { describeJob, type Problem, type Results } from '../summary.ts';
import { artifactOf } from './inputs.ts';

const ended = z.object({ name: z.string(), conclusion: z.string().nullable() });
const jobPage = z
  .object({ jobs: z.array(ended.extend({ id: z.int(), steps: z.array(ended).default([]) })) })
  .transform(({ jobs }) => jobs);
const artifactPage = z
  .object({ artifacts: z.array(z.object({ id: z.int(), name: z.string() })) })
  .transform(({ artifacts }) => artifacts);

const ENDINGS = new Map([
  ['failure', 'failed'],
  ['cancelled', 'was cancelled'],
  ['timed_out', 'ran out of time'],
]);

function jobsIn({ runs, failures }: Results): WorkflowJob[] {
  const jobs = [
    ...runs.flatMap(({ provenance }) => provenance.workflow ?? []),
    ...failures.map(({ workflow }) => workflow),
  ];
  return uniqBy(jobs, workflowJobId);
}

/** Names each job that was cancelled, or that failed and left nothing to say why. */
export async function findEndedJobs(
  github: GitHub,
  workflowRun: string,
  results: Results,
): Promise<Problem[]> {
  const jobs = await github.list(`${github.repository}/actions/runs/${workflowRun}/jobs`, jobPage);
  const explained = new Set(jobsIn(results).map(({ check_run }) => check_run));
  return jobs.flatMap(({ id, name, conclusion, steps }) => {
    const ending = ENDINGS.get(conclusion ?? '');
    if (!ending || (conclusion === 'failure' && explained.has(id))) return [];
    const step = steps.find((one) => ENDINGS.has(one.conclusion ?? ''));
    const where = step ? `It ended in the step "${step.name}".` : 'It left no result.';
    const advice =
      conclusion === 'failure'
        ? 'Its log says why.'
        : 'If nobody cancelled it, it reached its timeout-minutes or lost its runner.';
    return {
      title: `The job ${name} ${ending}`,
      message: `${where} ${advice}`,
      isCancellation: conclusion !== 'failure',
    };
  });
}

/** An artifact can be lost although its job succeeded, and the other jobs' results must not pass for all. */
export function findMissingJobs(results: Results): Problem[] {
  const jobs = jobsIn(results).filter(({ job }) => job === 'measure');
  const total = Math.max(0, ...jobs.map(({ row }) => row?.total ?? 1));
  if (jobs.length >= total) return [];
  return [
    {
      title: `Only ${jobs.length} of ${total} jobs left results`,
      message:
        'The others failed, were cancelled, or their artifacts have expired. Run them again.',
    },
  ];
}

/** `url` is that of the workflow run. */
export async function tableOfJobs(
  github: GitHub,
  workflowRun: string,
  url: string,
  results: Results,
): Promise<string> {
  const path = `${github.repository}/actions/runs/${workflowRun}/artifacts`;
  const artifacts = new Map(
    (await github.list(path, artifactPage)).map(({ name, id }) => [name, id]),
  );
  const runs = new Map(
    results.runs.map((run) => [
      run.provenance.workflow && workflowJobId(run.provenance.workflow),
      run,
    ]),
  );
  const rows = jobsIn(results).map((job) => {
    const run = runs.get(workflowJobId(job));
    const artifact = artifacts.get(artifactOf(job));
    // A job's own artifact gives these numbers, so they are not trusted to be numbers.
    const summary = `${url}/attempts/${Number(job.attempt)}#summary-${Number(job.check_run)}`;
    const columns = [
      escapeMarkdown(describeJob(job)),
      run
        ? `${conclude(run).exit_code === 0 ? '✅' : '❌'} ${escapeMarkdown(tallyOf(run, verdictsOf(run)).headline)}`
        : '❌ error',
      `[summary](${job.check_run ? summary : url})`,
      artifact ? `[artifact](${url}/artifacts/${artifact})` : '',
    ];
    return `| ${columns.join(' | ')} |\n`;
  });
  const heading = '| Job | Result | Summary | Artifact |\n| :-- | :-- | :-- | :-- |\n';
  return rows.length > 0 ? `${heading}${rows.toSorted().join('')}\n` : '';
}
