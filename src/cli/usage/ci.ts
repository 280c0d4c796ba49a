import type { Command } from 'commander';
import { type Exit, withOutputFlags } from './shared.ts';
import { withSuiteFlags } from './suite.ts';

export function addCi(program: Command, exit: Exit): void {
  const ci = program.command('ci').description('the steps of a GitHub workflow');
  const load = () => import('../ci.ts');
  const step = (name: string, description: string): Command =>
    ci.command(name).description(description);
  const ALWAYS = 'it always prints JSON';

  step('resolve', "decide whether the workflow's event may start a run, and pin its commit")
    .option('--json', ALWAYS)
    .action(async () => exit(await (await load()).resolveCommand()));

  withSuiteFlags(step('matrix', 'print a matrix of jobs'))
    .optionsGroup('Output:')
    .option('--json', ALWAYS)
    .action(async (file, flags) => exit(await (await load()).matrixCommand(file, flags)));

  const merge = withSuiteFlags(
    step('merge', "make one run of the jobs' runs; what is missing has failed"),
  );
  withOutputFlags(
    merge
      .optionsGroup('Input:')
      .requiredOption('--from <dir>', "holds the jobs' runs, at any depth (required)"),
  ).action(async (file, flags) => exit(await (await load()).mergeCommand(file, flags)));

  const report = step(
    'report',
    'write the step summary, post a check, and keep one comment up to date',
  )
    .argument('<dir>', 'holds the run; of several, the newest is taken')
    .requiredOption('--sha <commit>', 'that was tested (required)')
    .option('--pr <number>', 'to comment on')
    .option('--name <name>', 'of the check (default: tokendyno)')
    .option(
      '--status <result>',
      "of the measuring job; failure and cancelled become the check's conclusion",
    )
    .option('--no-post', 'only write the step summary');
  withOutputFlags(report).action(async (folder, flags) =>
    exit(await (await load()).reportCommand(folder, flags)),
  );

  step('reuse', 'find the workflow run that /reuse-sweep-run named for a merged commit')
    .requiredOption('--sha <commit>', 'that was merged (required)')
    .requiredOption(
      '--workflow <file>',
      'that measures pull requests, like pull-request.yml (required)',
    )
    .option('--json', ALWAYS)
    .action(async (flags) => exit(await (await load()).reuseCommand(flags)));
}
