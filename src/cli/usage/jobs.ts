import type { Command } from 'commander';
import { type Exit, withOutputFlags } from './shared.ts';

export function addJobs(program: Command, exit: Exit): void {
  const jobs = program.command('jobs').description('follow a run that was sent to a cluster');
  const load = () => import('../jobs.ts');
  const about = (name: string, description: string): Command =>
    jobs
      .command(name)
      .description(description)
      .argument('[run]', "its id or folder (default: the store's latest)");
  const withStore = (command: Command): Command =>
    command
      .option('--out <dir>', 'the store (default: results)')
      .option('--json', 'print the jobs as JSON');

  withStore(about('status', 'show how its jobs stand')).action(async (run, flags) =>
    exit(await (await load()).statusCommand(run, flags)),
  );
  withOutputFlags(about('collect', 'wait for its jobs, and report as run does')).action(
    async (run, flags) => exit(await (await load()).collectCommand(run, flags)),
  );
  withStore(about('cancel', 'end its jobs; what they measured is kept')).action(
    async (run, flags) => exit(await (await load()).cancelCommand(run, flags)),
  );

  // What a job's script and its shards run.
  jobs
    .command('work <folder> <job>', { hidden: true })
    .action(async (folder, job) => exit(await (await load()).workCommand(folder, job)));
  jobs
    .command('shard', { hidden: true })
    .action(async () => exit(await (await load()).shardCommand()));
}
