import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { plan } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { ROOT } from './support/product.ts';
import { project } from './support/suites.ts';

const planOf = (suite, options, files) => plan(project(suite, files).file, options);
const mistakesOf = (suite, options, files) =>
  planOf(suite, options, files).then(
    () => '',
    (error) => error.message.replace(/^\S*suite\.yaml:/gm, ''),
  );
const cellsOf = ({ cells }) =>
  cells.map(
    ({ server, workload, load }) => `${server} ${workload} ${Object.values(load).filter(Boolean)}`,
  );
const WORKLOAD = 'workloads: { chat: "D(20,4)" }\n';

describe('mistakes', () => {
  test('are all reported at once, each where it stands', async () => {
    const suite = project(`servers:
  a:
    comand: serve
  b:
    command: serve
    command: serve --twice
    watch: [missing.txt]
  c: { env: { X: 1 } }
workloads:
  chat: { scenario: "D(20)" }
load: { concurrency: [1, 4], duration: 10 }
profiles:
  quick: { repeets: 1 }
`);
    const { code, stderr } = await runCommand(['check', 'suite.yaml'], { cwd: suite.cwd });
    expect(code).toBe(2);
    expect(stderr.trim().split('\n')).toEqual([
      'suite.yaml:3:5: unknown key "comand". Did you mean "command"?',
      'suite.yaml:6:5: duplicate key "command", first written on line 5.',
      `suite.yaml:7:13: no file matches "missing.txt" in the suite's folder.`,
      'suite.yaml:8:3: a server needs a command, processes or a url.',
      expect.stringMatching(/^suite.yaml:10:3: the scenario D\(20\) has no length for replies/),
      'suite.yaml:11:40: duration "10" has no unit. Write 10s or 10m.',
      'suite.yaml:13:12: unknown key "repeets". Did you mean "repeats"?',
    ]);
  });

  test.each([
    ['{ url: "ftp://x" }', /^2:13: the URL is not/],
    ['{ command: s --port 8000 }', /Write --port "\$PORT", or add "port: 8000"/],
    ['{ command: "s | tee log", args: { a: 1 } }', /Write "\$@" where/],
    ['{ command: s $TP, matrix: { tp: [1] } }', /\$TP is not set here, and \$tp is/],
    ['{ command: s, matrix: { kv-dtype: [a] } }', /^2:30: a variable's name/],
    ['{ command: s, matrix: { A: [1], exclude: [{ A: 2 }] } }', /^2:53: A is never "2"/],
    [
      '{ command: s, matrix: [{ A: 1 }, { A: [1, 2] }] }',
      /a\[A=1\] chat c=1 is in the matrix twice/,
    ],
    [
      '{ command: s, matrix: [{ A: 1, load: { rte: 2 } }] }',
      /^2:45: unknown key "rte". Did you mean "rate"/,
    ],
    ['{ command: s, logs: { forbid: "CPU|cpu" } }', /regular expression as \/CPU\|cpu\//],
    ['{ command: s, ready: { log: "/(/" } }', /Invalid regular expression/],
    ['{ command: s, processes: { p: { command: s } } }', /belongs to one of them/],
    ['{ command: s, load: { burstiness: 2 } }', /^2:20: arrivals and burstiness/],
    ['{ command: s, env: *nothing }', /no anchor &nothing/],
    ['{ command: s, env: &loop { A: *loop } }', /nested more than 64 deep/],
    [`${'['.repeat(5000)}${']'.repeat(5000)}`, /nested/],
  ])('in the server %$', async (server, message) => {
    expect(await mistakesOf(`servers:\n  a: ${server}\n${WORKLOAD}`)).toMatch(message);
  });

  test.each([
    ['', /^1:1: a suite is a map/],
    ['servers:\n\ta: 1', /^2:1: a tab/],
    [
      `servers: { a: { url: x } }\nworkloads:\n  chat: { scenario: D(20,4) }`,
      /Put the scenario in quotes/,
    ],
    [
      `x-base: &base { grace: 5 }\nservers: { a: { <<: *base, url: x } }\n${WORKLOAD}`,
      /^1:24: duration "5"/,
    ],
  ])('in the file %j', async (text, message) => {
    expect(await mistakesOf(text)).toMatch(message);
  });

  test('name the flag that brought them', async () => {
    const suite = { servers: { a: { url: 'x' } }, profiles: { quick: {} } };
    expect(await mistakesOf(suite, { set: ['load.duration=5'] })).toMatch(
      /^--set load.duration: duration "5"/,
    );
    expect(await mistakesOf(suite, { profiles: ['quik'] })).toMatch(
      /no profile "quik". Did you mean "quick"/,
    );
    expect(await mistakesOf(suite, { servers: ['b*'] })).toMatch(/no cell has the server "b\*"/);
  });
});

describe('a plan', () => {
  const sweep = {
    servers: {
      vllm: {
        command: 'serve',
        labels: { hardware: 'H100' },
        matrix: [
          { TP: [1, 2], KV: ['auto', 'fp8'], exclude: [{ TP: 1, KV: 'fp8' }] },
          { TP: 8, KV: 'fp8', load: { concurrency: '4..20' }, labels: { gpus: 8 } },
        ],
      },
      'llama.cpp': { url: 'http://127.0.0.1:1' },
    },
    workloads: { chat: 'D(20,4)', open: { scenario: 'D(30,4)', load: { rate: 5, requests: 7 } } },
    load: { concurrency: 2, requests: '10x' },
    profiles: { quick: { load: { requests: 5 }, workloads: { open: null } } },
  };

  test('is servers × workloads × loads, where a row can carry its own', async () => {
    const planned = await planOf(sweep);
    const usual = (server) => [`${server} chat 2`, `${server} open 5`];
    const own = ['chat', 'open'].flatMap((workload) =>
      [4, 8, 16, 20].map((users) => `vllm[KV=fp8,TP=8] ${workload} ${users}`),
    );
    expect(cellsOf(planned)).toEqual([
      ...['vllm[KV=auto,TP=1]', 'vllm[KV=auto,TP=2]', 'vllm[KV=fp8,TP=2]'].flatMap(usual),
      ...own,
      ...usual('llama.cpp'),
    ]);
    expect(planned.cells[9]).toMatchObject({
      labels: { hardware: 'H100', gpus: 8 },
      settings: { load: { requests: 200 } },
    });
  });

  test('takes profiles, overrides and filters', async () => {
    const set = ['servers.llama.cpp.load.concurrency=[3, 6]'];
    const quick = await planOf(sweep, { profiles: ['quick'], set, servers: ['llama*'] });
    expect(cellsOf(quick)).toEqual(['llama.cpp chat 3', 'llama.cpp chat 6']);
    expect(quick.cells[0].settings.load.requests).toBe(5);

    const flags = [
      '--server',
      'vllm[KV=fp8,TP=2],vllm[KV=fp8,TP=8]',
      '--workload',
      'chat',
      '--where',
      'concurrency=2,20',
      '--where',
      'hardware=H*',
    ];
    const { json } = await project(sweep).ask('plan', flags);
    expect(cellsOf(json)).toEqual(['vllm[KV=fp8,TP=2] chat 2', 'vllm[KV=fp8,TP=8] chat 20']);
  });

  test('counts launches, and the longest time', async () => {
    const suite = {
      servers: { a: { command: 's' }, b: { command: 's' } },
      load: { concurrency: [1, 4], requests: 8, duration: '10m', drain: '1m' },
      timeout: '2m',
      repeats: 3,
    };
    // One user: 10m + 1m. Four: two waves, the last cut off after 1m. A launch: 30m + 5s.
    const trialsS = 2 * 3 * (660 + 180);
    expect(await planOf(suite)).toMatchObject({ launches: 6, longest_s: trialsS + 6 * 1805 });
    expect(await planOf({ ...suite, order: 'grouped' })).toMatchObject({
      launches: 2,
      longest_s: trialsS + 2 * 1805,
    });
  });

  test('keeps values as they were spelt, and JSON as JSON', async () => {
    const { servers, cells } = await planOf(
      `\ufeffservers:\r\n  a:\r\n    command: s\r\n    optional: Yes\r\n    env: { V: 1.10, SHA: 1234e56, F: True, O: 010 }\r\n` +
        `    args: { util: 0.90, spec: { p: 0.50 }, fa: on }\r\nbody: { top_p: 0.90, stream_options: null }\r\n${WORKLOAD}`,
    );
    expect(servers.a.processes[0].env).toEqual({ V: '1.10', SHA: '1234e56', F: 'True', O: '010' });
    expect(servers.a.processes[0].args).toEqual({
      '--util': '0.90',
      '--spec': { p: 0.5 },
      '--fa': 'on',
    });
    expect(cells[0].settings.request.body).toEqual({ top_p: 0.9, stream_options: null });
  });
});

describe('a fingerprint', () => {
  const server = {
    command: 's',
    args: { a: 1, 'api-key': 'one' },
    env: { X: 1, HF_TOKEN: 'one' },
    watch: 'scripts',
  };
  const fingerprintOf = async (change, script = 'v1') =>
    (await planOf({ servers: { s: { ...server, ...change } } }, {}, { 'scripts/run.sh': script }))
      .cells[0].fingerprint;

  test.each([
    ['key order and secrets', { args: { 'api-key': 'two', a: 1 }, env: { HF_TOKEN: 'two', X: 1 } }],
    ['ports, labels and patience', { port: 8000, labels: { price: 2 }, grace: '1s' }],
  ])('does not follow %s, or the folder', async (_, change) => {
    expect(await fingerprintOf(change)).toBe(await fingerprintOf({}));
  });

  test('follows whatever decides the work', async () => {
    const changes = [
      {},
      { command: 't' },
      { args: { a: 2 } },
      { env: { X: 2 } },
      { image: 'i' },
      { model: 'm' },
      { setup: 'u' },
      { api: 'completions' },
      { load: { requests: 4 } },
    ];
    const all = [
      ...(await Promise.all(changes.map((change) => fingerprintOf(change)))),
      await fingerprintOf({}, 'v2'),
    ];
    expect(new Set(all).size).toBe(changes.length + 1);
  });
});

test('every example passes check', async () => {
  const files = globSync(
    ['examples/*/suite.yaml', 'examples/changelog-sweeps/{configs/*,benchmarks/{llama,sim}}.yaml'],
    { cwd: ROOT },
  );
  const { code, stdout, stderr } = await runCommand(['check', ...files], { cwd: ROOT });
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toContain('examples/vllm/suite.yaml: ok');
});
