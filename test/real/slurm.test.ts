import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { gitIn } from '../support/git.ts';
import { recordsOf, scratch, storedText, tokendyno } from '../support/product.ts';
import { ENGINE, fake, outcomesOf, project } from '../support/suites.ts';
import { startLlama } from './llama-server.ts';
import { startSlurm } from './slurm.ts';

let slurm = {};
beforeAll(async () => {
  slurm = await startSlurm();
});
afterEach(() => slurm.clear());
afterAll(() => slurm.stop?.());

function onSlurm(suite, files, env = {}) {
  const made = project(suite, files);
  const options = { env: { ...slurm.env, ...env } };
  return {
    ...made,
    send: (...flags) => made.begin('run', ['--on', 'slurm', ...flags], options),
    jobs: (...args) => tokendyno(['jobs', ...args, '--json'], { cwd: made.cwd, ...options }),
    until: (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 50 }),
    nodesOf: () => made.events('start').map(({ env }) => env.SLURMD_NODENAME),
  };
}

/** It holds its first request for as long as the file `hold` is there. */
const held = (NAME) => ({
  command: `[ -e hold ] && export HANG_AT=1; exec ${ENGINE}`,
  env: { NAME },
});

test('a suite is spread over both nodes, and comes back as one run with its gates', async () => {
  const { send, nodesOf, survivors, cwd } = onSlurm(
    {
      servers: { a: fake({ HF_TOKEN: '$HF_TOKEN' }, { matrix: { N: [1, 2, 3] } }) },
      gates: { max: { 'ttft_ms.p50': '1us' } },
      slurm: { partition: 'main', time: '5m' },
    },
    {},
    { HF_TOKEN: 'hf_0123456789abcdef', SBATCH_JOB_NAME: 'mine' },
  );
  const { code, json, store } = await send().ended;
  expect(outcomesOf(json)).toEqual([1, 2, 3].map((n) => `a[N=${n}] valid`));
  expect([code, json.gates.length, survivors()]).toEqual([1, 3, []]);
  expect(new Set(nodesOf())).toEqual(new Set(['n1', 'n2']));
  expect(json.cells.map(({ trials }) => trials[0].launch.host).sort()).toEqual(nodesOf().sort());
  expect(readFileSync(join(cwd, 'results', json.id, 'report.html'), 'utf8')).toContain(
    '3 gates failed',
  );
  expect(storedText(store)).not.toContain('hf_0123456789abcdef');
});

test('a limit on jobs at once holds across jobs that ask for different things', async () => {
  const matrix = [{ NAME: [1, 2] }, { NAME: 3, slurm: { time: '9m' } }];
  const { send, events } = onSlurm({
    servers: { a: fake({}, { matrix }) },
    slurm: { 'max-jobs': 1 },
  });
  expect((await send().ended).code).toBe(0);
  const lives = events().filter(({ event }) => ['start', 'term'].includes(event));
  expect(lives.map(({ event, name }) => event + name).join(' ')).toBe(
    'start1 term1 start2 term2 start3 term3',
  );
});

test('a server spans two nodes, and its router reaches the worker on the other', async () => {
  const router = `require('net').createServer((client) => {
    const worker = require('net').connect(process.env.PORT_WORKER, process.env.NODE_1);
    for (const end of [client, worker]) end.on('error', () => {});
    client.pipe(worker).pipe(client);
  }).listen(process.env.PORT, '127.0.0.1', () => console.log('routing on', process.env.SLURMD_NODENAME));`;
  const processes = {
    worker: fake({ LISTEN: '$PORT_WORKER' }, { node: 1 }),
    router: { command: 'node router.cjs', node: 0, logs: { require: 'routing on n1' } },
  };
  const { send, nodesOf, survivors } = onSlurm(
    { servers: { split: { processes } } },
    { 'router.cjs': router },
  );
  expect(outcomesOf((await send().ended).json)).toEqual(['split valid']);
  expect([nodesOf(), survivors()]).toEqual([['n2'], []]);
});

test('a job that is cancelled in mid-run has failed with the reason, and only it is resumed', async () => {
  const { send, jobs, events, until, cwd, survivors, begin } = onSlurm(
    { servers: { a: fake({ NAME: 'a' }), b: held('b') } },
    { hold: '' },
  );
  const {
    id,
    jobs: [, second],
  } = (await send('--detach').ended).json;
  await until(() => events('request').some(({ name }) => name === 'b'));
  expect((await jobs('status')).json.jobs[1]).toMatchObject({ servers: ['b'], state: 'RUNNING' });
  expect((await send('--resume').ended).stderr).toMatch(/still in the queue/);
  expect((await begin('run', ['--resume']).ended).stderr).toMatch(/Collect it first/);

  slurm.ask('scancel', second.id);
  const first = await jobs('collect', id);
  expect([first.code, ...outcomesOf(first.json), ...survivors()]).toEqual([
    3,
    'a valid',
    'b failed job-failed',
  ]);
  expect(first.json.cells[1].findings[0].message).toMatch(/did not run to its end: CANCELLED/);

  expect(outcomesOf((await send('--resume', '--server', 'a').ended).json)).toEqual(
    outcomesOf(first.json),
  );

  rmSync(join(cwd, 'hold'));
  const { code, json } = await send('--resume').ended;
  expect([code, json.id, ...outcomesOf(json)]).toEqual([0, id, 'a valid', 'b valid']);
  expect(
    events('start')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['a', 'b', 'b']);
});

test("a job that runs out of time, or is killed, has failed with Slurm's reason", async () => {
  const { send, jobs, events, until } = onSlurm(
    { servers: { a: held('a'), b: held('b') }, slurm: { time: '5m' } },
    { hold: '' },
  );
  const [late, killed] = (await send('--detach').ended).json.jobs;
  await until(() => events('request').length === 2);
  slurm.ask('scontrol', 'update', `JobId=${late.id}`, 'EndTime=now+2');
  slurm.ask('scancel', '--batch', '--signal=ABRT', killed.id);

  const { code, json } = await jobs('collect');
  expect([code, ...json.cells.map(({ findings }) => findings[0].message)]).toEqual([
    3,
    expect.stringContaining('TIMEOUT (TimeLimit)'),
    expect.stringContaining('FAILED'),
  ]);
});

test('a job that is lost in a further round is not taken for finished', async () => {
  // Its second launch waits for as long as the file `hold` is there.
  const b = {
    command: `[ -e hold ] && [ -e seen ] && { touch waiting; sleep 60; }; touch seen; exec ${ENGINE}`,
  };
  const gates = { 'max-regression': { output_tokens_per_s: '5%' } };
  const { send, jobs, until, cwd } = onSlurm(
    { servers: { a: fake(), b }, baseline: 'a', gates, repeats: '1..2' },
    { hold: '' },
  );
  const [job] = (await send('--detach').ended).json.jobs;
  await until(() => existsSync(join(cwd, 'waiting')));
  slurm.ask('scancel', job.id);
  expect((await jobs('collect')).code).toBe(3);

  rmSync(join(cwd, 'hold'));
  const { json } = await send('--resume').ended;
  expect([json.findings, json.cells.map(({ trials }) => trials.length)]).toEqual([
    undefined,
    [2, 2],
  ]);
});

test('both sides of --against share one job, at the commit that was submitted', async () => {
  const [cache, builds] = [scratch(), join(scratch(), 'builds')];
  const { send, jobs, cwd, write } = onSlurm(
    {
      setup: `cp ms built; echo "$(cat built) in $SLURM_ARRAY_JOB_ID" >> ${builds}`,
      servers: { s: { command: `TOKEN_MS=$(cat built) exec ${ENGINE}`, slurm: { nodes: 2 } } },
      gates: { threshold: { 'e2e_ms.p50': '200%' } },
      repeats: 2,
      slurm: { args: { hold: true } },
    },
    { ms: '10', '.gitignore': 'built\nresults\nevents.jsonl' },
    { XDG_CACHE_HOME: cache },
  );
  const { git, commit } = gitIn(cwd);
  const baseline = `s@${commit().slice(0, 7)}`;
  git('checkout', '-qb', 'topic');
  write('ms', '150');
  commit();
  const submit = async (...flags) => (await send('--against', 'main', ...flags).ended).json;

  expect((await submit('--dry-run')).scripts).toEqual([expect.stringContaining('--array=0-0')]);
  const first = await submit('--detach');
  expect([first.jobs.map(({ servers }) => servers), existsSync(builds)]).toEqual([
    [[baseline, 's']],
    false,
  ]);
  git('branch', '-f', 'main', 'topic');
  rmSync(join(cache, 'tokendyno'), { recursive: true });
  slurm.ask('scontrol', 'release', first.jobs[0].id);
  const lost = await jobs('collect');
  expect([lost.code, lost.json.cells[0].findings[0].message]).toEqual([
    3,
    expect.stringMatching(/n1, n2 cannot see the checkout.*TOKENDYNO_BUILDS/),
  ]);

  const [{ id }] = (await submit('--detach', '--resume')).jobs;
  slurm.ask('scontrol', 'release', id);
  const { code, json } = await jobs('collect');
  expect([code, json.id, ...outcomesOf(json)]).toEqual([
    1,
    first.id,
    `${baseline} valid`,
    's valid',
  ]);
  expect(json.cells.map(({ trials }) => trials.length)).toEqual([2, 2]);
  expect(readFileSync(builds, 'utf8').trim().split('\n').sort()).toEqual(
    [10, 150].map((ms) => `${ms} in ${id.split('_')[0]}`),
  );
});

test('a job that is cancelled while it waits says so', async () => {
  const { send, jobs } = onSlurm({
    servers: { a: fake({}, { matrix: { N: [1, 2] } }) },
    slurm: { args: { hold: true } },
  });
  await send('--detach').ended;
  const { json } = await jobs('cancel');
  expect(json.jobs.map(({ state }) => state.split(' ')[0])).toEqual(['CANCELLED', 'CANCELLED']);
});

test('a job that is requeued, as a preempted one is, counts once', async () => {
  const { send, jobs, events, until, cwd } = onSlurm(
    { servers: { a: fake({ NAME: 'a' }), b: held('b') }, baseline: 'a' },
    { hold: '' },
  );
  const {
    jobs: [job, ...others],
  } = (await send('--detach').ended).json;
  await until(() => events('request').some(({ name }) => name === 'b'));
  rmSync(join(cwd, 'hold'));
  slurm.ask('scontrol', 'requeue', job.id);
  await until(() => slurm.ask('squeue', '-h', '-o', '%T') === 'PENDING');
  // Slurm would hold it back for two minutes.
  slurm.ask('scontrol', 'update', `JobId=${job.id}`, 'StartTime=now');

  const { cells } = (await jobs('collect')).json;
  expect([others, cells.map(({ requests, trials }) => [requests.ok, trials.length])]).toEqual([
    [],
    [
      [3, 1],
      [3, 1],
    ],
  ]);
  expect(events('start').map(({ name }) => name)).toEqual(['a', 'b', 'b']);
});

test('Ctrl-C cancels what it submitted, and so does cancel from another shell', async () => {
  const { send, jobs, events, until, survivors } = onSlurm(
    { servers: { a: { ...held('a'), matrix: { N: [1, 2, 3] } } } },
    { hold: '' },
  );
  const { child, ended } = send();
  await until(() => events('request').length > 0);
  child.kill('SIGINT');
  const { code, json } = await ended;
  expect([code, json.status, json.cells.length, slurm.ask('squeue', '-h'), survivors()]).toEqual([
    130,
    'interrupted',
    3,
    '',
    [],
  ]);

  await send('--detach').ended;
  expect((await jobs('cancel')).json.jobs).toMatchObject(
    Array(3).fill({ outcome: 'failed', state: expect.stringMatching(/^CANCELLED/) }),
  );
  expect(slurm.ask('squeue', '-h')).toBe('');
});

test('a job that Slurm refuses is bad input', async () => {
  const { send } = onSlurm({
    servers: { a: fake(), b: fake({}, { slurm: { partition: 'nowhere' } }) },
  });
  expect(await send().ended).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/invalid partition/i),
  });
  await vi.waitUntil(() => !slurm.ask('squeue', '-h'), { timeout: 20_000, interval: 200 });
});

test("one load from two nodes is one schedule, and its counts are llama.cpp's own", async () => {
  const url = await startLlama();
  const suite = (more) => ({
    servers: { llama: { url, ...more } },
    workloads: {
      closed: { scenario: 'U(50,100)/(10,20)', load: { concurrency: 4, requests: 60, warmup: 0 } },
      open: { scenario: 'U(50,100)/(10,20)', load: { rate: 20, requests: 41, warmup: 0 } },
    },
  });
  const { send, rewrite, run } = onSlurm(suite({ 'client-nodes': [0, 1] }));
  const { json, store } = await send().ended;
  const trials = json.cells.map((cell) => cell.trials[0]);

  const counted = /^llamacpp:tokens_predicted_total (\S+)/m.exec(
    await (await fetch(`${url}/metrics`)).text(),
  )[1];
  expect(Number(counted)).toBe(
    trials[0].tokens.output + trials[1].tokens.output + trials[1].engine.probes,
  );
  expect(outcomesOf(json)).toEqual(['llama valid', 'llama valid']);
  expect(trials[0].requests.peak_in_flight).toBe(4);
  expect(trials[1].shards).toMatchObject([
    { host: 'n1', requests: 21 },
    { host: 'n2', requests: 20 },
  ]);
  // Both nodes are this machine, so the true offset is 0.
  for (const { clock_offset_ms, clock_uncertainty_ms } of trials[1].shards)
    expect(Math.abs(clock_offset_ms)).toBeLessThanOrEqual(clock_uncertainty_ms + 1);

  const ttfts = recordsOf(store, json, trials[1])
    .map(({ ttft_ms }) => ttft_ms)
    .sort((a, b) => a - b);
  expect(trials[1].metrics.ttft_ms.p50).toBeCloseTo(ttfts[20], 3);
  rewrite(suite());
  const local = (await run(['--workload', 'open'])).json;
  const workIn = (own, trial) =>
    recordsOf(store, own, trial).map(({ due_ms, planned }) => [due_ms.toFixed(1), planned]);
  expect(workIn(json, trials[1])).toEqual(workIn(local, local.cells[0].trials[0]));
});

test('a lost shard makes its cell invalid, and the next cell gets a new one', async () => {
  const { send, events, until } = onSlurm({
    servers: { a: fake({ TOKEN_MS: 20 }, { 'client-nodes': [0, 1] }) },
    workloads: {
      long: { scenario: 'D(20,4)', load: { duration: '60s', requests: 10_000 } },
      next: { scenario: 'D(20,4)', documents: 2 },
    },
    load: { concurrency: 2 },
  });
  const { ended } = send();
  await until(() => events('request').length > 10);
  const [step] = slurm.ask('squeue', '--steps', '-h', '--nodelist=n2', '-o', '%i').split('\n');
  slurm.ask('scancel', step);

  const { code, json } = await ended;
  expect([code, ...outcomesOf(json), json.cells[1].requests.ok]).toEqual([
    3,
    'a invalid shard-lost',
    'a valid',
    6,
  ]);
  expect(json.cells[0].findings[0].message).toContain('from n2');
});
