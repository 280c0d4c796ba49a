/** The steps of a workflow that split a suite or a master config into jobs, and put their runs together again. */

import { option } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { folderPath } from '../../core/options/values.ts';
import { planFile } from '../../integrations/changelog/plan-file.ts';
import { matrixOf } from '../../integrations/github/matrix.ts';
import { mergeRuns } from '../../run/execute/merge.ts';
import { planSuiteRun } from '../../run/suite/plan.ts';
import { ALWAYS_JSON, command, json, SUITE_ARGUMENT, strict } from '../command.ts';
import { measureAndReport, quietly } from '../measuring.ts';
import { printOutputs, runsUnder } from '../workflow.ts';

export const matrixCommand = command({
  savesFailure: true,
  argument: SUITE_ARGUMENT,
  options: { ...sharedAt('ci matrix'), ...ALWAYS_JSON },
  async run(options, [file = '']) {
    const { plan } = await quietly((context) =>
      planFile(file, options, context, { measured: 'in-jobs' }),
    );
    const include = matrixOf(plan);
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
      mergeRuns(
        await planSuiteRun(file, options, context, { planner: planFile, measured: 'in-jobs' }),
        runsUnder(options.from),
        context,
      ),
    ),
});
