/** The last job of a pipeline saves its runs in the history, and sums up all jobs for the check. */

import { dirname } from 'node:path';
import { messageOf, ServerError, UsageError } from '../../../core/base/errors.ts';
import type { Environment } from '../../../core/base/variables.ts';
import type { Run } from '../../../core/schema/run.ts';
import { failuresUnder } from '../../../core/store/failures.ts';
import { publishedIn } from '../../../core/store/published.ts';
import type { StoredRun } from '../../../core/store/read.ts';
import type { GitHub } from '../api.ts';
import { workflowRunUrl } from '../report.ts';
import {
  type Problem,
  type Results,
  resultsOfWorkflowRun,
  type Summary,
  summariseCommit,
  withProblems,
} from '../summary.ts';
import { saveHistory } from './history.ts';
import type { Pipeline, Started } from './inputs.ts';
import { findEndedJobs, findMissingJobs, tableOfJobs } from './jobs.ts';

/** `downloaded` holds the runs of all the jobs' artifacts. */
export async function finishPipeline(
  pipeline: Pipeline,
  started: Started,
  downloaded: StoredRun[],
  github: GitHub,
  env: Environment,
): Promise<{ summary: Summary; isSaved: boolean }> {
  const { needs, job, folders, history: branch } = pipeline;
  const results = resultsOf(pipeline, downloaded);
  // A merged run holds the results of all jobs, and judges the gates that a single job cannot.
  const judging = needs.merge ? 'merge' : 'measure';
  const runs = results.runs.filter(({ provenance }) => provenance.workflow?.job === judging);
  const failed = failedStagesOf(pipeline);

  const problems: Problem[] = [];
  const asProblem =
    (title: string) =>
    (error: unknown): undefined => {
      if (!(error instanceof ServerError || error instanceof UsageError)) throw error;
      problems.push({ title, message: messageOf(error) });
    };

  const url = String(workflowRunUrl(env));
  const table = await tableOfJobs(github, job.run, url, results).catch(
    asProblem('The artifacts could not be listed'),
  );
  // A workflow may have other jobs too, whose failure alone says nothing of this check.
  if (failed.length > 0 && table !== undefined) {
    const ended = await findEndedJobs(github, job.run, results).catch(
      asProblem('The jobs could not be listed'),
    );
    problems.push(...(ended ?? []));
  }
  if (!needs.merge) problems.push(...findMissingJobs(results));
  problems.push(...findLackingHistory(pipeline, started, runs));

  const kept = downloaded.filter(({ run }) => runs.includes(run) && run.status === 'complete');
  let isSaved = false;
  if (branch && started.isOfficial && kept.length > 0) {
    const published = kept.flatMap(({ folder }) => publishedIn(dirname(folder.path)));
    await saveHistory({ branch, folder: folders.history, env }, github, kept, published).then(
      () => {
        isSaved = true;
      },
      asProblem('The history could not be saved'),
    );
  }

  const measured = summariseCommit({ runs, failures: results.failures }, { sha: started.sha });
  const [unexplained] = failed.filter((stage) => stage === judging || stage !== 'measure');
  if (unexplained && measured.exitCode === 0 && problems.length === 0)
    problems.push({
      title: `The job ${unexplained} did not succeed`,
      message: 'Its log says why.',
    });
  const summary = withProblems(
    { ...measured, markdown: (table ?? '') + measured.markdown },
    problems,
  );

  const cancelled = failed.find((stage) => needs[stage]?.result === 'cancelled');
  if (!cancelled) return { summary, isSaved };
  const title =
    problems.find((one) => one.isCancellation)?.title ?? `The job ${cancelled} was cancelled`;
  return {
    summary: { ...summary, conclusion: 'cancelled', exitCode: summary.exitCode || 3, title },
    isSaved,
  };
}

function failedStagesOf({ needs }: Pipeline): string[] {
  return Object.entries(needs)
    .filter(([, { result }]) => result === 'failure' || result === 'cancelled')
    .map(([stage]) => stage);
}

function resultsOf(pipeline: Pipeline, downloaded: StoredRun[]): Results {
  const failed = failedStagesOf(pipeline);
  const runs = downloaded.map(({ run }) => run).filter(({ provenance }) => provenance.workflow);
  // A job that passes when it is run again may leave its old artifact, so only failed jobs' errors count.
  const failures = failuresUnder(pipeline.folders.jobs).filter(({ workflow }) =>
    failed.includes(workflow.job),
  );
  return resultsOfWorkflowRun({ runs, failures }, pipeline.job.run);
}

/** Without a history every night is the first, on which no gate can fail. */
function findLackingHistory(
  { history, against }: Pipeline,
  { base }: Started,
  runs: Run[],
): Problem[] {
  const isWaiting = runs.some(({ gates }) => gates?.some(({ no_baseline }) => no_baseline));
  if (history || (against && base) || !isWaiting) return [];
  return [
    {
      title: 'The workflow keeps no history',
      message:
        'A gate has no baseline, and will never get one on a runner that starts empty. Give the action the input "history", with the name of a new branch.',
    },
  ];
}
