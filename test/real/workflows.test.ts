/** Plays the example workflows step by step, from an empty store, against a server that follows GitHub's API. */

import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { gitIn } from '../support/git.ts';
import { serveGitHub, TOKEN } from '../support/github.ts';
import { ROOT, scratch, tokendyno } from '../support/product.ts';
import { ENGINE, project } from '../support/suites.ts';

/** The expressions of these workflows are also JavaScript, once a missing property gives nothing. */
function evaluate(expression, context) {
  const scope = {
    ...context,
    always: () => true,
    fromJSON: JSON.parse,
    startsWith: (text, start) => text?.startsWith(start),
  };
  const code = expression
    .replace(/(?<=\w)\.(?=[a-z])/gi, '?.')
    .replace(/(\S+) ([=!])= ''/g, "($1 ?? '') $2== ''");
  return new Function(...Object.keys(scope), `return ${code}`)(...Object.values(scope));
}

const filled = (text, context) =>
  String(text).replace(/\$\{\{(.*?)\}\}/g, (_, expression) => evaluate(expression, context) ?? '');
const filledMap = (map = {}, context) =>
  Object.fromEntries(Object.entries(map).map(([name, value]) => [name, filled(value, context)]));
const isDue = (condition = 'true', hasFailed, context) =>
  (!hasFailed || condition.includes('always()')) && evaluate(condition, context);

async function playStep(step, context, { origin, artifacts, cwd, env }) {
  const given = filledMap(step.with, context);
  const GITHUB_OUTPUT = join(scratch(), 'output');
  writeFileSync(GITHUB_OUTPUT, '');
  const variables = { ...env, ...filledMap(step.env, context), GITHUB_OUTPUT };
  let code = 0;
  if (step.run)
    execFileSync('bash', ['-e', '-c', step.run], { cwd, env: { ...process.env, ...variables } });
  else if (step.uses.includes('checkout')) {
    // As on GitHub, a checkout holds a single commit unless it asks for the whole history.
    const ref = given.ref ?? context.github.sha;
    const git = (...args) => execFileSync('git', args, { cwd, stdio: 'pipe' });
    git('init');
    if (given['fetch-depth'] === '0') git('fetch', origin, '+refs/heads/*:refs/remotes/origin/*');
    else git('fetch', '--depth=1', `file://${origin}`, ref);
    git('checkout', ref);
  } else if (step.uses.includes('upload')) {
    const [path, ...left] = given.path.trim().split('\n');
    const filter = (name) => !left.some((pattern) => basename(name) === basename(pattern));
    if (existsSync(join(cwd, path)))
      cpSync(join(cwd, path), join(artifacts, given.name), { recursive: true, filter });
  } else if (step.uses.includes('download')) {
    const path = given.path.startsWith('/') ? given.path : join(cwd, given.path);
    for (const name of readdirSync(artifacts).filter((one) => one.startsWith(given.name ?? 'job-')))
      cpSync(join(artifacts, name), given.name ? path : join(path, name), { recursive: true });
  } else
    ({ code } = await tokendyno(given.args.split('\n').filter(Boolean), { cwd, env: variables }));

  const lines = readFileSync(GITHUB_OUTPUT, 'utf8').split('\n');
  return { code, outputs: Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2))) };
}

/** Resolves to the result of the workflow's last job. */
async function playWorkflow(name, shared, place) {
  const { jobs } = parse(readFileSync(join(ROOT, 'examples/github', name), 'utf8'));
  const needs = {};
  const artifacts = scratch();
  for (const [id, job] of Object.entries(jobs)) {
    const isBlocked = [job.needs ?? []].flat().some((other) => needs[other].result !== 'success');
    needs[id] = {
      result: isDue(job.if, isBlocked, { ...shared, needs }) ? 'success' : 'skipped',
      outputs: {},
    };
    if (needs[id].result === 'skipped') continue;

    const rows = job.strategy
      ? evaluate(job.strategy.matrix.slice(3, -2), { needs }).include
      : [{}];
    for (const matrix of rows) {
      const context = {
        ...shared,
        needs,
        matrix,
        steps: {},
        job: { status: 'success' },
        runner: { temp: scratch() },
      };
      const cwd = scratch();
      // Jobs may run on different machines, so they share no cache of builds.
      const env = { ...place.env, XDG_CACHE_HOME: scratch(), JOB: id };
      for (const step of job.steps) {
        if (!isDue(step.if, context.job.status === 'failure', context)) continue;
        const { code, outputs } = await playStep(step, context, { ...place, artifacts, cwd, env });
        context.steps[step.id] = { outputs };
        if (code !== 0) needs[id].result = context.job.status = 'failure';
      }
      needs[id].outputs = filledMap(job.outputs, context);
    }
  }
  return Object.values(needs).at(-1).result;
}

async function repository(baseline) {
  const launching = (ms) => `TOKEN_MS=${ms} exec ${ENGINE}`;
  const builds = join(scratch(), 'builds');
  const suite = {
    setup: `printenv JOB >> ${builds}`,
    servers: { s: { command: 'sh serve.sh' } },
    baseline,
    gates: { threshold: { 'e2e_ms.p50': '200%' } },
  };
  const made = project(suite, { 'serve.sh': launching(10), '.gitignore': 'results\nevents.jsonl' });
  const { git, commit } = gitIn(made.cwd);
  commit();
  const { state, env } = await serveGitHub();
  const vars = { TOKENDYNO_STORE: join(scratch(), 'store') };

  const play = (name, event_name, { event = {}, inputs = {} } = {}) => {
    const GITHUB_EVENT_PATH = join(scratch(), 'event.json');
    writeFileSync(GITHUB_EVENT_PATH, JSON.stringify(event));
    const github = {
      event_name,
      event,
      repository: 'org/repo',
      token: TOKEN,
      sha: git('rev-parse', 'main'),
    };
    return playWorkflow(
      name,
      { github, inputs, vars },
      { origin: made.cwd, env: { ...env, GITHUB_EVENT_PATH } },
    );
  };
  let branches = 0;
  return {
    play,
    suite,
    rewrite: made.rewrite,
    slowTo: (ms) => made.write('serve.sh', launching(ms)),
    commit,
    builders: () => readFileSync(builds, 'utf8').trim().split('\n'),
    /** Resolves to the conclusion and the text of the check on a pull request that makes this edit. */
    async propose(edit, meanwhile = () => {}) {
      git('checkout', '-qb', `topic-${++branches}`);
      edit();
      state.pull.head = { sha: commit(), ref: 'topic', repo: { full_name: 'org/repo' } };
      git('checkout', '-q', 'main');
      meanwhile();
      state.pull.base.sha = git('rev-parse', 'main');
      await play('pull-request.yml', 'pull_request', { event: { pull_request: state.pull } });
      return [state.checks.at(-1).conclusion, state.checks.at(-1).output.summary];
    },
  };
}

test('a pull request is held against its merge base, with no store and wherever main has gone', async () => {
  const { propose, slowTo, commit, rewrite, suite, builders } = await repository('published');
  const saying = (conclusion, text) => [conclusion, expect.stringContaining(text)];

  expect(await propose(() => slowTo(11))).toEqual(saying('success', '1 gate passed'));
  expect(builders()).toEqual(['measure', 'measure']);
  expect(
    await propose(() => rewrite({ ...suite, workloads: { chat: 'D(20,4)', long: 'D(40,4)' } })),
  ).toEqual(saying('success', '1 gate passed'));

  // Against the head of main, which has become as slow, this one would pass.
  const slowMain = () => {
    slowTo(101);
    commit();
  };
  expect(await propose(() => slowTo(100), slowMain)).toEqual(saying('failure', '1 gate failed'));
});

test('publishing founds a baseline, catches a regression, and can accept it', async () => {
  const { play, slowTo, commit } = await repository('published');
  expect(await play('publish.yml', 'push')).toBe('success');

  slowTo(100);
  commit();
  expect([await play('publish.yml', 'push'), await play('publish.yml', 'push')]).toEqual([
    'failure',
    'failure',
  ]);
  // The accepted run itself still tells of its failed gate.
  expect(await play('publish.yml', 'workflow_dispatch', { inputs: { accept: true } })).toBe(
    'failure',
  );
  expect(await play('publish.yml', 'push')).toBe('success');
});

test('the nightly workflow founds its history, and fails until a regression is mended', async () => {
  const { play, slowTo, commit } = await repository('history');
  const results = [];
  for (const ms of [10, 10, 100, 100, 10]) {
    slowTo(ms);
    commit();
    results.push(await play('nightly.yml', 'schedule'));
  }
  expect(results).toEqual(['success', 'success', 'failure', 'failure', 'success']);
});
