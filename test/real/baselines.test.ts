/** Which stored results a suite is held against, and what it does where there are none. */

import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { compare, run } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { cellWith, storeRun } from '../support/results.ts';
import { serve } from '../support/scripted.ts';
import { fake, project } from '../support/suites.ts';

const [FAST, SLOW, SLOWER] = [20, 300, 600];

/** A repository whose server takes as long for a reply as the suite's `body` says. */
async function repository(baseline) {
  const { url } = await serve((call) => call.stream({ ttftMs: call.body.ms }));
  const suiteWith = (ms, more = {}) => ({
    servers: { s: { url, body: { ms } } },
    load: { concurrency: 1, requests: 1 },
    baseline,
    gates: { threshold: { 'e2e_ms.p50': '400%' } },
    ...more,
  });
  const made = project(suiteWith(FAST), { '.gitignore': 'results' });
  const { git, commit } = gitIn(made.cwd);
  commit();
  const out = join(made.cwd, 'results');
  return {
    ...made,
    git,
    commit,
    out,
    suiteWith,
    measure: (options, file = made.file) => run(file, { out, ...options }),
  };
}

describe('commit:main', () => {
  test('is founded by a run of that commit, which says that nothing was compared', async () => {
    const { measure } = await repository('commit:main');
    expect(await measure()).toMatchObject({
      exit_code: 0,
      passed: false,
      reason: expect.stringContaining('Not compared, since there is no baseline yet: s chat c=1'),
    });
  });

  test('that was never measured holds a branch back, and says how to make it', async () => {
    const { git, write, commit, measure } = await repository('commit:main');
    git('checkout', '-qb', 'topic');
    write('engine.c', 'edited');
    commit();
    expect(await measure()).toMatchObject({
      exit_code: 3,
      reason: expect.stringContaining('Run it on a clean checkout of that commit'),
    });
  });

  test('excuses only the cells that a branch has added or redefined', async () => {
    const { git, rewrite, suiteWith, commit, measure } = await repository('commit:main');
    await measure();
    git('checkout', '-qb', 'topic');
    rewrite(suiteWith(FAST, { load: { concurrency: [1, 2], requests: '1x' } }));
    commit();
    expect(await measure()).toMatchObject({
      exit_code: 0,
      gates: [{ outcome: 'passed' }, { outcome: 'inconclusive', no_baseline: 'not-yet' }],
    });

    rewrite(suiteWith(FAST, { workloads: { chat: 'D(40,4)' } }));
    commit();
    expect(await measure()).toMatchObject({ exit_code: 0, gates: [{ no_baseline: 'not-yet' }] });
  });

  test('is not an experiment that someone ran on main', async () => {
    const { git, rewrite, suiteWith, commit, measure } = await repository('commit:main');
    await measure();
    await measure({ set: [`servers.s.body.ms=${SLOWER}`] });
    git('checkout', '-qb', 'topic');
    rewrite(suiteWith(SLOW));
    commit();
    const { exit_code, gates } = await measure();
    expect([exit_code, gates[0].baseline < SLOW]).toEqual([1, true]);
  });
});

test('a branch that is behind main is not excused for the cells that main has changed since', async () => {
  const { git, rewrite, write, suiteWith, commit, measure } = await repository('commit:main');
  git('branch', 'topic');
  rewrite(suiteWith(FAST, { workloads: { chat: 'D(40,4)' } }));
  commit();
  await measure();
  git('checkout', '-q', 'topic');
  write('engine.c', 'edited');
  commit();
  expect((await measure()).exit_code).toBe(3);
});

test('a suite that a branch renames keeps its baseline', async () => {
  const { cwd, git, rewrite, suiteWith, commit, measure } = await repository('commit:main');
  await measure();
  git('checkout', '-qb', 'topic');
  rewrite(suiteWith(SLOW));
  git('mv', 'suite.yaml', 'perf.yaml');
  commit();
  expect((await measure({}, join(cwd, 'perf.yaml'))).exit_code).toBe(1);
});

test('a run with another value of a variable is no baseline where a like run exists', async () => {
  const made = project(
    {
      servers: { s: fake({ TOKEN_MS: '$PACE' }) },
      load: { requests: 1 },
      baseline: 'commit:main',
      gates: { threshold: { 'e2e_ms.p50': '1e9%' } },
    },
    { '.gitignore': 'results\nevents.jsonl' },
  );
  gitIn(made.cwd).commit();
  await made.run([], { env: { PACE: '0' } });
  await made.run([], { env: { PACE: '250' } });
  const { json } = await made.run([], { env: { PACE: '0' } });
  expect(json.gates[0].baseline).toBeLessThan(400);
});

describe('the runs of a commit', () => {
  const commit = 'abcdef0123';
  const baselineIn = async (out) => {
    const candidate = [storeRun(scratch(), [cellWith([100])], 9)];
    const { comparisons } = await compare({ baseline: [`commit:${commit}`], candidate, out });
    return comparisons[0].metrics.output_tokens_per_s.baseline;
  };

  test('leave a suspect result out where there is a valid one', async () => {
    const out = scratch();
    storeRun(out, [cellWith([100])], 1, { commit });
    storeRun(out, [cellWith([20], { verdict: 'suspect' })], 2, { commit });
    expect(await baselineIn(out)).toBe(100);
  });

  test('count a reused trial once', async () => {
    const out = scratch();
    const cell = cellWith([50]);
    Object.assign(cell.trials[0], { salt: 'a', started_at: '2026-01-01T00:00:00Z' });
    for (const day of [1, 2, 3]) storeRun(out, [cell], day, { commit });
    storeRun(out, [cellWith([200])], 4, { commit });
    // The geometric mean of 50 and 200.
    expect(await baselineIn(out)).toBeCloseTo(100);
  });
});

test('a branch that was never merged is not history', async () => {
  const cwd = scratch();
  const { git, commit } = gitIn(cwd);
  const store = join(cwd, 'results');
  const main = commit();
  git('checkout', '-qb', 'topic');
  git('commit', '-qm', 'slow', '--allow-empty');
  const topic = git('rev-parse', 'HEAD');
  git('checkout', '-q', 'main');
  for (const day of [1, 2, 3, 4, 5])
    storeRun(store, [cellWith([999 + day])], day, { commit: main });
  for (const day of [6, 7, 8, 9]) storeRun(store, [cellWith([2000 + day])], day, { commit: topic });
  const candidate = storeRun(store, [cellWith([1000])], 10, { commit: main });

  const flags = ['--candidate', candidate, '--max-regression', 'output_tokens_per_s=5%', '--json'];
  const { json } = await runCommand(['compare', '--baseline', 'history', ...flags], { cwd });
  expect(json.gates).toMatchObject([{ outcome: 'passed', baseline: expect.closeTo(1002, 0) }]);
});

describe('published', () => {
  test('is founded by the first --publish, and is missing without it', async () => {
    const { measure } = await repository('published');
    expect(await measure()).toMatchObject({
      exit_code: 3,
      reason: expect.stringContaining('Run it with --publish'),
    });
    expect((await measure({ publish: true })).exit_code).toBe(0);
    expect(await measure()).toMatchObject({ exit_code: 0, passed: true });
  });

  test('is not replaced by another suite with the same names', async () => {
    const { cwd, write, suiteWith, read, rewrite, measure } = await repository('published');
    await measure({ publish: true });
    rewrite(suiteWith(SLOWER));
    write('other.yaml', read('suite.yaml'));
    await measure({ publish: true }, join(cwd, 'other.yaml'));
    rewrite(suiteWith(SLOW));
    expect((await measure()).exit_code).toBe(1);
  });

  test('takes a regression only with force, which accepts it', async () => {
    const { cwd, out, rewrite, suiteWith, measure } = await repository('published');
    await measure({ publish: true });
    rewrite(suiteWith(SLOW));
    const failed = await measure({ publish: true });
    expect([failed.exit_code, (await measure()).exit_code]).toEqual([1, 1]);

    expect(await runCommand(['publish', failed.id], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--force'),
    });
    expect(readdirSync(join(out, 'published'))).toHaveLength(1);
    await runCommand(['publish', failed.id, '--force'], { cwd });
    expect((await measure()).passed).toBe(true);
  });

  test('is the last publication, even after one from a clock that was ahead', async () => {
    const store = scratch();
    const [first, second] = [1, 2].map((day) => basename(storeRun(store, [cellWith([100])], day)));
    mkdirSync(join(store, 'published'));
    writeFileSync(join(store, `published/29990101000000000_${first}.json`), '{}');
    const { json } = await runCommand(['publish', second, '--out', store, '--json']);
    expect(json.cells).toMatchObject([{ run: second }]);
  });
});

describe("a server's name", () => {
  async function pair(more) {
    const [a, b] = [await serve(), await serve((call) => call.stream({ ttftMs: SLOW }))];
    const servers = { a: { url: a.url }, b: { url: b.url } };
    const { file, cwd } = project({ servers, load: { requests: 1 }, baseline: 'a', ...more });
    return (options) => run(file, { out: join(cwd, 'results'), ...options });
  }

  test('is measured too where a filter leaves it out', async () => {
    const measure = await pair({ gates: { threshold: { output_tokens_per_s: '5%' } } });
    const { exit_code, cells } = await measure({ servers: ['b'] });
    expect([exit_code, ...cells.map(({ server }) => server)]).toEqual([1, 'a', 'b']);
  });

  test('gets the rounds that max-regression needs, without repeats', async () => {
    const measure = await pair({ gates: { 'max-regression': { output_tokens_per_s: '5%' } } });
    const { exit_code, cells } = await measure();
    expect([exit_code, cells[1].trials.length >= 3]).toEqual([1, true]);
  });
});
