/** A scratch repository on the GitHub stand-in, and the events that start its workflow. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gitIn } from '../git.ts';
import { serveGitHub } from '../github.ts';
import { runWorkflow } from './runner.ts';

const repository = { full_name: 'org/repo', default_branch: 'main' };

/** Commits what the folder holds. `usual` has the options of `runWorkflow` that every event gets. */
export async function hostOnGitHub(cwd, workflow, usual = {}) {
  const { git, commit } = gitIn(cwd);
  commit();
  const { state, env } = await serveGitHub(cwd);

  /** Resolves to the workflow run, with the check that it posted and all that its jobs printed. */
  async function fire(
    name,
    payload,
    { ref = 'refs/heads/main', file = workflow, ...options } = {},
  ) {
    const before = state.checks.length;
    const event = { name, payload, sha: git('rev-parse', ref), ref };
    const run = await runWorkflow(file, event, { state, env, ...usual, ...options });
    const check = options.again?.check ?? state.checks[before];
    const log = run.jobs.map((job) => `== ${job.name}: ${job.conclusion}\n${job.log}`).join('\n');
    return Object.assign(run, { check, log });
  }

  const say = (login, body) => {
    const created_at = new Date().toISOString();
    state.comments.push({ id: ++state.lastId, body, created_at, user: { login, type: 'User' } });
    return state.comments.at(-1);
  };
  /** Opens a pull request that makes this edit, and leaves main checked out. */
  const open = (edit) => {
    const ref = `topic-${++state.lastId}`;
    git('checkout', '-qb', ref);
    edit();
    const repo = { full_name: 'org/repo', pushed_at: '2026-01-01T00:00:00Z' };
    Object.assign(state.pull, {
      state: 'open',
      merged_at: null,
      head: { sha: commit(), ref, repo },
    });
    state.comments.length = 0;
    git('checkout', '-q', 'main');
    state.pull.base.sha = git('rev-parse', 'main');
    return state.pull.head.sha;
  };
  const push = (options) => fire('push', { repository }, options);

  return {
    state,
    git,
    commit,
    say,
    open,
    push,
    night: (options) => fire('schedule', {}, options),
    dispatch: (inputs, options) => fire('workflow_dispatch', { repository, inputs }, options),
    pullRequest: (options) =>
      fire('pull_request', { repository, pull_request: state.pull }, options),
    comment: (login, body, options) =>
      fire(
        'issue_comment',
        {
          repository,
          action: 'created',
          issue: { number: 7, pull_request: {} },
          comment: say(login, body),
        },
        options,
      ),
    /** Squashes the pull request into main. */
    merge(options) {
      git('merge', '-q', '--squash', state.pull.head.ref);
      commit();
      Object.assign(state.pull, { state: 'closed', merged_at: new Date().toISOString() });
      return push(options);
    },
    history: () => git('ls-tree', '-r', '--name-only', 'tokendyno-history').split('\n'),
  };
}

/** Gives a check as its conclusion and title. */
export const verdictOf = ({ check }) => `${check?.conclusion}: ${check?.output.title}`;

export const textOf = ({ check }) => check.output.summary;

/** Reads the run that an artifact holds. */
export const runIn = ({ folder, files }) =>
  JSON.parse(
    readFileSync(
      join(
        folder,
        files.find((name) => name.endsWith('/run.json')),
      ),
    ),
  );
