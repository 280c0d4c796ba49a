/** The `jobs` commands, and the ways in which `run --on slurm` submits jobs. */

import { ServerError } from '../../core/base/errors.ts';
import { OUTPUT } from '../../core/options/running.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { StoredRun } from '../../core/store/read.ts';
import { serveShard } from '../../integrations/shards/shard.ts';
import { collect } from '../../integrations/slurm/collect.ts';
import { type Dispatched, findDispatched } from '../../integrations/slurm/manifest.ts';
import { slurm } from '../../integrations/slurm/slurm.ts';
import type { JobStatus } from '../../integrations/slurm/status.ts';
import { cancelJobs, statusOf, tallyOf, waitForJobs } from '../../integrations/slurm/status.ts';
import { scriptsFor, submit } from '../../integrations/slurm/submit.ts';
import { work } from '../../integrations/slurm/work.ts';
import { describeTally } from '../../report/render/events.ts';
import { words } from '../../report/tables/section.ts';
import type { RunContext } from '../../run/context.ts';
import type { SuiteOptions } from '../../run/suite/plan.ts';
import { type Command, command, json, strict } from '../command.ts';
import { EXIT, Interruption } from '../exit.ts';
import { measureAndReport, quietly, withProgress } from '../measuring.ts';
import { tuneRuntime } from '../runtime.ts';
import { print, printJson, printSections, warn } from '../terminal.ts';

const scheduler = slurm(process.env);

const RUN_ARGUMENT: Command['argument'] = [
  '[run]',
  "Its id or folder. (default: the store's latest)",
];

function leave({ folder }: Dispatched, { signal }: Controls): never {
  throw new Interruption(
    signal.reason.exitCode,
    `the jobs go on. "tokendyno jobs collect ${folder.path}" gets their results.`,
  );
}

async function cancel(dispatched: Dispatched, { env, emit }: Controls): Promise<JobStatus[]> {
  await cancelJobs(dispatched, scheduler);
  // The command's own signal may already be aborted, and the jobs must still be waited for.
  const { signal } = new AbortController();
  return (await waitForJobs(dispatched, scheduler, { env, emit, signal })) ?? [];
}

export async function submitAndWait(
  file: string,
  options: SuiteOptions,
  context: RunContext,
): Promise<StoredRun> {
  const dispatched = await submit(file, options, scheduler, context);
  const jobs = await waitForJobs(dispatched, scheduler, context);
  // A lost connection to the login node sends SIGHUP, which must not cancel the jobs.
  if (!jobs && context.signal.reason.exitCode === EXIT.SIGHUP) leave(dispatched, context);
  return collect(dispatched, jobs ?? (await cancel(dispatched, context)), context);
}

export async function printScripts(
  file: string,
  options: SuiteOptions,
  json?: boolean,
): Promise<number> {
  const { result: scripts } = await withProgress(
    (context) => scriptsFor(file, options, scheduler, context),
    { plansFirst: true },
  );
  if (json) printJson({ scripts });
  else print(scripts.join('\n').trimEnd());
  return EXIT.ok;
}

export async function submitAndLeave(
  file: string,
  options: SuiteOptions,
  json?: boolean,
): Promise<number> {
  const { result, interruption } = await withProgress(
    async (context) => {
      const dispatched = await submit(file, options, scheduler, context);
      if (context.signal.aborted) await cancel(dispatched, context);
      return dispatched;
    },
    { plansFirst: true },
  );
  // The jobs are in the queue, so a script must not take a busy scheduler for a failed submission.
  const jobs = await statusOf(result, scheduler).catch((error: unknown): JobStatus[] => {
    if (!(error instanceof ServerError)) throw error;
    warn(`the jobs were submitted, but their state is unknown: ${error.message}`);
    return result.manifest.jobs.map(({ id, servers }) => ({
      id,
      servers,
      state: 'submitted',
      outcome: 'active',
    }));
  });
  await show(result, jobs, json);
  return interruption?.exitCode ?? EXIT.ok;
}

async function show(dispatched: Dispatched, jobs: JobStatus[], json?: boolean): Promise<void> {
  const { id } = dispatched.run;
  if (json) return printJson({ id, jobs });
  const tones = { active: 'quiet', done: 'good', failed: 'bad' } as const;
  await printSections([
    {
      title: `Run ${id}: ${describeTally(tallyOf(jobs)) || 'nothing is left to do'}`,
      about: [`"tokendyno jobs collect ${dispatched.folder.path}" waits for its results.`],
      columns: ['Job', 'Servers', 'State'].map((label) => words(label)),
      rows: jobs.map((job) => ({
        values: [job.id ?? '-', job.servers.join(', '), job.state],
        tone: tones[job.outcome],
      })),
      notes: [],
    },
  ]);
}

export const statusCommand = command({
  argument: RUN_ARGUMENT,
  options: { out: OUTPUT.out, json },
  async run({ out, json }, [name]) {
    const dispatched = findDispatched(out, name);
    await show(dispatched, await statusOf(dispatched, scheduler), json);
    return EXIT.ok;
  },
});

export const cancelCommand = command({
  argument: RUN_ARGUMENT,
  options: { out: OUTPUT.out, json },
  async run({ out, json }, [name]) {
    const dispatched = findDispatched(out, name);
    const { result: jobs } = await withProgress((context) => cancel(dispatched, context));
    await show(dispatched, jobs, json);
    return EXIT.ok;
  },
});

export const collectCommand = command({
  argument: RUN_ARGUMENT,
  options: {
    ...OUTPUT,
    failOn: { ...OUTPUT.failOn, otherwise: 'as it was submitted' },
    strict,
    json,
  },
  run({ out, failOn, json }, [name]) {
    const dispatched = findDispatched(out, name);
    return measureAndReport({ json }, async (context) => {
      const jobs =
        (await waitForJobs(dispatched, scheduler, context)) ?? leave(dispatched, context);
      return collect(dispatched, jobs, context, failOn);
    });
  },
});

export const workCommand = command({
  argument: ['<words...>', "The run's folder, and the job's place among its jobs."],
  options: {},
  async run(_, [folder = '', job]) {
    const { interruption } = await withProgress((context) =>
      work(findDispatched(folder, folder), Number(job), scheduler, context),
    );
    return interruption?.exitCode ?? EXIT.ok;
  },
});

export const shardCommand = command({
  options: {},
  async run() {
    tuneRuntime();
    await quietly((context) =>
      serveShard(process.stdin, (message) => print(JSON.stringify(message)), context),
    );
    return EXIT.ok;
  },
});
