/** The steps of a workflow that talk to GitHub. */

import { appendFileSync } from 'node:fs';
import * as z from 'zod';
import { UsageError } from '../../core/base/errors.ts';
import { parseObject } from '../../core/base/json.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import { option } from '../../core/options/option.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { count, filePath, flag, text } from '../../core/options/values.ts';
import { GitHub } from '../../integrations/github/api.ts';
import { findReusable, resolveEvent, SHA } from '../../integrations/github/commands.ts';
import { fitted, postReport, textOf } from '../../integrations/github/report.ts';
import { summariseCommit } from '../../integrations/github/summary.ts';
import { ALWAYS_JSON, command, strict } from '../command.ts';
import { EXIT } from '../exit.ts';
import { warn } from '../terminal.ts';
import { printOutputs, runsUnder } from '../workflow.ts';

const MAX_SUMMARY_BYTES = 2 ** 20;

export const resolveCommand = command({
  options: ALWAYS_JSON,
  async run() {
    const { GITHUB_EVENT_PATH } = process.env;
    if (!GITHUB_EVENT_PATH)
      throw new UsageError('this needs GITHUB_EVENT_PATH, as a workflow has it.');
    return printOutputs(
      await resolveEvent(
        new GitHub(process.env, warn),
        parseObject(readTextFile(GITHUB_EVENT_PATH, 25)),
        warn,
      ),
    );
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
    post: option(flag, 'Only write the step summary.', { default: true }),
    ...OUTPUT,
    failOn: { ...OUTPUT.failOn, otherwise: 'as the run had it' },
    strict,
    ...ALWAYS_JSON,
  },
  async run({ sha, pr, name, status, post, out, failOn }, [folder = out]) {
    const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID, GITHUB_STEP_SUMMARY } =
      process.env;
    const runs = runsUnder(folder).map(({ run }) => run);
    const { exitCode, ...summary } = summariseCommit(runs, { sha, status, failOn });
    const url =
      GITHUB_RUN_ID && `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
    const report = { ...summary, name, sha, pr, url };
    const github = post ? new GitHub(process.env, warn) : undefined;
    const page = github
      ? await textOf(github, report)
      : `# ${summary.title}\n\nTested ${sha}.\n\n${summary.markdown}`;

    if (GITHUB_STEP_SUMMARY) appendFileSync(GITHUB_STEP_SUMMARY, fitted(page, MAX_SUMMARY_BYTES));
    const problems = github ? await postReport(github, report, page) : [];
    for (const problem of problems) warn(problem);
    printOutputs({ conclusion: summary.conclusion });
    return exitCode || (problems.length > 0 ? EXIT.untrusted : EXIT.ok);
  },
});
