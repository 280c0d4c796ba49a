/** Splits a suite into jobs that run apart, and merges their runs into one. */

import { isDeepStrictEqual } from 'node:util';
import { escapeRegExp, sortBy, union } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { isJudged } from '../../core/schema/checks.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import { type Finding, filesOf, type Run, type ServerRevision } from '../../core/schema/run.ts';
import type { PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import {
  type Attempt,
  keyOf,
  readWork,
  saveAttempt,
  saveCheck,
} from '../../core/store/attempts.ts';
import { damageOf } from '../../core/store/checksum.ts';
import { damageBesideTrials } from '../../core/store/damage.ts';
import { newRun } from '../../core/store/new-run.ts';
import { readPlan, savePlan } from '../../core/store/plans.ts';
import type { StoredRun } from '../../core/store/read.ts';
import { copyInto, copyOutput } from '../../core/store/run-folder.ts';
import type { RunContext } from '../context.ts';
import { concludeJobs } from './conclude.ts';
import { withDamageAsFailures } from './damaged-work.ts';
import { clockOfMost } from './one-clock.ts';

/**
 * Each server is a job, except that servers which are compared with a baseline share its job, and
 * so its machine.
 */
export function jobsOf(servers: PlannedServer[]): PlannedServer[][] {
  const byName = new Map(servers.map((server) => [server.name, server]));
  const jobOf = (server: PlannedServer): string => {
    // A server may also be held against a peer, which under `--against` has its own baseline.
    const current = byName.get(server.revision?.server ?? '') ?? server;
    const over = current.cells.find(({ peer }) => peer)?.peer?.server;
    const { name, baseline } = byName.get(over ?? '') ?? current;
    return baseline ?? name;
  };
  return [...groupBy(servers, jobOf).values()];
}

/** The commit that `--against` named, if any of these servers or cells is of it. */
export function baselineCommitOf(items: { revision?: ServerRevision }[]): string | undefined {
  return items.find(({ revision }) => revision)?.revision?.commit;
}

/** Says why a job's run is not part of this one, if it is not. */
function mismatchOf(
  job: Run,
  here: Provenance,
  plan: RunPlan,
  alternated: Set<string>,
): string | undefined {
  if (job.provenance.commit !== here.commit) return 'is of another commit, and is left out.';
  const against = baselineCommitOf(job.cells);
  // Its trials would pass for the other half of rounds that another job measured.
  if (!against && job.cells.some(({ server }) => alternated.has(server)))
    return 'was measured without --against, and is left out.';
  return against && against !== baselineCommitOf(plan.servers)
    ? `was measured against ${against.slice(0, 7)}, and is left out. To merge it, give --against ${against}.`
    : undefined;
}

/**
 * Only the machine that measures knows its own variables and versions. So a complete job decides what has changed
 * among the work that it was given, and the merge's own selection holds for the rest.
 */
function withSelectionsOf(jobs: StoredRun[], plan: RunPlan): RunPlan {
  const { compared } = plan;
  if (!compared) return plan;
  const plans: RunPlan[] = [];
  for (const { folder } of jobs.filter(({ run }) => run.status === 'complete'))
    damageOf(() => {
      const own = readPlan(folder)?.plan;
      if (own?.compared?.since === compared.since) plans.push(own);
    });
  const decided = new Set(plans.flatMap((own) => own.compared?.work ?? []));
  const chosen = new Set(plans.flatMap(({ selection }) => selection));
  const selection = union(
    plan.selection.filter((key) => chosen.has(key) || !decided.has(key)),
    compared.work.filter((key) => chosen.has(key)),
  );
  return { ...plan, selection };
}

/**
 * A cell that no job measured is marked as failed. If two jobs ran the same trial, one attempt is kept, and a
 * complete one is preferred.
 */
export async function mergeRuns(
  planned: RunPlan,
  jobs: StoredRun[],
  context: RunContext,
): Promise<StoredRun> {
  const warn = remarkerOf(context);
  const here = await context.provenanceOf(planned.folder);
  const alternated = new Set(planned.servers.flatMap(({ revision }) => revision?.server ?? []));
  const own = jobs.filter(({ run }) => {
    const mismatch = mismatchOf(run, here, planned, alternated);
    if (mismatch) warn(`${run.id} ${mismatch}`);
    return !mismatch;
  });
  const plan = withSelectionsOf(own, planned);
  if (plan.compared && plan.selection.length === 0 && planned.selection.length > 0)
    context.emit({ kind: 'nothing-changed', since: plan.compared.since });
  // The machine that merges has measured nothing, so the run names a job's host.
  const measuring = own.find(({ run }) => run.cells.length > 0) ?? own[0];
  const { run, folder } = newRun(plan.out, {
    ...here,
    host: measuring?.run.provenance.host ?? here.host,
    dirty: own.some(({ run }) => run.provenance.dirty) || here.dirty,
    sources: Object.fromEntries(
      own.flatMap(({ run: { provenance, cells, checks = [] } }) => {
        const measured = new Set([...cells, ...checks].map(({ server }) => server));
        return Object.entries(provenance.sources ?? {}).filter(([name]) => measured.has(name));
      }),
    ),
    // An entry counts as seen only if every job has seen it.
    changelog: own[0]?.run.provenance.changelog?.filter((id) =>
      own.every(({ run }) => run.provenance.changelog?.includes(id)),
    ),
    shared_code: own.every(({ run }) =>
      isDeepStrictEqual(run.provenance.shared_code, own[0]?.run.provenance.shared_code),
    )
      ? own[0]?.run.provenance.shared_code
      : undefined,
    suite: plan.suite?.provenance,
  });
  savePlan(folder, plan, context.secrets);

  const works = own.map((job) => {
    const work = readWork(job);
    for (const { message } of work.damaged) warn(message);
    for (const message of damageBesideTrials(job.folder)) warn(message);
    const renamed = copyOutput(folder, job.folder);
    return { job, ...withNewNames(withDamageAsFailures(work, plan), renamed) };
  });
  const attempts = works.flatMap(({ job, attempts }) =>
    attempts.map((attempt) => ({ attempt, job })),
  );
  const byCell = groupBy(
    works.flatMap((work) => work.attempts),
    ({ cell }) => keyOf(cell),
  );
  const hasUsualClock = ({ cell, trial }: Attempt): boolean =>
    trial?.clock === clockOfMost(byCell.get(keyOf(cell)) ?? []);
  // Whole attempts are saved last, so that they replace incomplete ones and those of another clock.
  const ranked = attempts.map((one) => ({
    ...one,
    rank: one.attempt.isWhole ? 1 + Number(hasUsualClock(one.attempt)) : 0,
  }));
  for (const { attempt, job } of sortBy(ranked, ['rank'])) {
    for (const name of filesOf(attempt.trial)) copyInto(folder, job.folder, name);
    if (attempt.trial?.launch) attempt.trial.launch.machine ??= job.run.provenance.host;
    saveAttempt(folder, attempt);
  }
  const checks = works.flatMap((work) => work.checks);
  // A failure is saved last, so that another job's pass of the same check cannot hide it.
  const order = sortBy(checks, [
    (check) => Number(isJudged(check)),
    (check) => Number(check.outcome === 'failed'),
  ]);
  for (const check of order) saveCheck(folder, check);

  const findings = own.flatMap(({ run: job }): Finding[] => {
    const { id, status, findings = [] } = job;
    if (status === 'complete') return findings;
    const message = `The job ${id} did not run to its end.`;
    return [...findings, { code: 'job-unfinished', severity: 'invalid', message }];
  });
  const message = 'Its job left no result. It may have failed, timed out or been cancelled.';
  const absence = { code: 'job-missing', severity: 'failed', message } as const;
  const ending = { keys: plan.selection, findings, absence };
  return concludeJobs(plan, { run, folder }, [ending], context);
}

/** Launches and messages name their logs, so those names follow a file that was renamed. */
function withNewNames<Data>(data: Data, renamed: Map<string, string>): Data {
  if (renamed.size === 0) return data;
  const pattern = new RegExp([...renamed.keys()].map(escapeRegExp).join('|'), 'g');
  return JSON.parse(JSON.stringify(data), (_, value: unknown) =>
    typeof value === 'string' ? value.replace(pattern, (name) => renamed.get(name) ?? name) : value,
  );
}
