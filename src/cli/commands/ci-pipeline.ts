/** The two steps that the action runs in each job of a pipeline. */

import { difference } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { describeMistake, MistakesError } from '../../core/base/mistakes.ts';
import type { Parsed } from '../../core/options/option.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { splitNames } from '../../core/options/values.ts';
import { readPlan } from '../../core/store/plans.ts';
import { runNamesIn } from '../../core/store/read.ts';
import { checkFiles } from '../../integrations/changelog/check-files.ts';
import { planFile } from '../../integrations/changelog/plan-file.ts';
import { GitHub } from '../../integrations/github/api.ts';
import { matrixOf } from '../../integrations/github/matrix.ts';
import { finishPipeline } from '../../integrations/github/pipeline/finish.ts';
import { moveRuns, restoreHistory } from '../../integrations/github/pipeline/history.ts';
import {
  artifactOf,
  type Pipeline,
  readPipeline,
  startOf,
} from '../../integrations/github/pipeline/inputs.ts';
import { maySendPrivateText } from '../../integrations/github/pipeline/private-text.ts';
import { findEarlierResults, requestOf } from '../../integrations/github/pipeline/start.ts';
import {
  optionsOf,
  requireDistinctJobs,
  requireEarlierSteps,
} from '../../integrations/github/pipeline/work.ts';
import {
  type Destination,
  postReport,
  startCheck,
  workflowRunUrl,
} from '../../integrations/github/report.ts';
import { renderRun, summariseError } from '../../integrations/github/summary.ts';
import { watchStore } from '../../report/site/contents.ts';
import { exportSite } from '../../report/site/serve.ts';
import { command } from '../command.ts';
import { EXIT } from '../exit.ts';
import { quietly } from '../measuring.ts';
import { describeError } from '../report-error.ts';
import { warn } from '../terminal.ts';
import { printOutputs, readEvent, runsUnder, showPosted, writeStepSummary } from '../workflow.ts';
import { mergeCommand } from './ci-jobs.ts';
import { runCommand } from './run.ts';

type Flags = Parsed<typeof runCommand.options>;

const STAGES: Record<Pipeline['stage'], (pipeline: Pipeline, flags: Flags) => Promise<number>> = {
  start,
  plan,
  measure,
  merge,
  report,
};

/** This step has the token, and ends before any of the tested commit's code is checked out. */
export const prepareCommand = command({
  savesFailure: true,
  options: { out: OUTPUT.out },
  async run() {
    const pipeline = readPipeline(process.env);
    const { stage, job, history: branch, folders } = pipeline;
    if (stage === 'start' || stage === 'report') return EXIT.ok;

    printOutputs({ artifact: artifactOf(job) });
    const { sha, history, reuse } = startOf(pipeline);
    await restoreHistory({ branch, folder: folders.history, env: process.env }, history);
    return printOutputs({ sha, reuse: (stage === 'measure' && reuse) || '' });
  },
});

export const jobCommand = command({
  savesFailure: true,
  options: runCommand.options,
  run(flags) {
    const pipeline = readPipeline(process.env);
    return STAGES[pipeline.stage](pipeline, flags);
  },
});

/** Whatever goes wrong, the check must not stay pending. */
async function failCheck(github: GitHub, to: Destination, error: unknown): Promise<number> {
  const message = String(describeError(error, []));
  warn(message);
  return showPosted(await postReport(github, to, summariseError(message)));
}

async function start(pipeline: Pipeline): Promise<number> {
  const { env } = process;
  const github = new GitHub(env, warn);
  const request = await requestOf(pipeline, github, readEvent() ?? {}, env, warn);
  if (typeof request === 'string') {
    warn(`nothing is run: ${request}.`);
    return EXIT.ok;
  }

  const to: Destination = { ...request, url: workflowRunUrl(env) };
  try {
    to.check = await startCheck(github, to);
    const earlier = await findEarlierResults(pipeline, request, github, env);
    return printOutputs({ started: { ...request, ...earlier, check: to.check } });
  } catch (error) {
    return failCheck(github, to, error);
  }
}

async function plan(pipeline: Pipeline, flags: Flags): Promise<number> {
  requireEarlierSteps(process.env);
  const { pr, changedSince } = startOf(pipeline);
  const rows = await quietly(async (context) => {
    if (pr && changedSince) {
      const options = { changedSince, pr, repository: process.env.GITHUB_REPOSITORY };
      const { mistakes, warnings } = await checkFiles([pipeline.suite], options, context);
      for (const warning of context.secrets.hide(warnings)) warn(describeMistake(warning));
      if (mistakes.length > 0) throw new MistakesError(mistakes);
    }
    const options = optionsOf(pipeline, flags);
    const { plan } = await planFile(pipeline.suite, options, context, { measured: 'in-jobs' });
    return matrixOf(plan);
  });
  // GitHub refuses an empty matrix, so the output is then empty, for the measuring job's condition.
  const planned = rows.map(({ servers, runner }) => ({ servers, runner }));
  return printOutputs({ planned: planned.length > 0 ? planned : '' });
}

async function measure(pipeline: Pipeline, flags: Flags): Promise<number> {
  requireEarlierSteps(process.env);
  const { suite, job, folders, needs } = pipeline;
  const servers = job.row?.servers;
  if (needs.plan && !servers)
    throw new UsageError(
      'the matrix of the job measure must have the planned jobs under the key "job".',
    );
  const options = {
    ...optionsOf(pipeline, flags),
    ...(servers && { servers: splitNames([servers]) }),
    ...(startOf(pipeline).reuse && { reuse: folders.reusable }),
  };
  return keepingResults(pipeline, () => runCommand.run(options, [suite], []));
}

async function merge(pipeline: Pipeline, flags: Flags): Promise<number> {
  requireEarlierSteps(process.env);
  requireDistinctJobs(runsUnder(pipeline.folders.jobs));
  const options = { ...optionsOf(pipeline, flags), from: pipeline.folders.jobs };
  return keepingResults(pipeline, () => mergeCommand.run(options, [pipeline.suite], []));
}

/** Gathers the command's runs for the job's artifact and summary, and says whether their logs may go along. */
async function keepingResults(
  { folders, 'keep-logs': keepsLogs }: Pipeline,
  runIt: () => Promise<number> | number,
): Promise<number> {
  const earlier = runNamesIn(folders.history);
  try {
    return await runIt();
  } finally {
    moveRuns(difference(runNamesIn(folders.history), earlier), folders.history, folders.results);
    const stored = runsUnder(folders.results);
    for (const { run } of stored) writeStepSummary(renderRun(run));
    const isPublic = stored.every(({ folder }) => {
      const { plan } = readPlan(folder) ?? {};
      return plan && !maySendPrivateText(plan);
    });
    printOutputs({ logs: isPublic || keepsLogs });
  }
}

async function report(pipeline: Pipeline): Promise<number> {
  const { env } = process;
  const { folders } = pipeline;
  const github = new GitHub(env, warn);
  const started = startOf(pipeline);
  const to = { ...started, url: workflowRunUrl(env) };
  try {
    requireEarlierSteps(process.env);
    const { summary, isSaved } = await finishPipeline(
      pipeline,
      started,
      runsUnder(folders.jobs),
      github,
      env,
    );
    if (isSaved) {
      await exportSite(await watchStore(folders.history, [], warn)(), folders.site);
      printOutputs({ site: `site-${pipeline.job.attempt}` });
    }
    return showPosted(await postReport(github, to, summary));
  } catch (error) {
    return failCheck(github, to, error);
  }
}
