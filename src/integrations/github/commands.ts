/**
 * Handles commands in pull request comments. Their text is only matched against patterns, and never
 * passed on.
 */

import { findKey } from 'es-toolkit';
import * as z from 'zod';
import { messageOf, ServerError } from '../../core/base/errors.ts';
import { type GitHub, ignoring } from './api.ts';

export const SHA = z.string().regex(/^[\da-f]{40}$/, "expected a commit's full SHA.");

export const comment = z.object({
  id: z.int(),
  body: z.string().nullish(),
  created_at: z.string().optional(),
  user: z.object({ login: z.string(), type: z.string().optional() }).nullable(),
});

export const pullRequest = z.object({
  number: z.int(),
  state: z.string(),
  merged_at: z.string().nullish(),
  head: z.object({
    sha: SHA,
    ref: z.string(),
    repo: z
      .object({ full_name: z.string().optional(), pushed_at: z.string().nullish() })
      .nullable(),
  }),
  base: z.object({ sha: SHA }),
});

const event = z.object({
  action: z.string().optional(),
  pull_request: pullRequest.optional(),
  issue: z.object({ number: z.int(), pull_request: z.object({}).optional() }).optional(),
  comment: comment.optional(),
});

/** A command runs only this part of a suite. */
export const COMMAND_OF_PART = { checks: '/ci parity', cells: '/ci bench' };

type Part = keyof typeof COMMAND_OF_PART;

export type Resolution =
  | { allowed: false; reason: string }
  | { allowed: true; pr: number; sha: string; base: string; only: Part | '' };

/**
 * GitHub reports `maintain` as `write`. It answers 404 for a user whom it does not know. A 403
 * is about our own token, so it throws and is not mistaken for the user's lack of access.
 */
async function canWrite(github: GitHub, login: string | undefined): Promise<boolean> {
  if (!login) return false;
  const path = `${github.repository}/collaborators/${encodeURIComponent(login)}/permission`;
  const answer = await github.get(path, z.object({ permission: z.string() })).catch(ignoring(404));
  return ['admin', 'maintain', 'write'].includes(answer?.permission ?? '');
}

const pushes = z.array(z.object({ after: z.string(), timestamp: z.string() }));

/**
 * Whether GitHub's own clock shows that the head was in place before this time. A commit's date shows
 * nothing, because its author sets it. Times have whole seconds, so the same second does not count.
 */
async function wasPushedBefore(
  github: GitHub,
  { sha, ref, repo }: z.output<typeof pullRequest>['head'],
  time = '',
): Promise<boolean> {
  const isEarlier = (other?: string | null): boolean => Date.parse(other ?? '') < Date.parse(time);
  if (isEarlier(repo?.pushed_at)) return true;

  // The repository's last push may have been to another branch, so the branch's own is looked up.
  const query = `ref=${encodeURIComponent(`refs/heads/${ref}`)}&per_page=1`;
  const path = `/repos/${repo?.full_name}/activity?${query}`;
  // The token may not see a private fork.
  const [last] = (await github.get(path, pushes).catch(ignoring(403, 404))) ?? [];
  return last?.after === sha && isEarlier(last.timestamp);
}

/** Decides whether an event starts a run, and pins the commit that it tests. */
export async function resolveEvent(
  github: GitHub,
  payload: unknown,
  warn: (message: string) => void,
): Promise<Resolution> {
  const { action, pull_request: own, issue, comment: posted } = event.parse(payload);
  const pinned = (
    { number, head, base }: z.output<typeof pullRequest>,
    only: Part | '' = '',
  ): Resolution => ({
    allowed: true,
    pr: number,
    sha: head.sha,
    base: base.sha,
    only,
  });
  const deny = (reason: string): Resolution => ({ allowed: false, reason });
  if (own && !posted)
    return own.state === 'open' ? pinned(own) : deny('the pull request is closed');

  const command = posted?.body?.trim() ?? '';
  const only = findKey(COMMAND_OF_PART, (words) => words === command);
  if (!issue?.pull_request || action !== 'created' || !only)
    return deny('this is no new command on a pull request');
  if (!(await canWrite(github, posted?.user?.login)))
    return deny('the commenter has no write access');
  const current = await github.get(`${github.repository}/pulls/${issue.number}`, pullRequest);
  if (current.state !== 'open') return deny('the pull request is closed');
  if (!current.head.repo) return deny("the pull request's repository is gone");
  if (await wasPushedBefore(github, current.head, posted?.created_at)) return pinned(current, only);

  const body = `Nothing was run, because ${current.head.sha} may have been pushed after the command. Review that commit, and then comment again with \`${command}\`.`;
  await github
    .send('POST', `${github.repository}/issues/${issue.number}/comments`, { body })
    .catch((error: unknown) => warn(`the reply was not posted: ${messageOf(error)}`));
  return deny('the head may have been pushed after the comment, so comment again');
}

/** A workflow that starts on `workflow_run` reports on the run whose end started it. */
export function triggeringRunOf(payload: unknown): number | undefined {
  return z.object({ workflow_run: z.object({ id: z.int() }) }).safeParse(payload).data?.workflow_run
    .id;
}

const workflowRun = z.object({
  id: z.int(),
  head_sha: SHA,
  status: z.string(),
  conclusion: z.string().nullable(),
  path: z.string(),
  event: z.string(),
});

const artifactPage = z
  .object({ artifacts: z.array(z.object({ expired: z.boolean() })) })
  .transform((page) => page.artifacts);

const commitPage = z.array(z.object({ sha: SHA }));

/** GitHub's list of a pull request's commits ends here. The pages of a comparison have no such end. */
const MAX_LISTED_COMMITS = 250;

async function commitsOf(
  github: GitHub,
  { number, base, head }: z.output<typeof pullRequest>,
): Promise<string[]> {
  const listed = await github.list(`${github.repository}/pulls/${number}/commits`, commitPage);
  const all =
    listed.length < MAX_LISTED_COMMITS
      ? listed
      : await github.list(
          `${github.repository}/compare/${base.sha}...${head.sha}`,
          z.object({ commits: commitPage }).transform((page) => page.commits),
        );
  return all.map(({ sha }) => sha);
}

/**
 * Finds the workflow run whose results a merged commit's pull request asked to keep, if there is
 * one.
 */
export async function findReusable(
  github: GitHub,
  sha: string,
  workflow: string,
): Promise<{ pr: number; run: number } | undefined> {
  const { repository } = github;
  const pulls = await github.list(`${repository}/commits/${sha}/pulls`, z.array(pullRequest));
  const merged = pulls.filter(({ merged_at }) => merged_at);
  const [pr] = merged;
  if (!pr || merged.length > 1) return undefined;

  let command: RegExpExecArray | undefined;
  const comments = await github.list(
    `${repository}/issues/${pr.number}/comments`,
    z.array(comment),
  );
  for (const { body, user } of comments.reverse()) {
    const found = /^\/reuse-sweep-run(?: +(\d{1,15}))?[ \r]*$/m.exec(body ?? '');
    if (found && !command && (await canWrite(github, user?.login))) command = found;
  }
  if (!command) return undefined;

  const [, pinned] = command;
  const query = `event=pull_request&status=success&branch=${encodeURIComponent(pr.head.ref)}`;
  const runs = pinned
    ? [await github.get(`${repository}/actions/runs/${pinned}`, workflowRun)]
    : await github.list(
        `${repository}/actions/workflows/${encodeURIComponent(workflow)}/runs?${query}`,
        z.object({ workflow_runs: z.array(workflowRun) }).transform((page) => page.workflow_runs),
      );
  const completed = runs.filter(
    (one) =>
      one.status === 'completed' &&
      one.event === 'pull_request' &&
      one.path.split('@')[0]?.endsWith(`/${workflow}`),
  );
  const commits =
    completed[0]?.head_sha === pr.head.sha ? [pr.head.sha] : await commitsOf(github, pr);
  const run = completed.find((one) => commits.includes(one.head_sha));
  if (!run)
    throw new ServerError(
      `pull request ${pr.number} asked for reuse, but no such completed run of ${workflow} is of one of its commits.`,
    );

  const artifacts = await github.list(
    `${repository}/actions/runs/${run.id}/artifacts`,
    artifactPage,
  );
  if (artifacts.every(({ expired }) => expired)) {
    throw new ServerError(
      `pull request ${pr.number} asked for reuse, but the artifacts of run ${run.id} have expired.`,
    );
  }
  return { pr: pr.number, run: run.id };
}
