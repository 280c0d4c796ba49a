import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { proxyFor } from '../src/integrations/github/proxy.ts';
import { runCommand } from './support/command.ts';
import { BASE, HEAD, OTHER, serveGitHub } from './support/github.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';

const FORBIDDEN = [403, { message: 'Resource not accessible by integration' }];
const said = (body, id = 1) => ({
  id,
  body,
  created_at: '2026-01-01T10:00:00Z',
  user: { login: 'writer', type: 'User' },
});

/** `answerTo` gives a status, a body and headers, or 'drop', or nothing to let the healthy GitHub answer. */
async function behind(answerTo) {
  const { state, env } = await serveGitHub();
  const front = createServer((request, response) => {
    const { method, url, headers } = request;
    const answer = answerTo(`${method} ${url}`, headers);
    if (answer === 'drop') request.socket.destroy();
    else if (answer) response.writeHead(answer[0], answer[2]).end(JSON.stringify(answer[1]));
    else {
      const target = env.GITHUB_API_URL + url.replace(/^http:\/\/[^/]+/, '');
      request.pipe(
        forward(target, { method, headers }, (reply) =>
          reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
        ),
      );
    }
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => front.close());
  const url = `http://127.0.0.1:${front.address().port}`;
  const cwd = scratch();
  const files = {
    GITHUB_EVENT_PATH: 'event',
    GITHUB_OUTPUT: 'out',
    GITHUB_STEP_SUMMARY: 'summary',
  };
  const ci = (args, more) =>
    runCommand(['ci', ...args], { cwd, env: { ...env, ...files, GITHUB_API_URL: url, ...more } });
  return {
    state,
    url,
    ci,
    summary: () => readFileSync(join(cwd, 'summary'), 'utf8'),
    resolve(more) {
      const event = {
        action: 'created',
        issue: { number: 7, pull_request: {} },
        comment: said('/ci bench'),
      };
      writeFileSync(join(cwd, 'event'), JSON.stringify(event));
      return ci(['resolve'], more);
    },
    report() {
      storeRun(join(cwd, 'results'), [cellWith([100])], 1, { commit: HEAD });
      return ci(['report', 'results', '--sha', HEAD, '--pr', 7]);
    },
  };
}

test.each([
  [FORBIDDEN, '"checks: write"'],
  [
    [
      422,
      {
        message: 'Validation Failed',
        errors: [{ field: 'head_sha', code: 'invalid' }, 'too long'],
      },
    ],
    'Validation Failed: head_sha invalid; too long',
  ],
  [[502, 'Bad Gateway'], 'with 502'],
  ['drop', 'cannot reach GitHub'],
])('a check that gets %j costs neither the summary nor the comment', async (answer, told) => {
  let posts = 0;
  const { report, state, summary } = await behind(
    (asked) => asked.endsWith('/check-runs') && ++posts && answer,
  );
  expect(await report()).toMatchObject({ code: 3, stderr: expect.stringContaining(told) });
  expect([posts, summary(), state.comments[0].body]).toEqual([
    1,
    ...Array(2).fill(expect.stringContaining('| 100 |')),
  ]);
});

test('a refused comment costs neither the summary nor the check', async () => {
  const accepted = { 'x-accepted-github-permissions': 'issues=write; pull_requests=write' };
  const { report, state, summary } = await behind(
    (asked) => /^POST .*comments/.test(asked) && [...FORBIDDEN, accepted],
  );
  expect((await report()).stderr).toContain('"issues: write" or "pull-requests: write"');
  expect([summary().includes('| 100 |'), state.checks.length]).toEqual([true, 1]);
});

test("a user's token keeps its own comment up to date", async () => {
  const { report, state } = await behind(
    (asked) => asked === 'GET /user' && [200, { login: 'writer' }],
  );
  state.comments.push(said('<!-- tokendyno: tokendyno -->\nOld.'));
  await report();
  expect(state.comments).toMatchObject([{ body: expect.stringContaining('| 100 |') }]);
});

test('a write follows the redirect of a renamed repository', async () => {
  let isMoved = false;
  const { report, state, url } = await behind((asked) => {
    if (isMoved || !asked.endsWith('/check-runs')) return undefined;
    isMoved = true;
    return [307, {}, { location: `${url}/repos/org/repo/check-runs` }];
  });
  expect([(await report()).code, state.checks.length]).toEqual([0, 1]);
});

test.each([
  [FORBIDDEN, '"metadata: read"'],
  [[200, 'Please log in'], 'A proxy may have answered'],
])('a permission lookup that gets %j is an error, and no denial', async (answer, told) => {
  const { resolve } = await behind((asked) => asked.endsWith('/permission') && answer);
  expect(await resolve()).toMatchObject({ code: 3, stderr: expect.stringContaining(told) });
});

test('a read whose connection drops is tried again', async () => {
  let asked = 0;
  const { resolve } = await behind(() => ++asked === 1 && 'drop');
  expect((await resolve()).json.allowed).toBe(true);
});

test.each([HEAD, 'd'.repeat(40)])(
  'a run of %s is reused, past the 250 commits that GitHub lists',
  async (sha) => {
    const commits = Array.from({ length: 258 }, (_, at) => ({ sha: String(at).padStart(40, '0') }));
    commits.push({ sha: 'd'.repeat(40) }, { sha: HEAD });
    const { ci, state } = await behind(
      (asked) =>
        (asked.includes('/pulls/7/commits') && [200, commits.slice(0, 250)]) ||
        (asked.includes(`/compare/${BASE}...${HEAD}`) && [200, { commits }]),
    );
    state.pull.merged_at = '2026-01-01T00:00:00Z';
    state.comments.push(said('/reuse-sweep-run'));
    const path = '.github/workflows/pull-request.yml';
    state.runs.push({
      id: 2,
      conclusion: 'success',
      head_sha: sha,
      status: 'completed',
      event: 'pull_request',
      path,
    });
    expect((await ci(['reuse', '--sha', OTHER, '--workflow', 'pull-request.yml'])).json.run).toBe(
      2,
    );
  },
);

test("requests go through the runner's proxy, with its password", async () => {
  const seen = [];
  const { resolve, url } = await behind(
    (asked, headers) => void seen.push([asked, headers['proxy-authorization']]),
  );
  const { json } = await resolve({
    GITHUB_API_URL: 'http://github.invalid',
    http_proxy: url.replace('//', '//me:pw@'),
    no_proxy: 'other.invalid',
  });
  expect([json.allowed, seen[0]]).toEqual([
    true,
    ['GET http://github.invalid/repos/org/repo/collaborators/writer/permission', 'Basic bWU6cHc='],
  ]);
});

test.each([
  ['https://api.github.com', { HTTPS_PROXY: 'a', HTTP_PROXY: 'b' }, 'a'],
  ['https://api.github.com', { HTTPS_PROXY: 'a', https_proxy: 'b' }, 'b'],
  ['https://api.github.com', { http_proxy: 'a' }, undefined],
  ['https://api.github.com', { https_proxy: 'a', NO_PROXY: 'x, .GitHub.com' }, undefined],
  ['https://api.github.com', { https_proxy: 'a', no_proxy: 'api.github.com:443' }, undefined],
  ['https://api.github.com', { https_proxy: 'a', no_proxy: 'hub.com,github.com:80' }, 'a'],
  ['https://api.github.com', { https_proxy: 'a', no_proxy: '*' }, undefined],
  ['http://127.0.0.1:8000', { http_proxy: 'a' }, undefined],
])('the proxy for %s under %j is %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)).toBe(proxy);
});
