import type { Command } from 'commander';
import { type Exit, repeated, withOutputFlags } from './shared.ts';

function withSuiteFlags(command: Command): Command {
  return command
    .argument('<suite>', 'a YAML file')
    .optionsGroup('Settings:')
    .option('--profile <name>', "lay one of the suite's profiles over it; repeatable", repeated)
    .option('--set <path=value>', 'change one value, like load.requests=20; repeatable', repeated)
    .optionsGroup('Filters (each takes globs, with commas between):')
    .option('--only <part>', 'cells, or checks: parity, evals and acceptance')
    .option('--server <names>', 'only these servers', repeated)
    .option('--workload <names>', 'only these workloads', repeated)
    .option(
      '--where <key=values>',
      'by concurrency, rate, a matrix variable or a label; repeatable',
      repeated,
    );
}

export function addSuiteCommands(program: Command, exit: Exit): void {
  const run = withSuiteFlags(
    program.command('run').description('start servers, measure, check and report'),
  )
    .optionsGroup('Running:')
    .option(
      '--resume [run]',
      'run only what is missing from that run, or from the latest of this suite',
    )
    .option('--fail-fast', 'stop at the first cell that fails')
    .option('--canary', 'measure the cheapest cell first, and stop if it fails');
  withOutputFlags(run).action(async (file, flags) =>
    exit(await (await import('../run.ts')).runCommand(file, flags)),
  );

  withSuiteFlags(program.command('plan').description("list a suite's cells, and start nothing"))
    .optionsGroup('Output:')
    .option('--out <dir>', 'the store (default: results)')
    .option('--json', 'print the plan as JSON')
    .action(async (file, flags) =>
      exit(await (await import('../plan.ts')).planCommand(file, flags)),
    );

  program
    .command('check')
    .description('report every mistake in suites, with each of their profiles')
    .argument('<files...>')
    .option('--json', 'print the mistakes as JSON')
    .action(async (files, flags) =>
      exit(await (await import('../check.ts')).checkCommand(files, flags)),
    );
}
