/** Reports a run to GitHub, as a check and as one comment that is kept up to date. */

import * as z from 'zod';
import { ServerError } from '../../core/base/errors.ts';
import type { Environment } from '../../core/base/variables.ts';
import { escapeMarkdown } from '../../report/render/markdown.ts';
import { type GitHub, GitHubError, ignoring } from './api.ts';
import { comment, pullRequest } from './commands.ts';
import { type Summary, withProblems } from './summary.ts';

/** Where a summary is posted. */
export interface Destination {
  /** This names the check, and tells our comment from the pull request's others. */
  name: string;
  sha: string;
  pr?: number;
  /** The id of the check, if it is already pending. */
  check?: number;
  /** The URL of the workflow run. */
  url?: string;
}

export function workflowRunUrl(env: Environment): string | undefined {
  const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID } = env;
  return GITHUB_RUN_ID && `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
}

/**
 * This is the limit for a comment and for a check's summary. GitHub counts bytes for the one and
 * characters for the other.
 */
const MAX_BODY_BYTES = 65_535;

/** Cuts the text at the end of a line, so that no table row or character is split. */
export function fitted(markdown: string, maxBytes: number): string {
  const bytes = Buffer.from(markdown);
  if (bytes.length <= maxBytes) return markdown;
  const ending = "\n\nThe report is cut short here. The run's artifact holds all of it.\n";
  return (
    bytes.subarray(0, Math.max(0, bytes.lastIndexOf('\n', maxBytes - ending.length))).toString() +
    ending
  );
}

async function describeHead(github: GitHub, { pr, sha }: Destination): Promise<string> {
  if (pr === undefined) return `Tested ${sha}.`;
  const head = (
    await github.get(`${github.repository}/pulls/${pr}`, pullRequest).catch(() => undefined)
  )?.head.sha;
  if (!head) return `Tested ${sha}. Whether that is still the head is unknown.`;
  return head === sha
    ? `Tested ${sha}, which is the head of this pull request.`
    : `Tested ${sha}, which is **outdated**: the head is now ${head}. Run it again.`;
}

/** Posts a pending check, and resolves to its id. */
export function startCheck(github: GitHub, { name, sha, url }: Destination): Promise<number> {
  return github.create(`${github.repository}/check-runs`, {
    name,
    head_sha: sha,
    status: 'in_progress',
    details_url: url,
    output: { title: 'Running', summary: `Testing ${sha}. [Workflow run](${url})` },
  });
}

export function pageOf({ title, advice, markdown }: Summary, tested: string): string {
  return [`# ${escapeMarkdown(title)}`, advice, tested, markdown].filter(Boolean).join('\n\n');
}

export interface Posted {
  /** This is the summary that was given, with whatever GitHub refused as its problems. */
  summary: Summary;
  /** The whole text of the report, which the step summary keeps uncut. */
  page: string;
  refusals: string[];
}

/**
 * Posts the comment and the check, each even if the other is refused. The comment goes first, so that the
 * check can name the permission that it lacked.
 */
export async function postReport(github: GitHub, to: Destination, given: Summary): Promise<Posted> {
  const tested = `${await describeHead(github, to)}${to.url ? ` [Workflow run](${to.url})` : ''}`;
  const refusals: string[] = [];
  let summary = given;
  const attempt = (what: string, posting: Promise<void>): Promise<void> =>
    posting.catch((error: unknown) => {
      if (!(error instanceof ServerError)) throw error;
      refusals.push(`the ${what} was not posted: ${error.message}`);
      summary = withProblems(summary, [
        { title: `The ${what} was not posted`, message: error.message },
      ]);
    });

  await attempt('comment', postComment(github, to, pageOf(summary, tested)));
  const commented = summary;
  await attempt('check', completeCheck(github, to, summary, pageOf(summary, tested)));
  const page = pageOf(summary, tested);
  // Without a check, only the comment can tell a pull request's author why there is none.
  if (summary !== commented && commented === given)
    await attempt('comment', postComment(github, to, page));
  return { summary, page, refusals };
}

function completeCheck(
  github: GitHub,
  { name, sha, check, url }: Destination,
  { conclusion, title }: Summary,
  page: string,
): Promise<void> {
  const path = `${github.repository}/check-runs`;
  const body = {
    name,
    status: 'completed',
    conclusion,
    details_url: url,
    output: { title, summary: fitted(page, MAX_BODY_BYTES) },
  };
  return check
    ? github.send('PATCH', `${path}/${check}`, body)
    : github.send('POST', path, { ...body, head_sha: sha });
}

async function postComment(github: GitHub, { name, pr }: Destination, text: string): Promise<void> {
  if (pr === undefined) return;
  const { repository } = github;
  const marker = `<!-- tokendyno: ${encodeURIComponent(name)} -->\n`;
  const body = fitted(marker + text, MAX_BODY_BYTES);
  const comments = await github.list(`${repository}/issues/${pr}/comments`, z.array(comment));
  const own = await ownAmong(
    github,
    comments.filter((other) => other.body?.startsWith(marker)),
  );
  const post = (): Promise<void> =>
    github.send('POST', `${repository}/issues/${pr}/comments`, { body });
  if (!own) return post();
  await github
    .send('PATCH', `${repository}/issues/comments/${own.id}`, { body })
    .catch((error: unknown) => {
      if (!(error instanceof GitHubError && error.status === 404)) throw error;
      return post();
    });
}

type Comment = z.output<typeof comment>;

/** Anyone can write the marker, so the author is checked too. It is a bot, unless the token is a user's. */
async function ownAmong(github: GitHub, marked: Comment[]): Promise<Comment | undefined> {
  const byBot = marked.find(({ user }) => user?.type === 'Bot');
  if (byBot || marked.length === 0) return byBot;
  const self = await github.get('/user', z.object({ login: z.string() })).catch(ignoring(403, 404));
  return self && marked.find(({ user }) => user?.login === self.login);
}
