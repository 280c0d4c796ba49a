/** The first job of a pipeline decides what its event asks for, and posts the pending check. */

import { basename } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../../../core/base/errors.ts';
import type { Environment } from '../../../core/base/variables.ts';
import type { GitHub } from '../api.ts';
import { COMMAND_OF_PART, findReusable, resolveEvent, SHA } from '../commands.ts';
import { findHistory, restoreHistory } from './history.ts';
import type { Pipeline, Started } from './inputs.ts';

const repository = z.object({ full_name: z.string(), default_branch: z.string() }).partial();

const event = z.object({
  repository: repository.optional(),
  pull_request: z.object({ head: z.object({ repo: repository.nullable() }) }).optional(),
  comment: z.object({}).optional(),
});

export type Request = Omit<Started, 'check' | 'history' | 'reuse'>;

/** Resolves to what is to be tested, or to the reason why nothing is. */
export async function requestOf(
  { name, publish }: Pipeline,
  github: GitHub,
  payload: unknown,
  env: Environment,
  warn: (message: string) => void,
): Promise<Request | string> {
  const { repository, pull_request: pull, comment } = event.parse(payload);
  if (!pull && !comment) {
    // A schedule always runs on the default branch, and its event need not name that.
    const isOfficial =
      env.GITHUB_EVENT_NAME === 'schedule' ||
      env.GITHUB_REF === `refs/heads/${repository?.default_branch}`;
    const isMerge = publish && isOfficial && env.GITHUB_EVENT_NAME === 'push';
    const changedSince = isMerge ? 'published' : undefined;
    return { sha: SHA.parse(env.GITHUB_SHA), name, isOfficial, changedSince };
  }

  if (pull && pull.head.repo?.full_name !== env.GITHUB_REPOSITORY)
    return "a fork's code runs only when someone with write access comments with /ci";
  const resolved = await resolveEvent(github, payload, warn);
  if (!resolved.allowed) return resolved.reason;
  const { sha, pr, base, only } = resolved;
  const pinned = { sha, pr, base, isOfficial: false };
  // A command tests only a part, so its check must not replace that of the whole change.
  return only
    ? { ...pinned, name: `${name} (${COMMAND_OF_PART[only]})`, only }
    : { ...pinned, name, changedSince: `${base}...` };
}

/** Finds the earlier results that the jobs will need, so that a missing one is known before anything is built. */
export async function findEarlierResults(
  { history: branch, publish, folders }: Pipeline,
  { sha, changedSince }: Request,
  github: GitHub,
  env: Environment,
): Promise<Pick<Started, 'history' | 'reuse'>> {
  if (publish && !branch)
    throw new UsageError('the input "publish" needs "history", the branch that keeps the results.');
  if (!branch) return {};
  const place = { branch, folder: folders.history, env };
  const history = await findHistory(place, github);
  await restoreHistory(place, history);
  if (changedSince !== 'published') return { history };

  const [workflow = ''] = String(env.GITHUB_WORKFLOW_REF).split('@');
  return { history, reuse: (await findReusable(github, sha, basename(workflow)))?.run };
}
