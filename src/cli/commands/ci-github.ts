/** The steps of a workflow that talk to GitHub. */

import * as z from 'zod';
import { UsageError } from '../../core/base/errors.ts';
import { option } from '../../core/options/option.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { count, filePath, flag, text } from '../../core/options/values.ts';
import { failuresUnder } from '../../core/store/failures.ts';
import { GitHub } from '../../integrations/github/api.ts';
import {
  findReusable,
  resolveEvent,
  SHA,
  triggeringRunOf,
} from '../../integrations/github/commands.ts';
import { pageOf, postReport, workflowRunUrl } from '../../integrations/github/report.ts';
import { resultsOfWorkflowRun, summariseCommit } from '../../integrations/github/summary.ts';
import { ALWAYS_JSON, command, strict } from '../command.ts';
import { warn } from '../terminal.ts';
import { printOutputs, readEvent, runsUnder, showPosted } from '../workflow.ts';

export const resolveCommand = command({
  options: ALWAYS_JSON,
  async run() {
    const event = readEvent();
    if (!event) throw new UsageError('this needs GITHUB_EVENT_PATH, as a workflow has it.');
    return printOutputs(await resolveEvent(new GitHub(process.env, warn), event, warn));
  },
});

export const reuseCommand = command({
  options: {
    sha: option(SHA, 'The commit that was merged.', { value: '<commit>', isRequired: true }),
    workflow: option(filePath, 'The workflow that measures pull requests, like pull-request.yml.', {
      isRequired: true,
    }),
    ...ALWAYS_JSON,
  },
  run: async ({ sha, workflow }) =>
    printOutputs((await findReusable(new GitHub(process.env, warn), sha, workflow)) ?? { run: '' }),
});

export const reportCommand = command({
  argument: [
    '[dir]',
    "The folder that holds the commit's runs. The newest of each suite counts. (default: the store)",
  ],
  options: {
    sha: option(SHA, 'The commit that was tested.', { value: '<commit>', isRequired: true }),
    pr: option(count(1, 1e9), 'The pull request to comment on.'),
    name: option(text, 'The name of the check.', { default: 'tokendyno' }),
    status: option(
      z.string(),
      "The measuring job's result. A failure or cancellation is never a success.",
    ),
    workflowRun: option(count(1, 1e15), 'The workflow run whose results count.', {
      value: '<id>',
      otherwise: 'this one, or the one whose end started it',
    }),
    post: option(flag, 'Only write the step summary.', { default: true }),
    ...OUTPUT,
    failOn: { ...OUTPUT.failOn, otherwise: 'as the run had it' },
    strict,
    ...ALWAYS_JSON,
  },
  async run({ sha, pr, name, status, workflowRun, post, out, failOn }, [folder = out]) {
    const measuring = workflowRun ?? triggeringRunOf(readEvent()) ?? process.env.GITHUB_RUN_ID;
    const results = resultsOfWorkflowRun(
      { runs: runsUnder(folder).map(({ run }) => run), failures: failuresUnder(folder) },
      measuring?.toString(),
    );
    const summary = summariseCommit(results, { sha, status, failOn });
    const destination = { name, sha, pr, url: workflowRunUrl(process.env) };
    return showPosted(
      post
        ? await postReport(new GitHub(process.env, warn), destination, summary)
        : { summary, page: pageOf(summary, `Tested ${sha}.`), refusals: [] },
    );
  },
});
