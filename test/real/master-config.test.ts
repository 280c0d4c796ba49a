import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { ROOT, startSim } from '../support/product.ts';
import { outcomesOf, project } from '../support/suites.ts';

const FILE = 'configs/nvidia-master.yaml';
const SCRIPT = 'benchmarks/single_node/m_fp8_h200.sh';

const config = (row, more = {}) =>
  stringify({
    'm-fp8': {
      image: 'engine:1',
      model: 'org/m',
      'model-prefix': 'm',
      precision: 'fp8',
      framework: 'vllm',
      runner: 'h200',
      multinode: false,
      scenarios: { 'fixed-seq-len': [{ isl: 1024, osl: 1024, 'search-space': [row] }] },
      ...more,
    },
  });

const LAUNCHER = `env > "env-$CONC"
[ "$CONC" = 8 ] && { echo out of memory; exit 1; }
echo '{"completed":40,"output_throughput":800,"max_concurrency":'$CONC'}' > "$RESULT_FILENAME.json"
`;

function site(text = config({ tp: 4, 'conc-start': 4, 'conc-end': 8 })) {
  const made = project('', {
    [FILE]: text,
    [SCRIPT]: 'one',
    'configs/runners.yaml': 'labels:\n  h200: [h200-site_0]\n',
    'runners/launch_h200-site.sh': LAUNCHER,
  });
  const command = (name, ...flags) =>
    runCommand([name, FILE, '--json', ...flags], { cwd: made.cwd, env: { RUNNER_NAME: '' } });
  return { ...made, command };
}

test("a master config runs the site's launcher, and reads back its result", async () => {
  const { command, read } = site();
  const { code, json } = await command('run');

  expect([code, ...json.cells.map(({ verdict }) => verdict)]).toEqual([3, 'unaudited', 'failed']);
  expect(json.cells[0].metrics.output_tokens_per_s_per_gpu).toBe(200);
  expect(outcomesOf({ cells: [json.cells[1]] })).toEqual(['m-fp8[tp4] failed launcher-failed']);
  expect(json.cells[1].findings[0].message).toContain('out of memory');
  expect(read('env-4').split('\n')).toEqual(
    expect.arrayContaining(
      'IMAGE=engine:1 MODEL=org/m EXP_NAME=m_1k1k ISL=1024 MAX_MODEL_LEN=2304 TP=4 EP_SIZE=1 DP_ATTENTION=false RUNNER_NAME=h200-site_0 RUNNER_TYPE=h200 RANDOM_RANGE_RATIO=0.8'.split(
        ' ',
      ),
    ),
  );
});

test("a change to a config's script selects its cells", async () => {
  const { cwd, write, command } = site();
  const entry = {
    'config-keys': ['m-fp8'],
    description: ['Add it'],
    'pr-link': 'https://github.com/org/repo/pull/1',
  };
  write('perf-changelog.yaml', stringify([entry]));
  gitIn(cwd).commit();
  write(SCRIPT, 'two');
  const { cells } = (await command('plan', '--changed-since', 'HEAD')).json;
  expect(cells.map(({ why }) => why)).toEqual(Array(2).fill([`${SCRIPT}: edited`]));
  expect((await command('check', '--changed-since', 'HEAD')).stderr).toMatch(/m-fp8 has changed/);
});

test('newer fields are accepted', async () => {
  const worker = { tp: 8, ep: 1, 'dp-attn': false };
  const row = { worker, 'num-nodes': 2, 'conc-list': [4], 'srt-recipe': 'a.yaml:base' };
  const { command } = site(config(row, { multinode: true, 'srt-recipe-dir': 'recipes' }));
  expect((await command('plan')).json.cells).toMatchObject([{ labels: { gpus: 8 } }]);
});

test.each([
  [{ tp: 4, 'dcp-size': 3, 'conc-list': [4] }, /dcp-size must divide tp/],
  [{ tp: 4, 'conc-list': [4], 'conc-end': 8 }, /either conc-list/],
  [{ tp: 4, 'conc-lsit': [4] }, /conc-list/],
])('the row %j is refused with its line', async (row, message) => {
  const { code, stderr } = await site(config(row)).command('check');
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(stderr).toMatch(/^configs\/nvidia-master.yaml:1[45]:/);
});

test('a runner without a launcher is warned of, and refused before anything is launched', async () => {
  const row = { tp: 4, 'conc-list': [4] };
  const other = config(row, { runner: 'my-gpu' }).replace('m-fp8', 'other');
  const { cwd, command } = site(config(row) + other);
  const named = expect.stringMatching(/runners\/launch_my-gpu\.sh.* configs\/runners\.yaml/);
  expect(await command('check')).toMatchObject({
    code: 0,
    json: { warnings: [{ message: named }] },
  });
  expect(await command('run')).toMatchObject({ code: 2, stderr: named });
  expect(existsSync(join(cwd, 'env-4'))).toBe(false);
  expect((await command('run', '--server', 'm-fp8*')).code).toBe(0);
});

test.each([
  ['a key', config({ tp: 4, 'conc-list': [4] }, { watch: ['gone.sh'] })],
  ['the file', `watch: [gone.sh]\n${config({ tp: 4, 'conc-list': [4] })}`],
])('check refuses a watch pattern of %s that matches nothing', async (_, text) => {
  const { cwd, command } = site(text);
  gitIn(cwd).commit();
  expect(await command('check')).toMatchObject({
    code: 2,
    json: {
      mistakes: [{ file: FILE, message: expect.stringContaining('"gone.sh" matches no file') }],
    },
  });
});

test('--resume runs the launcher again only where it failed', async () => {
  const { command, write, read } = site();
  const first = (await command('run')).json;
  write('env-4', 'untouched');
  write('env-8', 'untouched');
  const { json } = await command('run', '--resume');

  expect([json.id, read('env-4')]).toEqual([first.id, 'untouched']);
  expect(read('env-8')).toContain('CONC=8');
});

const ENTRY = { 'config-keys': ['m-fp8'], description: ['Measure it again'], 'pr-link': 'XXX' };

/** It notes each launch. Its eval scores $SCORE, and `more` runs after that. */
const evaluating = (more = '') => `echo "$EVAL_ONLY $CONC" >> launches
if [ "$EVAL_ONLY" = true ]; then
  echo '{"results":{"gsm8k":{"exact_match,strict-match":'"\${SCORE:-0.95}"'}}}' > results_1.json
else
  echo '{"completed":40,"output_throughput":800,"max_concurrency":'$CONC'}' > "$RESULT_FILENAME.json"
fi
${more}`;

function sweep(launcher = evaluating()) {
  const rows = [{ tp: 4, 'conc-list': [16] }];
  const scenarios = { 'fixed-seq-len': [{ isl: 8192, osl: 1024, 'search-space': rows }] };
  const made = site(config({}, { scenarios }));
  made.write('runners/launch_h200-site.sh', launcher);
  made.write('configs/thresholds.yaml', 'default: { gsm8k: 0.9 }\nmodels: { m: { gsm8k: 0.94 } }');
  made.write('.gitignore', 'launches\nresults*\njobs\npr\n');
  made.write('launches', '');
  const call = (args, env) => runCommand(args, { cwd: made.cwd, env: { RUNNER_NAME: '', ...env } });
  return { ...made, call };
}

describe('evals through a launcher', () => {
  test("a score is held to its model's threshold, and a failed eval is not published", async () => {
    const { call, read } = sweep();
    const { code, json } = await call(['run', FILE, '--json'], { SCORE: '0.92' });
    expect([code, read('launches')]).toEqual([1, 'false 16\ntrue 16\n']);
    expect(json.checks).toMatchObject([
      { outcome: 'failed', scores: [{ value: 0.92, minimum: 0.94, minimum_for: 'm' }] },
    ]);
    expect((await call(['publish', json.id])).stderr).toMatch(/not published.*below 0.94/s);
  });

  test.each([
    ['true', /left neither results\*\.json/],
    [evaluating('exit 7'), /exited with code 7/],
  ])('neither an earlier result nor a crash passes (%#)', async (launcher, message) => {
    const { command, write } = sweep(launcher);
    write('results_0.json', '{"results":{"gsm8k":{"exact_match,strict-match":1}}}');
    const { code, json } = await command('run', '--only', 'checks');
    expect([code, json.checks[0].message]).toEqual([1, expect.stringMatching(message)]);
  });

  test.each([
    ['passed', '--reuse', 1],
    ['passed', '--resume', 1],
    ['failed', '--reuse', 2],
    ['failed', '--resume', 1],
    ['error', '--resume', 2],
  ])('a check without scores (%s), then %s: %i launches', async (outcome, flag, launches) => {
    const { call, read, write } = sweep();
    const stored = (await call(['run', FILE, '--only', 'cells', '--out', 'pr', '--json'])).json;
    write('launches', '');
    write(
      'runners/launch_h200-site.sh',
      'printf x >> launches; cp inner.json "$RESULT_FILENAME.json"',
    );
    const check = {
      kind: 'acceptance',
      server: 's',
      name: 'golden',
      fingerprint: 'f',
      golden: 2.5,
    };
    write(
      'inner.json',
      JSON.stringify({
        ...stored,
        cells: [],
        checks: [{ ...check, outcome, message: 'It is 2.45.' }],
      }),
    );
    const run = ['run', FILE, '--only', 'checks', '--json'];
    await call(run);
    const { json } = await call([...run, flag]);
    expect([json.checks[0].outcome, read('launches').length]).toEqual([outcome, launches]);
  });

  test('a batch needs a result for each concurrency', async () => {
    const worker = { tp: 8, ep: 1, 'dp-attn': false };
    const row = { worker, 'num-nodes': 2, 'conc-list': [4, 8], 'run-eval': true };
    const { cwd, write, read, command } = site(config(row, { multinode: true }));
    write(
      'runners/launch_h200-site.sh',
      `echo "$EVAL_CONC" > asked; echo '{"results":{"t":{"exact_match":1}}}' > results_conc4.json`,
    );
    gitIn(cwd).commit();
    write('perf-changelog.yaml', stringify([{ ...ENTRY, 'all-evals': true }]));
    const { json } = await command('run', '--changed-since', 'HEAD');
    expect([read('asked'), json.cells, json.checks[0].message]).toEqual([
      '4 8\n',
      [],
      'There is no result for the concurrency 8.',
    ]);
  });
});

test('a master config goes from a pull request through reuse to publishing', async () => {
  const { cwd, call, write, read } = sweep();
  const { commit } = gitIn(cwd);
  const base = commit();
  const pipeline = async (since, { run = [], merge = [] }) => {
    const selection = [FILE, '--changed-since', since];
    rmSync(join(cwd, 'jobs'), { recursive: true, force: true });
    write('launches', '');
    const { include } = (await call(['ci', 'matrix', ...selection])).json.matrix;
    for (const { servers } of include)
      await call(['run', ...selection, '--server', servers, '--out', 'jobs', ...run]);
    const merged = await call(['ci', 'merge', ...selection, '--from', 'jobs', '--json', ...merge]);
    return { include, code: merged.code, run: merged.json, launches: read('launches') };
  };
  const keepOnlySummaries = (folder) => {
    for (const name of readdirSync(join(cwd, folder)))
      if (!['run.json', 'inventory.json'].includes(name))
        rmSync(join(cwd, folder, name), { recursive: true });
  };
  const inPullRequest = { merge: ['--out', 'pr'] };
  const afterMerge = {
    run: ['--reuse', 'pr', '--baseline-store', 'results'],
    merge: ['--publish'],
  };

  expect(await pipeline(base, {})).toMatchObject({ include: [], code: 0, launches: '' });

  write('perf-changelog.yaml', stringify([ENTRY]));
  commit();
  const proposed = await pipeline(base, inPullRequest);
  expect(proposed).toMatchObject({
    include: [{ id: 0, servers: 'm-fp8[tp4]', runner: 'h200', labels: { gpus: 4 } }],
    code: 0,
    launches: 'false 16\ntrue 16\n',
  });
  keepOnlySummaries(`pr/${proposed.run.id}`);

  const linked = { ...ENTRY, 'pr-link': 'https://github.com/org/repo/pull/1' };
  write('perf-changelog.yaml', stringify([linked]));
  const head = commit();
  const merged = await pipeline('published', afterMerge);
  expect(merged).toMatchObject({
    code: 0,
    launches: '',
    run: {
      provenance: { commit: head },
      cells: [{ imported: { reused_from: proposed.run.id } }],
      checks: [{ outcome: 'passed', reused_from: proposed.run.id }],
    },
  });
  keepOnlySummaries(`results/${merged.run.id}`);
  expect((await call(['publish', '--json'])).json.cells).toMatchObject([{ run: merged.run.id }]);
  expect((await call(['ci', 'matrix', FILE, '--changed-since', 'published'])).json.jobs).toBe(0);

  // The pull request's run has not seen this entry, so its eval is not reused.
  write(
    'perf-changelog.yaml',
    stringify([linked, { ...linked, 'evals-only': true }], { aliasDuplicateObjects: false }),
  );
  commit();
  expect((await pipeline('published', afterMerge)).launches).toBe('true 16\n');
  expect((await call(['ci', 'matrix', FILE, '--changed-since', 'published'])).json.jobs).toBe(0);
});

test.each([
  ['a new entry', 'perf-changelog.yaml', stringify([ENTRY]), 'new changelog entry'],
  ['an edit to shared code', 'infx/launch.py', 'two', 'infx/launch.py: edited'],
])('%s selects a published cell, and ends its reuse', async (_, path, text, why) => {
  const { cwd, command, write, read } = sweep();
  write('infx/launch.py', 'one');
  gitIn(cwd).commit();
  await command('run', '--only', 'cells', '--publish');
  write(path, text);
  for (const ref of ['HEAD', 'published'])
    expect((await command('plan', '--changed-since', ref)).json).toMatchObject({
      cells: [{ why: [expect.stringContaining(why)] }],
      checks: [{ kind: 'eval' }],
    });
  const { stderr } = await command('run', '--only', 'cells', '--reuse');
  expect([read('launches'), stderr]).toEqual([
    'false 16\nfalse 16\n',
    expect.stringContaining(why),
  ]);
});

test('a job that left no result fails the merge, and a wrong filter is no empty matrix', async () => {
  const { call } = sweep();
  const { code, json } = await call(['ci', 'merge', FILE, '--from', 'jobs', '--publish', '--json']);
  expect([code, outcomesOf(json), json.checks[0].outcome]).toEqual([
    3,
    ['m-fp8[tp4] failed job-missing'],
    'error',
  ]);
  expect(await call(['ci', 'matrix', FILE, '--server', 'x'])).toMatchObject({
    code: 2,
    stdout: '',
  });
});

test('rows beyond the limit of a matrix are shared only on one runner', async () => {
  const servers = (runner, count) => ({
    url: 'http://127.0.0.1:1',
    matrix: { N: Array.from({ length: count }, (_, at) => at) },
    labels: { runner },
  });
  const { cwd, file } = project({ servers: { a: servers('linux', 257), b: servers('macos', 2) } });
  const { include } = (await runCommand(['ci', 'matrix', file], { cwd })).json.matrix;
  const placed = include.flatMap(({ runner, servers }) =>
    servers.split(',').map((name) => `${name[0]} ${runner}`),
  );
  expect([include.length, placed.sort()]).toEqual([
    256,
    [...Array(257).fill('a linux'), 'b macos', 'b macos'],
  ]);
});

describe('our own audit through a launcher', () => {
  const benchmarking = async (...flags) => {
    const url = await startSim('--decode', '2ms', ...flags);
    const made = site(config({ tp: 1, 'conc-list': [2] }));
    made.write(
      'runners/launch_h200-site.sh',
      `${ROOT}/bin/tokendyno compat inferencex bench --base-url ${url} --model sim --dataset-name random \\
        --random-input-len 20 --random-output-len 60 --num-prompts 4 --max-concurrency $CONC --ignore-eos \\
        --save-result --result-filename "$RESULT_FILENAME.json"`,
    );
    return made;
  };

  test('findings and the mark of a simulator come through, and it is not published unawares', async () => {
    const { cwd, command } = await benchmarking('--fault', 'silent-tail');
    const { code, json, stderr } = await command('run', '--publish');
    expect(json.cells).toMatchObject([{ verdict: 'suspect', simulated: true }]);
    expect(json.cells[0].findings.map((finding) => finding.code)).toContain('silent-tail');
    expect([code, stderr]).toEqual([3, expect.stringContaining('Nothing is published')]);
    const published = await runCommand(['publish', json.id], { cwd });
    expect([published.code, published.stderr]).toEqual([2, expect.stringMatching(/simulated/)]);
  });

  test('an invalid result keeps its findings, although the launcher then fails', async () => {
    const finding = { code: 'client-bound', severity: 'invalid', message: 'The client was busy.' };
    const result = {
      completed: 4,
      output_throughput: 1,
      tokendyno: { verdict: 'invalid', findings: [finding], simulated: false },
    };
    const { call } = sweep(`echo '${JSON.stringify(result)}' > "$RESULT_FILENAME.json"; exit 3`);
    const { json } = await call(['run', FILE, '--only', 'cells', '--json']);
    expect(json.cells).toMatchObject([{ verdict: 'invalid', findings: [finding] }]);
    expect((await call(['publish', json.id, '--force'])).stderr).toMatch(
      /no cell that can be trusted/,
    );
  });
});
