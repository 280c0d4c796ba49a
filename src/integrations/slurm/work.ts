/**
 * Does the work of one job on its node. It adds its trials to the run's folder, and leaves
 * `run.json` alone.
 */

import { isEqual, uniq } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { canonicalJson } from '../../core/base/json.ts';
import { describeReason } from '../../core/format/reasons.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { PlannedServer, PlannedWorkload, RunPlan } from '../../core/schema/run-plan.ts';
import { nodeVariablesOf } from '../../core/schema/server.ts';
import { keyInName } from '../../core/store/attempts.ts';
import { attemptNamesIn } from '../../core/store/run-folder.ts';
import { type RunContext, type RunControls, withRunContext } from '../../run/context.ts';
import { runPlan } from '../../run/execute/run-plan.ts';
import { selectedServers, serversStartedFor } from '../../run/plan.ts';
import { sourcesOf } from '../../run/select/sources.ts';
import { watchFolder } from '../../run/suite/watch.ts';
import { Shards } from '../shards/shards.ts';
import { requireCheckouts } from './checkouts.ts';
import { type Dispatched, type Job, saveReceipt, submittedPlan } from './manifest.ts';
import type { Scheduler } from './scheduler.ts';

export async function work(
  dispatched: Dispatched,
  index: number,
  scheduler: Scheduler,
  outer: RunControls,
): Promise<void> {
  const { run, folder, manifest } = dispatched;
  const job = manifest.jobs[index] as Job;
  const allocation = await scheduler.allocation();
  const env = { ...outer.env, ...nodeVariablesOf(allocation.nodes.map(({ address }) => address)) };
  await withRunContext({ ...outer, env }, async (context) => {
    const plan = {
      ...(await submittedPlan(dispatched, context, job)),
      selection: job.keys,
      jobOf: folder.path,
    };
    context.secrets.collect(plan);
    await requireCheckouts(startedServersOf(plan), allocation, env);
    const change = await changeSinceSubmission(plan, run.provenance, context);
    if (change)
      throw new UsageError(
        `the checkout has changed since the job was submitted (${describeReason(change)}).`,
      );

    const { host } = await context.provenanceOf(plan.folder);
    const shards = new Shards(allocation, folder, env);
    context.cluster = {
      allocation,
      machine: host,
      playerOn: (nodes) => shards.playerOn(nodes, plan.folder),
    };
    const { stop } = await runPlan(plan, context).finally(() => shards.close());
    if (context.signal.aborted) return;
    const keys = new Set(job.keys);
    const attempts = attemptNamesIn(folder).filter((name) => keys.has(keyInName(name)));
    saveReceipt(folder, job, { host, findings: context.findings, stop, attempts });
  });
}

function startedServersOf(plan: RunPlan): PlannedServer[] {
  const names = new Set(serversStartedFor(selectedServers(plan)));
  return plan.servers.filter(({ name }) => names.has(name));
}

/**
 * The plan's fingerprints and the run's provenance are true only of the files as they were submitted. A file
 * that only another job uses may change.
 */
async function changeSinceSubmission(
  plan: RunPlan,
  submitted: Provenance,
  context: RunContext,
): Promise<Reason | undefined> {
  const selected = selectedServers(plan);
  const checks = selected.flatMap((server) => server.checks);
  const servers = startedServersOf(plan);

  const watch = watchFolder(plan.folder);
  const patterns = [...servers, ...checks.filter((check) => check.kind !== 'eval')].flatMap(
    ({ files }) => files ?? Object.keys(plan.files),
  );
  for (const name of uniq(patterns))
    if (!isEqual(await watch(name), plan.files[name]))
      return { kind: 'file', name, status: 'edited' };

  for (const name of uniq(selected.flatMap(({ cells }) => cells.map(({ workload }) => workload)))) {
    const { source, settings } = plan.workloads[name] as PlannedWorkload;
    if (canonicalJson((await context.workloadOf(source)).settings) !== canonicalJson(settings))
      return { kind: 'file', name: settings.name, status: 'edited' };
  }

  // A job also has the scheduler's variables, so only files are compared.
  const state = await sourcesOf({ ...plan, servers }, context);
  for (const { name } of servers) {
    const sources = {
      [name]: { ...submitted.sources?.[name], variables: state.sources[name]?.variables },
    };
    const change = await state.changeSince({ ...submitted, sources }, name);
    if (change) return change;
  }
  return undefined;
}
