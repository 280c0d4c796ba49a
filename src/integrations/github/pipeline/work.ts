/** Prepares the jobs that check out the tested commit: plan, measure and merge. */

import { ServerError, UsageError } from '../../../core/base/errors.ts';
import type { Environment } from '../../../core/base/variables.ts';
import type { StoredRun } from '../../../core/store/read.ts';
import type { SuiteOptions } from '../../../run/suite/plan.ts';
import { type Pipeline, startOf } from './inputs.ts';

/** GitHub's API does not tell which step inside an action has failed, so the action says. */
export function requireEarlierSteps(env: Environment): void {
  const {
    TOKENDYNO_CHECKOUT: checkout,
    TOKENDYNO_REUSE: reuse,
    TOKENDYNO_DOWNLOAD: download,
  } = env;
  if (checkout === 'failure')
    throw new ServerError(
      'the commit could not be checked out.\nThe job needs the permission "contents: read".',
    );
  if (reuse === 'failure')
    throw new ServerError(
      'the pull request\'s results could not be downloaded for reuse.\nThe job needs the permission "actions: read", and the pull request\'s workflow a merge job.',
    );
  if (download === 'failure')
    throw new ServerError("the jobs' artifacts could not be downloaded.\nRun this job again.");
}

/** Gives the flags that every job of the pipeline shares, so that all select the same work. */
export function optionsOf<Flags extends SuiteOptions>(pipeline: Pipeline, flags: Flags): Flags {
  const { folders, against, publish } = pipeline;
  const { base, only, changedSince, isOfficial } = startOf(pipeline);
  const publishes = publish && isOfficial;
  return {
    ...flags,
    ...(only && { only }),
    ...(changedSince && { changedSince }),
    ...(against && base && { against: `${base}...` }),
    // Only a run that is saved in the history's own store may found a baseline there.
    ...(pipeline.history && { [isOfficial ? 'out' : 'baselineStore']: folders.history }),
    publish: publishes || undefined,
    force: (publishes && flags.force) || undefined,
  };
}

/** A merge keeps one of two equal trials, so one system's pass would hide another's failure. */
export function requireDistinctJobs(jobs: StoredRun[]): void {
  const rows = jobs.flatMap(({ run }) => run.provenance.workflow?.row ?? []);
  const indexOf = new Map(rows.map(({ servers, index }) => [servers, index]));
  const twice = rows.find(({ servers, index }) => indexOf.get(servers) !== index);
  if (twice)
    throw new UsageError(
      `several jobs measured ${twice.servers ?? 'the same servers'}, and a merge would keep only one result.\nTo measure on several systems, leave out the job merge. Or give each server its own label "runner", and leave "job" alone in the matrix.`,
    );
}
