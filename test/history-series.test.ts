import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { watchStore } from '../src/report/site/contents.ts';
import { runCommand } from './support/command.ts';
import { gitIn } from './support/git.ts';
import { cellAt, crashed, suiteNamed } from './support/nights.ts';
import { scratch } from './support/product.ts';
import { storeRun } from './support/results.ts';

/** Each night is a cell, or a cell and its provenance. */
function storeOf(nights, cwd = scratch()) {
  const store = join(cwd, 'results');
  const runs = nights.map((night, at) => {
    const [cell, provenance] = [night].flat();
    return storeRun(store, [cell], at + 1, provenance);
  });
  return {
    runs,
    run: (...args) => runCommand(args, { cwd }),
    series: async () => (await runCommand(['history', '--json'], { cwd })).json.series,
    page: async (path) => (await watchStore(store, [], () => {})()).get(path),
  };
}

const FAST = [200, 198, 202];
const SLOW = [100, 101, 99];
const nightsOf = (rates, more) => rates.map((rate) => cellAt(rate, more));

test('six runs show a step of a half', async () => {
  const [{ steps }] = await storeOf(nightsOf([200, 188, 212, 100, 106, 94])).series();
  expect(steps).toMatchObject([{ change: expect.closeTo(-0.5), regression: true }]);
});

test("a step's page has the command that bisects it", async () => {
  const processes = [{ name: 'a', command: 'serve', args: {}, env: {} }];
  const servers = { a: { url: 'http://a', processes, setup: [], watched: {} } };
  const { page } = storeOf(
    nightsOf([...FAST, ...SLOW]).map((cell, at) => [
      cell,
      { commit: `c${at}`, servers, ...suiteNamed('s.yaml') },
    ]),
  );
  const [{ steps }] = (await page('history/output_tokens_per_s')).series;
  expect(steps[0].bisect).toMatch(/^tokendyno bisect s.yaml --good c2 --bad c3 /);
});

test('a large change is unconfirmed on its first night, in every output', async () => {
  const { series, run, page } = storeOf(nightsOf([...FAST, 100]));
  expect(await series()).toMatchObject([
    { steps: [], unconfirmed: { change: expect.closeTo(-0.5), regression: true } },
  ]);
  expect((await run('history')).stdout).toContain('-50.0%, unconfirmed');
  expect((await page('overview')).answer.parts[0].notes).toContainEqual(
    expect.objectContaining({ label: 'unconfirmed' }),
  );
});

describe('commits that were measured out of turn', () => {
  function backfilled(order) {
    const cwd = scratch();
    const { git, commit } = gitIn(cwd);
    const commits = Array.from({ length: 12 }, () => commit());
    const nights = order.map((at) => [
      cellAt((at < 6 ? 200 : 100) + (at % 3)),
      { commit: commits[at] },
    ]);
    return { ...storeOf(nights, cwd), commits, git };
  }
  const judge = async ({ run }, baseline, candidate) =>
    (
      await run(
        'compare',
        '--baseline',
        baseline,
        '--candidate',
        candidate,
        '--max-regression',
        'output_tokens_per_s=5%',
        '--json',
      )
    ).json.gates;

  test('are in order in the command, the pages and the baseline', async () => {
    const store = backfilled([6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5]);
    const { commits, git, runs } = store;
    git('checkout', '-q', commits[5]);
    const steps = [{ regression: true, from: { commit: commits[5] }, to: { commit: commits[6] } }];
    expect(await store.series()).toMatchObject([{ steps }]);
    expect((await store.page('history/output_tokens_per_s')).series).toMatchObject([{ steps }]);
    expect(await judge(store, 'history', runs[0])).toMatchObject([{ outcome: 'failed' }]);
    expect(await judge(store, 'history', runs[11])).toMatchObject([{ outcome: 'passed' }]);
  });

  test('do not bring back a level from before an accepted regression', async () => {
    const store = backfilled([5, 6, 7, 8, 9, 10, 0, 1, 11]);
    expect(await judge(store, 'history:2026-01-02', store.runs[8])).toMatchObject([
      { outcome: 'passed' },
    ]);
  });
});

test.each([
  [{ workload: { scenario: 'D(900,20)' } }, 'scenario D(100,20)', 'scenario D(900,20)'],
  [{ workload: { dataset: 'ab'.repeat(8) } }, 'dataset version 1', 'dataset version 2'],
  [{ load: { requests: 500 } }, 'requests 50', 'requests 500'],
  [{ request: { temperature: 1 } }, 'temperature 0', 'temperature 1'],
])('the change %j starts a new series', async (changes, ...variants) => {
  const { series, page } = storeOf([...nightsOf(FAST), cellAt(100, { changes })]);
  const all = await series();
  expect(all.map(({ variant, unconfirmed }) => unconfirmed ?? variant)).toEqual(variants);
  expect((await page('history/output_tokens_per_s')).series).toMatchObject(all);
  expect((await page('overview')).answer.parts[0].notes).toEqual([]);
});

test('a new model starts a series, and a new command or seed does not', async () => {
  const served = (model, command) => ({ servers: { a: { model, processes: [{ command }] } } });
  const { series, page } = storeOf([
    [cellAt(200), served('small', 'old')],
    [cellAt(200, { changes: { seed: 2 } }), served('small', 'new')],
    [cellAt(100), served('large', 'new')],
  ]);
  const all = await series();
  expect(all.map(({ variant, points }) => [variant, points.length])).toEqual([
    ['model small', 2],
    ['model large', 1],
  ]);
  expect((await page('history/output_tokens_per_s')).series).toMatchObject(all);
});

test("suites do not mix, and a summary has only its own suite's changes", async () => {
  const other = [cellAt(500), suiteNamed('other.yaml')];
  const { series, page } = storeOf([...nightsOf([...FAST, ...SLOW]), other]);
  expect((await series()).map(({ variant, steps }) => [variant, steps.length])).toEqual([
    ['suite.yaml', 1],
    ['other.yaml', 0],
  ]);
  expect((await page('overview')).answer.parts[0].notes).toEqual([]);
});

test('a suite that was renamed keeps its series', async () => {
  const cwd = scratch();
  const { git, commit } = gitIn(cwd);
  writeFileSync(join(cwd, 'suite.yaml'), 'servers: {}\n');
  const first = commit();
  git('mv', 'suite.yaml', 'new.yaml');
  const nights = [
    [cellAt(200), { commit: first }],
    [cellAt(200), { commit: commit(), ...suiteNamed('new.yaml') }],
  ];
  expect(await storeOf(nights, cwd).series()).toMatchObject([
    { suite: 'new.yaml', points: { length: 2 } },
  ]);
});

test('nights that failed are shown in their series', async () => {
  const failed = crashed(cellAt(1));
  const { series, run } = storeOf([failed, ...nightsOf(FAST), failed]);
  expect(await series()).toMatchObject([
    { points: { length: 3 }, failures: [{ order: 0 }, { order: 4, finding: 'server-exited' }] },
  ]);
  expect((await run('history')).stdout).toMatch(/2 runs gave no trusted figure: 2026-01-01/);
});
