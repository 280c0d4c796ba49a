/** The steps of a workflow that split a suite into jobs, and put their runs together again. */

import { groupBy } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import { option } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { folderPath } from '../../core/options/values.ts';
import { kindOf } from '../../integrations/changelog/kind.ts';
import { jobsOf, mergeRuns } from '../../run/execute/merge.ts';
import { selectedServers } from '../../run/plan.ts';
import { planSuite, planSuiteRun } from '../../run/suite/plan.ts';
import { ALWAYS_JSON, command, json, SUITE_ARGUMENT, strict } from '../command.ts';
import { measureAndReport, quietly } from '../measuring.ts';
import { printOutputs, runsUnder } from '../workflow.ts';

/** This is GitHub's limit for a matrix. */
const MAX_JOBS = 256;

export const matrixCommand = command({
  savesFailure: true,
  argument: SUITE_ARGUMENT,
  options: { ...sharedAt('ci matrix'), ...ALWAYS_JSON },
  async run(options, [file = '']) {
    if (kindOf(file) === 'master')
      throw new UsageError('the matrix of an InferenceX config comes from "compat inferencex".');
    const { plan } = await quietly((context) => planSuite(file, options, context));
    const jobs = jobsOf(selectedServers(plan));
    const shares = groupBy(jobs.entries(), ([index]) => index % MAX_JOBS);
    const include = [...shares].map(([id, share]) => {
      // `--server` takes the suite's own names, and `--against` adds each one's baseline to its job.
      const servers = share.flatMap(([, job]) => job).filter(({ revision }) => !revision);
      return { id, servers: servers.map(({ name }) => name).join(','), labels: servers[0]?.labels };
    });
    return printOutputs({ matrix: { include }, jobs: include.length });
  },
});

export const mergeCommand = command({
  savesFailure: true,
  argument: SUITE_ARGUMENT,
  options: {
    from: option(folderPath, "The folder that holds the jobs' runs, at any depth.", {
      isRequired: true,
    }),
    ...sharedAt('ci merge'),
    strict,
    json,
  },
  run: (options, [file = '']) =>
    measureAndReport(options, async (context) =>
      mergeRuns(await planSuiteRun(file, options, context), runsUnder(options.from), context),
    ),
});
