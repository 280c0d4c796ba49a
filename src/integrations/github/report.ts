/** Reports a run to GitHub, as a check and as one comment that is kept up to date. */

import * as z from 'zod';
import { ServerError } from '../../core/base/errors.ts';
import { type GitHub, GitHubError, ignoring } from './api.ts';
import { comment, pullRequest } from './commands.ts';

export interface Report {
  /** This names the check, and tells our comment from the pull request's others. */
  name: string;
  sha: string;
  pr?: number;
  conclusion: 'success' | 'failure' | 'cancelled';
  title: string;
  markdown: string;
  /** The URL of the workflow run. */
  url?: string;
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

async function describeHead(github: GitHub, { pr, sha }: Report): Promise<string> {
  if (pr === undefined) return `Tested ${sha}.`;
  const head = (
    await github.get(`${github.repository}/pulls/${pr}`, pullRequest).catch(() => undefined)
  )?.head.sha;
  if (!head) return `Tested ${sha}. Whether that is still the head is unknown.`;
  return head === sha
    ? `Tested ${sha}, which is the head of this pull request.`
    : `Tested ${sha}, which is **outdated**: the head is now ${head}. Run it again.`;
}

/** Resolves to the whole text of the report, which the step summary keeps uncut. */
export async function textOf(github: GitHub, report: Report): Promise<string> {
  const { title, url, markdown } = report;
  return `# ${title}\n\n${await describeHead(github, report)}${url ? ` [Workflow run](${url})` : ''}\n\n${markdown}`;
}

/** Posts the check and the comment, each even if the other is refused. Resolves to what went wrong. */
export async function postReport(github: GitHub, report: Report, text: string): Promise<string[]> {
  const problems: string[] = [];
  for (const [what, post] of Object.entries({ check: postCheck, comment: postComment })) {
    await post(github, report, text).catch((error: unknown) => {
      if (!(error instanceof ServerError)) throw error;
      problems.push(`the ${what} was not posted: ${error.message}`);
    });
  }
  return problems;
}

function postCheck(github: GitHub, report: Report, text: string): Promise<void> {
  const { name, sha, conclusion, title, url } = report;
  return github.send('POST', `${github.repository}/check-runs`, {
    name,
    head_sha: sha,
    status: 'completed',
    conclusion,
    details_url: url,
    output: { title, summary: fitted(text, MAX_BODY_BYTES) },
  });
}

async function postComment(github: GitHub, { name, pr }: Report, text: string): Promise<void> {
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
