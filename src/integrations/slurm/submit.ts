/** Submits a suite as jobs to a scheduler's queue. */

import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { difference } from 'es-toolkit';
import { messageOf, ServerError, UsageError } from '../../core/base/errors.ts';
import type { PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import { nodeCountOf, nodeVariablesOf } from '../../core/schema/server.ts';
import { keysOfWork } from '../../core/store/attempts.ts';
import { savePlan } from '../../core/store/plans.ts';
import { JOBS, type RunFolder } from '../../core/store/run-folder.ts';
import type { RunContext } from '../../run/context.ts';
import { baselineCommitOf, jobsOf } from '../../run/execute/merge.ts';
import { RunResults } from '../../run/execute/results.ts';
import { openRun } from '../../run/execute/run-plan.ts';
import { selectedServers } from '../../run/plan.ts';
import { preflight } from '../../run/preflight.ts';
import { findEarlier } from '../../run/select/resume.ts';
import { planSuite, planSuiteRun, type SuiteOptions } from '../../run/suite/plan.ts';
import { mayHoldSecret } from '../../run/suite/secret-overrides.ts';
import {
  type Dispatched,
  type Manifest,
  PROGRAM,
  readManifest,
  readReceipt,
  saveManifest,
} from './manifest.ts';
import type { Batch, Queued, Scheduler } from './scheduler.ts';
import { cancelJobs, jobNameOf, statesByCluster } from './status.ts';

function batchesOf(
  scheduler: Scheduler,
  plan: RunPlan,
  jobs: PlannedServer[][],
  folder: RunFolder,
  { secrets }: RunContext,
): Batch[] {
  const path = resolve(folder.path);
  const command = [...PROGRAM, 'jobs', 'work', path];
  return scheduler.batchesOf({
    name: jobNameOf(folder),
    jobs,
    plan,
    command,
    logs: join(path, JOBS),
    secrets,
  });
}

/** A resumed run keeps its baseline's commit, even if the branch has moved while the jobs waited. */
async function withEarlierBaseline(
  file: string,
  options: SuiteOptions,
  context: RunContext,
): Promise<SuiteOptions> {
  if (!options.resume || options.against === undefined) return options;
  const { plan } = await planSuite(file, options, context);
  const earlier = findEarlier(plan);
  const manifest = earlier && readManifest(earlier.folder);
  if (manifest?.againstRef !== options.against) return options;
  const { commit } = await context.provenanceOf(plan.folder);
  const isSameCandidate = earlier?.run.provenance.commit === commit;
  return isSameCandidate ? { ...options, against: manifest.options.against } : options;
}

async function planJobs(
  file: string,
  options: SuiteOptions,
  context: RunContext,
): Promise<RunPlan> {
  const plan = await planSuiteRun(file, await withEarlierBaseline(file, options, context), context);
  // The options are stored in the manifest, so they must hold no secret.
  const secret = options.set?.find((assignment) => mayHoldSecret(assignment, context.secrets));
  if (secret)
    throw new UsageError(
      `--set ${secret.split('=')[0]} may hold a secret, and would be stored. Give its value as $VARIABLE.`,
    );

  const nodes = selectedServers(plan).reduce(
    (most, { spec, slurm }) => Math.max(most, nodeCountOf(spec), slurm.nodes ?? 1),
    1,
  );
  const env = { ...context.env, ...nodeVariablesOf(Array(nodes).fill('node')) };
  preflight(plan, env, { isPlaced: true });
  return plan;
}

export async function scriptsFor(
  file: string,
  options: SuiteOptions,
  scheduler: Scheduler,
  context: RunContext,
): Promise<string[]> {
  const plan = await planJobs(file, options, context);
  const folder = { id: 'RUN', path: join(options.out, 'RUN') };
  return batchesOf(scheduler, plan, jobsOf(selectedServers(plan)), folder, context).map(
    ({ script }) => script,
  );
}

export async function submit(
  file: string,
  options: SuiteOptions,
  scheduler: Scheduler,
  context: RunContext,
): Promise<Dispatched> {
  const plan = await planJobs(file, options, context);
  const earlier = findEarlier(plan);
  const earlierJobs = (earlier && readManifest(earlier.folder)?.jobs) ?? [];
  // The scheduler is asked even without an earlier run, so that a missing one is noticed before a
  // run is made.
  const name = jobNameOf(earlier ? earlier.folder : { id: 'none' });
  const clusters = await statesByCluster(name, earlierJobs, scheduler);
  const states = [...clusters.values()].flatMap((own) => [...own.values()]);
  if (earlier && states.some(({ isOver }) => !isOver))
    throw new UsageError(
      `jobs of ${earlier.run.id} are still in the queue. Collect or cancel them first.`,
    );

  const { run, folder } = await openRun(plan, context, { isElsewhere: true });
  // Jobs and whoever collects them may start in another folder.
  const out = resolve(plan.out);
  savePlan(folder, { ...plan, out }, context.secrets);
  const results = await new RunResults({ run, folder }, plan, context.secrets).load();
  results.save();
  const broken = earlierJobs.filter((job) => earlier && !readReceipt(earlier.folder, job));
  const unfinished = new Set(broken.flatMap((job) => job.servers));
  const jobs = jobsOf(selectedServers(plan)).filter((job) =>
    job.some(
      (server) =>
        unfinished.has(server.name) || !keysOfWork(server).every((key) => results.isFinished(key)),
    ),
  );

  // A job that failed earlier stays in the manifest if a filter leaves it out now, so that the run
  // still reports its failure.
  const left = new Set(difference(plan.servers.flatMap(keysOfWork), plan.selection));
  const kept = (earlier?.run.id === run.id ? broken : [])
    .map((job) => ({ ...job, keys: job.keys.filter((key) => left.has(key)) }))
    .filter(({ keys }) => keys.length > 0);
  const round = (readManifest(folder)?.round ?? 0) + 1;
  const manifest: Manifest = {
    file: resolve(file),
    options: {
      ...options,
      out,
      baselineStore: resolve(options.baselineStore ?? out),
      reuse: plan.reuse,
      against: baselineCommitOf(plan.servers) ?? options.against,
    },
    againstRef: options.against,
    round,
    jobs: [
      ...jobs.map((job, index) => ({
        servers: job.map(({ name }) => name),
        keys: job.flatMap(keysOfWork),
        receipt: `${JOBS}/${round}-${index}.json`,
      })),
      ...kept,
    ],
  };
  const batches = batchesOf(scheduler, plan, jobs, folder, context);
  saveManifest(folder, manifest);

  try {
    let last: Queued | undefined;
    for (const batch of batches) {
      if (context.signal.aborted) break;
      const queued = await scheduler.submit(batch, last);
      for (const [at, job] of batch.jobs.entries())
        Object.assign(manifest.jobs[job] ?? {}, queued[at]);
      saveManifest(folder, manifest);
      last = queued[0];
    }
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    await cancelJobs({ folder, manifest }, scheduler);
    if (!context.signal.aborted) {
      if (!earlier) rmSync(folder.path, { recursive: true, force: true, maxRetries: 3 });
      throw new UsageError(`${messageOf(error)}. Nothing is left in the queue.`);
    }
  }
  context.emit({ kind: 'jobs-submitted', run: run.id, jobs: jobs.length });
  return { run, folder, manifest };
}
