import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';
import { serve } from './support/scripted.ts';
import { fake, outcomesOf, project } from './support/suites.ts';

const originsOf = ({ json }) => json.cells.map(({ trials }) => trials[0].reused_from);

test('results are taken over until the engine, the model or the hardware is another', async () => {
  const suite = { model: 'weights', servers: { a: fake({}, { version: 'cat version' }) } };
  const { run, rewrite, write, events } = project(suite, { version: '1.0', weights: 'x' });
  const first = (await run()).json;

  const again = await run(['--reuse']);
  expect([originsOf(again), events('start').length]).toEqual([[first.id], 1]);
  expect(again.json.cells[0].metrics).toEqual(first.cells[0].metrics);

  write('version', '1.1');
  expect(originsOf(await run(['--reuse']))).toEqual([undefined]);
  write('weights', 'other');
  expect(originsOf(await run(['--reuse']))).toEqual([undefined]);
  rewrite({ ...suite, labels: { hardware: 'H200' } });
  expect(originsOf(await run(['--reuse']))).toEqual([undefined]);
});

test('a search that was stored as valid, and now reads as unsettled, is measured again', async () => {
  const search = { scenario: 'D(20,4)', search: 'concurrency', slo: { ttft: '60s' } };
  const { run, write, stored, cwd } = project({
    // Replies that took no time could keep two users from ever being in flight together.
    servers: { a: fake({ TOKEN_MS: 2 }, { version: 'echo 1' }) },
    workloads: { chat: { ...search, load: { concurrency: [1, 2] } } },
  });
  const { id } = (await run()).json;
  const again = await run(['--reuse']);
  expect(originsOf(again)).toEqual([id]);
  rmSync(join(cwd, 'results', again.json.id), { recursive: true });

  // An earlier release stored no ending, and passed a load that the client did not hold.
  const earlier = stored(id);
  const [trial] = earlier.cells[0].trials;
  trial.search.ending = undefined;
  for (const point of trial.search.points) point.client_bound = point.value === 2;
  write(`results/${id}/run.json`, JSON.stringify(earlier));
  rmSync(join(cwd, 'results', id, 'inventory.json'));
  expect(originsOf(await run(['--reuse']))).toEqual([undefined]);
});

test('a server by URL, or without a version, is measured again', async () => {
  const { url } = await serve();
  const { run } = project({ servers: { up: { url }, plain: fake() } });
  expect(outcomesOf((await run()).json)).toEqual(['up valid', 'plain valid']);
  const again = await run(['--reuse']);
  expect(originsOf(again)).toEqual([undefined, undefined]);
  expect(again.stderr).toMatch(/plain: nothing is reused/);
});

test('publishing a narrow run updates only its own trusted cells', async () => {
  const store = scratch();
  const cell = (server, value, more) => cellWith([value], { server, ...more });
  const wide = storeRun(store, [cell('a', 100), cell('b', 100), cell('c', 100)], 1);
  const narrow = storeRun(store, [cell('b', 120), cell('c', 1, { verdict: 'invalid' })], 2);
  const unofficial = storeRun(store, [cell('a', 50), cell('b', 60), cell('c', 50)], 3);

  const { json } = await runCommand(['publish', wide, narrow, '--out', store, '--json']);
  expect(json.cells.map(({ server, run }) => [server, join(store, run)]).sort()).toEqual([
    ['a', wide],
    ['b', narrow],
    ['c', wide],
  ]);
  const sides = ['--baseline', 'published', '--candidate', unofficial];
  const { comparisons } = (await runCommand(['compare', ...sides, '--out', store, '--json'])).json;
  expect(comparisons.map(({ metrics }) => metrics.output_tokens_per_s.change)).toEqual(
    Array(3).fill(expect.closeTo(-0.5)),
  );
});

test('jobs merge into one run, in which a missing job has failed and a double counts once', async () => {
  const { cwd, run, read } = project({ servers: { a: fake({}, { matrix: { X: 1, Y: [1, 2] } }) } });
  const ci = (...args) => runCommand(['ci', ...args], { cwd, env: { GITHUB_OUTPUT: 'outputs' } });
  const { include } = (await ci('matrix', 'suite.yaml')).json.matrix;
  expect(include.map(({ servers }) => servers)).toEqual(['a[X=1,Y=1]', 'a[X=1,Y=2]']);
  expect(read('outputs')).toBe(`matrix=${JSON.stringify({ include })}\njobs=2\n`);

  await run(['--server', include[0].servers, '--out', 'jobs/0']);
  cpSync(join(cwd, 'jobs/0'), join(cwd, 'jobs/again'), { recursive: true });
  const { code, json } = await ci('merge', 'suite.yaml', '--from', 'jobs', '--json');
  expect([code, outcomesOf(json), json.cells[0].requests.ok]).toEqual([
    3,
    ['a[X=1,Y=1] valid', 'a[X=1,Y=2] failed job-missing'],
    3,
  ]);
});

test('servers under one baseline share a job', async () => {
  const { cwd } = project({ servers: { a: fake(), b: fake() }, baseline: 'a' });
  const { json } = await runCommand(['ci', 'matrix', 'suite.yaml'], { cwd });
  expect(json.matrix.include.map(({ servers }) => servers)).toEqual(['a,b']);
});

test('what differs from the published results is selected, and gated against another store', async () => {
  const suite = (TOKEN_MS) => ({
    servers: { a: fake({ TOKEN_MS }), b: fake() },
    baseline: 'published',
    gates: { threshold: { 'e2e_ms.p50': '100%' } },
  });
  const { run, rewrite, ask } = project(suite(1));
  await run(['--publish', '--out', 'store']);
  rewrite(suite(150));

  const flags = ['--changed-since', 'published', '--baseline-store', 'store'];
  const { cells } = (await ask('plan', flags)).json;
  expect(cells).toMatchObject([{ server: 'a', why: ['TOKEN_MS: 1 → 150'] }]);
  expect((await run(flags)).code).toBe(1);
  expect((await run(['--baseline-store', 'nowhere'])).code).toBe(2);
});
