/**
 * Keeps a store in a branch of the repository, since a hosted runner starts empty and artifacts expire. Of each
 * run the branch holds the figures and verdicts, and none of its records or logs.
 */

import { copyFileSync, existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { intersection } from 'es-toolkit';
import * as z from 'zod';
import { sleep } from '../../../core/base/clock.ts';
import { messageOf, ServerError, UsageError } from '../../../core/base/errors.ts';
import { git } from '../../../core/base/git.ts';
import type { Environment } from '../../../core/base/variables.ts';
import type { Run } from '../../../core/schema/run.ts';
import { INVENTORY } from '../../../core/store/inventory.ts';
import { publishedIn, readPublished, recordPublication } from '../../../core/store/published.ts';
import type { StoredRun } from '../../../core/store/read.ts';
import { RUN_FILE } from '../../../core/store/run-folder.ts';
import type { GitHub } from '../api.ts';

/** This file marks the branch as ours, so that a mistyped name never puts runs among a project's code. */
const MARKER = 'TOKENDYNO.md';
const MARKER_TEXT =
  'This branch is a store of tokendyno. To browse it, check it out and run `tokendyno dashboard --out .`\n';
const BOT = ['github-actions[bot]', '41898282+github-actions[bot]@users.noreply.github.com'];
const MAX_PUSHES = 5;
const RETRY_STEP_MS = 300;

export interface HistoryBranch {
  branch: string;
  /** The branch is checked out here. */
  folder: string;
  env: Environment;
}

/** The token goes through the environment, so that it is in no command line and no file. */
function gitFor({ folder, env }: HistoryBranch): (...args: string[]) => Promise<string> {
  const credentials = Buffer.from(`x-access-token:${env.GITHUB_TOKEN}`).toString('base64');
  const settings = Object.entries({
    'remote.origin.url': `${env.GITHUB_SERVER_URL}/${env.GITHUB_REPOSITORY}.git`,
    'http.extraHeader': `Authorization: Basic ${credentials}`,
    'user.name': BOT[0],
    'user.email': BOT[1],
    'commit.gpgSign': 'false',
  });
  const variables = {
    GIT_TERMINAL_PROMPT: '0',
    GIT_CONFIG_COUNT: String(settings.length),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
  };
  return (...args) => git(folder, args, variables);
}

function failing(what: string, permission: string): (error: unknown) => never {
  return (error) => {
    throw new ServerError(
      `${what}.\n${messageOf(error)}\nThe job needs the permission "contents: ${permission}".`,
    );
  };
}

function unrestored({ branch }: HistoryBranch): (error: unknown) => never {
  return failing(`the history could not be restored from the branch ${branch}`, 'read');
}

/** Resolves to the branch's commit, or to nothing if no run was ever saved there. */
export async function findHistory(
  history: HistoryBranch,
  github: GitHub,
): Promise<string | undefined> {
  const { branch, folder } = history;
  const ref = `refs/heads/${branch}`;
  const run = gitFor(history);
  mkdirSync(folder, { recursive: true });
  await run('check-ref-format', ref).catch(() => {
    throw new UsageError(`the input "history": "${branch}" is no name for a branch.`);
  });
  await run('init', '--quiet');
  const listed = await run('ls-remote', 'origin', ref).catch(unrestored(history));
  if (listed) return listed.split('\t')[0];

  // A lost history would otherwise look like the first night, on which no gate can fail.
  const query = `ref=${encodeURIComponent(ref)}&activity_type=branch_deletion&per_page=1`;
  const [deletion] = await github.get(
    `${github.repository}/activity?${query}`,
    z.array(z.object({ before: z.string(), timestamp: z.string() })),
  );
  if (!deletion) return undefined;
  throw new ServerError(
    `the history could not be restored, since the branch ${branch} was deleted on ${deletion.timestamp.slice(0, 10)}.\nRestore it from the repository's Activity page; its last commit was ${deletion.before}. To start anew, name another branch.`,
  );
}

/** Makes the folder a store that holds what the branch held at this commit. */
export async function restoreHistory(
  history: HistoryBranch,
  commit: string | undefined,
): Promise<void> {
  mkdirSync(history.folder, { recursive: true });
  if (!commit) return;
  const run = gitFor(history);
  await run('init', '--quiet');
  await run('fetch', '--quiet', '--depth=1', 'origin', commit).catch(unrestored(history));
  if (!(await run('ls-tree', commit, MARKER)))
    throw new UsageError(
      `the branch ${history.branch} is no history of tokendyno, since it has no ${MARKER}. Name a new branch.`,
    );
  await run('checkout', '--quiet', '--force', '--detach', commit);
}

/** Moves runs that a job has added to its copy of the history into another store, with their publications. */
export function moveRuns(ids: string[], from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  for (const id of ids) renameSync(join(from, id), join(to, id));
  for (const id of intersection(ids, publishedIn(from))) recordPublication(to, id);
}

/** The last publication counts, so an old workflow run that is run again must not replace a newer one's results. */
function refuseIfOvertaken({ provenance: own }: Run, store: string): void {
  const later = readPublished(store, () => {}).find(
    ({ provenance: { suite, workflow } }) =>
      suite?.file === own.suite?.file && Number(workflow?.run) > Number(own.workflow?.run),
  );
  if (later)
    throw new UsageError(
      `a later workflow run has published ${later.id}, so these results are not published over it. The next push measures whatever is still missing.`,
    );
}

/** Adds the runs to the branch. If another workflow has added its own meanwhile, both are kept. */
export async function saveHistory(
  history: HistoryBranch,
  github: GitHub,
  runs: StoredRun[],
  published: string[],
): Promise<void> {
  const { branch, folder } = history;
  const run = gitFor(history);
  let commit = await findHistory(history, github);
  for (let pushes = 1; ; pushes++) {
    await restoreHistory(history, commit);
    writeFileSync(join(folder, MARKER), MARKER_TEXT);
    // A report that is made again must not publish its run over later ones.
    for (const stored of runs.filter(({ run: { id } }) => !existsSync(join(folder, id)))) {
      const { id } = stored.run;
      if (published.includes(id)) refuseIfOvertaken(stored.run, folder);
      mkdirSync(join(folder, id));
      for (const name of [RUN_FILE, INVENTORY])
        copyFileSync(join(stored.folder.path, name), join(folder, id, name));
      if (published.includes(id)) recordPublication(folder, id);
    }
    await run('add', '--all', '--force');
    if (!(await run('status', '--porcelain'))) return;
    await run('commit', '--quiet', '--no-verify', '-m', `Add ${runs[0]?.run.id}`);

    try {
      await run('push', '--quiet', 'origin', `HEAD:refs/heads/${branch}`);
      return;
    } catch (error) {
      await sleep(RETRY_STEP_MS * pushes * Math.random());
      const latest = await findHistory(history, github);
      if (latest === commit || pushes === MAX_PUSHES)
        failing(`the history could not be saved in the branch ${branch}`, 'write')(error);
      commit = latest;
    }
  }
}
