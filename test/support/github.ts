/** A server that answers as GitHub's REST documentation says, for one pull request. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const [HEAD, BASE, OTHER] = ['a', 'b', 'c'].map((digit) => digit.repeat(40));
export const TOKEN = 'ghs_0123456789secret';

const PERMISSIONS = { writer: 'write', reader: 'read' };

/** The permission that each kind of request needs. The repository is private, so reading needs one too. */
const NEEDED = [
  [/permission$/],
  [/check-runs/, 'checks', 'write'],
  [/^(POST|PATCH) issues/, 'pull-requests', 'write'],
  [/^GET actions/, 'actions', 'read'],
  [/pulls|issues/, 'pull-requests', 'read'],
  [/git-receive-pack/, 'contents', 'write'],
  [/./, 'contents', 'read'],
];

function isPermitted(granted, asked) {
  const [, scope, level] = NEEDED.find(([pattern]) => pattern.test(asked));
  return !granted || !scope || [level, 'write'].includes(granted[scope]);
}

/** Answers with git's own server, which speaks CGI. */
async function serveGit(folder, request, response, url) {
  const { headers, method } = request;
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: join(folder, '.git'),
    GIT_HTTP_EXPORT_ALL: '1',
    GIT_PROTOCOL: headers['git-protocol'],
    REMOTE_USER: 'x-access-token',
    REQUEST_METHOD: method,
    PATH_INFO: url.pathname.replace('/org/repo.git', ''),
    QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: headers['content-type'],
    HTTP_CONTENT_ENCODING: headers['content-encoding'],
  };
  const backend = spawn('git', ['http-backend'], { env });
  request.pipe(backend.stdin);
  const answer = await buffer(backend.stdout);
  const end = answer.indexOf('\r\n\r\n');
  const [, type] = /Content-Type: (.*)/.exec(answer.subarray(0, end));
  response.writeHead(200, { 'content-type': type }).end(answer.subarray(end + 4));
}

/** With a folder, it also serves that git repository. */
export async function serveGitHub(folder) {
  const state = {
    pull: {
      number: 7,
      state: 'open',
      merged_at: null,
      head: {
        sha: HEAD,
        ref: 'topic',
        repo: { full_name: 'fork/repo', pushed_at: '2026-01-01T09:00:00Z' },
      },
      base: { sha: BASE },
    },
    /** The pushes to the head's branch, newest first. */
    activity: [],
    comments: [],
    checks: [],
    runs: [],
    artifacts: [{ expired: false }],
    /** Each is a status and headers, and answers one request. */
    refusals: [],
    /** When each request came. */
    times: [],
    /** The deleted branches, as the repository's activity lists them. */
    deletions: [],
    /** Each job's token, with its permissions. `TOKEN` has them all. */
    tokens: new Map([[TOKEN, undefined]]),
    lastId: 9000,
  };

  const server = createServer(async (request, response) => {
    const url = new URL(request.url, address);
    const [scheme, credentials = ''] = request.headers.authorization?.split(' ') ?? [];
    const token = scheme === 'Basic' ? atob(credentials).split(':')[1] : credentials;
    const granted = state.tokens.get(token);
    if (url.pathname.startsWith('/org/repo.git/'))
      return state.tokens.has(token) && isPermitted(granted, request.url)
        ? serveGit(folder, request, response, url)
        : response
            .writeHead(403, { 'content-type': 'text/plain' })
            .end('Access to repository not granted.');

    const body = JSON.parse((await text(request)) || '{}');
    const send = (status, data, headers) =>
      response.writeHead(status, headers).end(JSON.stringify(data));
    const sendPage = (items, key) => {
      const size = Math.min(100, Number(url.searchParams.get('per_page') ?? 30));
      const page = Number(url.searchParams.get('page') ?? 1);
      const slice = items.slice((page - 1) * size, page * size);
      url.searchParams.set('page', page + 1);
      const link = page * size < items.length ? { link: `<${url}>; rel="next"` } : {};
      send(200, key ? { total_count: items.length, [key]: slice } : slice, link);
    };

    state.times.push(Date.now());
    const refusal = state.refusals.shift();
    if (refusal) return send(refusal[0], { message: 'API rate limit exceeded' }, refusal[1]);
    if (scheme !== 'Bearer' || !state.tokens.has(token))
      return send(401, { message: 'Bad credentials' });
    if (body.body?.length > 65_536 || Buffer.byteLength(body.output?.summary ?? '') > 65_535)
      return send(422, { message: 'Validation Failed' });

    const runOf = (id) => state.runs.find((run) => run.id === Number(id));
    const routes = {
      'GET collaborators/(.+)/permission': (login) =>
        PERMISSIONS[login] ? send(200, { permission: PERMISSIONS[login] }) : send(404, {}),
      'GET /repos/fork/repo/activity': () => sendPage(state.activity),
      'GET activity': () =>
        sendPage(state.deletions.filter(({ ref }) => ref === url.searchParams.get('ref'))),
      'GET pulls/7': () => send(200, state.pull),
      'GET pulls/7/commits': () => sendPage([{ sha: state.pull.head.sha }]),
      'GET commits/.+/pulls': () => sendPage([state.pull]),
      'GET issues/7/comments': () => sendPage(state.comments),
      'POST issues/7/comments': () => {
        const user = { login: 'github-actions[bot]', type: 'Bot' };
        state.comments.push({ id: 1000 + state.comments.length, user, ...body });
        send(201, state.comments.at(-1));
      },
      'PATCH issues/comments/(.+)': (id) =>
        send(
          200,
          Object.assign(
            state.comments.find((one) => one.id === Number(id)),
            body,
          ),
        ),
      'POST check-runs': () => send(201, { id: state.checks.push(body) }),
      'PATCH check-runs/(\\d+)': (id) => send(200, Object.assign(state.checks[id - 1], body)),
      'GET actions/workflows/[^/]+/runs': () =>
        sendPage(
          state.runs.filter((run) => run.conclusion === url.searchParams.get('status')),
          'workflow_runs',
        ),
      'GET actions/runs/(\\d+)': (id) => send(200, runOf(id)),
      'GET actions/runs/(\\d+)/jobs': (id) => sendPage(runOf(id).jobs, 'jobs'),
      'GET actions/runs/(\\d+)/artifacts': (id) =>
        sendPage(runOf(id).artifacts ?? state.artifacts, 'artifacts'),
    };
    const asked = `${request.method} ${url.pathname.replace('/repos/org/repo/', '')}`;
    if (!isPermitted(granted, asked))
      return send(403, { message: 'Resource not accessible by integration' });
    for (const [pattern, answer] of Object.entries(routes)) {
      const found = new RegExp(`^${pattern}$`).exec(asked);
      if (found) return answer(found[1]);
    }
    send(404, { message: 'Not Found' });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());

  const address = `http://127.0.0.1:${server.address().port}`;
  const env = {
    GITHUB_API_URL: address,
    GITHUB_SERVER_URL: address,
    GITHUB_REPOSITORY: 'org/repo',
    GITHUB_TOKEN: TOKEN,
  };
  return { state, env };
}
