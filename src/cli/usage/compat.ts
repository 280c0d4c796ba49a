import type { Command } from 'commander';
import { addDropIns } from './drop-in.ts';
import type { Exit } from './shared.ts';

function withSweepFlags(command: Command, exit: Exit): Command {
  return command
    .requiredOption('--config-files <files...>', 'master configs')
    .option('--runner-config <file>', '(default: configs/runners.yaml)')
    .option('--scenario-type <types...>', 'fixed-seq-len, agentic-coding')
    .option('--seq-lens <names...>', '1k1k, 8k1k')
    .option('--runner-node-filter <text>', 'repeat entries for each runner whose name holds this')
    .option('--no-evals')
    .option('--evals-only')
    .option('--all-evals')
    .option('--json', 'it always prints JSON')
    .action(async (flags) => exit((await import('../compat-inferencex.ts')).sweepCommand(flags)));
}

export function addCompat(program: Command, exit: Exit): void {
  const compat = program
    .command('compat')
    .description("take another tool's flags, and print what it does");
  const inferencex = compat.command('inferencex').description("InferenceX's tooling");
  addDropIns(compat, inferencex, exit);

  withSweepFlags(
    inferencex.command('full-sweep').description('the matrix of all configs that match'),
    exit,
  )
    .option('--model-prefix <prefixes...>', 'of the config key')
    .option('--precision <names...>')
    .option('--framework <names...>')
    .option('--runner-type <labels...>')
    .option('--single-node')
    .option('--multi-node')
    .option('--step-size <n>', '(default: 2)')
    .option('--min-conc <n>')
    .option('--max-conc <n>')
    .option('--max-tp <n>')
    .option('--max-ep <n>');

  withSweepFlags(
    inferencex.command('test-config').description('the matrix of chosen configs'),
    exit,
  )
    .requiredOption('--config-keys <globs...>')
    .option('--conc <values...>');

  inferencex
    .command('changelog')
    .description("the jobs for a changelog's new entries")
    .requiredOption('--base-ref <ref>')
    .requiredOption('--head-ref <ref>')
    .option('--changelog-file <file>', 'beside configs/', 'perf-changelog.yaml')
    .option('--trim-conc')
    .option('--all-evals')
    .option('--evals-only')
    .option('--json', 'it always prints JSON')
    .action(async (flags) =>
      exit(await (await import('../compat-inferencex.ts')).changelogCommand(flags)),
    );
}
