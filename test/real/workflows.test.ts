/** Plays the example workflows on a fake engine, against a server that follows GitHub's API. */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, scratch } from '../support/product.ts';
import { example, fakeProject, SLOWER } from '../support/workflows/fake-project.ts';
import { runIn, textOf, verdictOf } from '../support/workflows/repository.ts';

const artifactOf = (run, name) => run.artifacts.find((one) => one.name.startsWith(name));

const DO_NOT_MERGE = /^failure: Do not merge: .* by \d+% against .* \(limit \d+%\)/;

test('on runners that start empty, the third night is held against the first two', async () => {
  const { night, slowTo, commit, history, state } = await fakeProject(example('serving-paths'), {
    baseline: 'history',
    gates: SLOWER,
  });
  // A night that is a quarter off is no baseline, so a reply takes far longer than a busy machine can add.
  slowTo(200);
  commit();
  const first = await night();
  expect(verdictOf(first), first.log).toMatch(
    /^success: Nothing failed, but .* has no baseline yet/,
  );
  expect(state.site).toBeUndefined();
  expect(verdictOf(await night())).toMatch(/^success: Passed: 1 gate held against history/);

  slowTo(700);
  commit();
  const third = await night({ vars: { TOKENDYNO_PAGES: 'true' } });
  expect(verdictOf(third)).toMatch(/^failure: Failed: .* by \d+% against history/);
  expect(runIn(artifactOf(third, 'tokendyno-measure')).gates).toMatchObject([{ nights: 2 }]);

  const names = history().map((name) => name.replace(/.*\//, ''));
  expect(names).toEqual([...Array(3).fill(['inventory.json', 'run.json']).flat(), 'TOKENDYNO.md']);
  const runs = artifactOf(third, 'site').files.filter((name) => name.startsWith('data/run/'));
  expect([runs.length, state.site]).toEqual([3, artifactOf(third, 'site').folder]);
});

test('a command gets a pending check at once, and then links for each job of the tested commit', async () => {
  const servers = { a: { command: 'sh serve.sh' }, b: { command: 'sh serve.sh' } };
  const evals = {
    e: {
      command: `echo '{"results":{"t":{"exact_match,none":1}}}' > "$RESULTS/results.json"`,
      thresholds: { t: 0.5 },
    },
  };
  const { open, slowTo, comment, state } = await fakeProject(example('nightly-parity'), {
    servers,
    evals,
  });
  const sha = open(() => slowTo(11));
  expect((await comment('reader', '/ci parity')).check).toBeUndefined();

  let pending = [];
  const afterJob = ({ key }) => {
    if (key === 'start') pending = structuredClone(state.checks);
  };
  const run = await comment('writer', '/ci parity', { afterJob });
  expect(pending).toMatchObject([
    { head_sha: sha, status: 'in_progress', name: 'parity (/ci parity)' },
  ]);
  expect(state.checks, run.log).toMatchObject([{ head_sha: sha, status: 'completed' }]);
  expect(verdictOf(run)).toBe('success: Passed: 4 checks held.');
  expect(textOf(run)).toContain(`Tested ${sha}, which is the head`);

  const jobs = run.jobs.filter(({ key }) => key === 'measure');
  expect(jobs.map(({ runner }) => runner)).toEqual([
    'ubuntu-24.04',
    'ubuntu-24.04',
    'macos-15',
    'macos-15',
  ]);
  for (const [index, { id, summary }] of jobs.entries()) {
    const artifact = artifactOf(run, `tokendyno-measure-${index}`);
    const name = `${'ab'[index % 2]} on ${jobs[index].runner}`;
    expect(textOf(run)).toMatch(
      new RegExp(`\\| ${name} \\|.*#summary-${id}\\).*/artifacts/${artifact.id}\\)`),
    );
    expect([artifact.days, summary]).toEqual(['14', expect.stringContaining(name)]);
    // An eval's samples are a dataset's text.
    expect(artifact.files.filter((file) => /\/(logs|evals)\//.test(file))).toEqual([]);
  }
});

test('a pull request is held against its merge base, wherever main has gone', async () => {
  const { open, pullRequest, slowTo, commit, write, state, git } = await fakeProject(
    example('pull-request'),
    {
      baseline: 'published',
      gates: SLOWER,
    },
  );
  open(() => write('README.md', 'Words.'));
  expect(verdictOf(await pullRequest())).toBe('success: No cell is affected');

  // Against the head of main, which has become as slow, this one would pass.
  open(() => slowTo(100));
  slowTo(101);
  state.pull.base.sha = commit();
  const run = await pullRequest();
  expect(verdictOf(run), run.log).toMatch(DO_NOT_MERGE);
  expect(artifactOf(run, 'tokendyno-merge').files).toContainEqual(
    expect.stringContaining('/logs/'),
  );
  expect(git('branch', '--list', 'tokendyno-history')).toBe('');

  state.pull.head.repo.full_name = 'fork/repo';
  expect((await pullRequest()).jobs.map(({ key }) => key)).toEqual(['start']);
});

test('a merge publishes what its pull request measured, and a regression only once it is accepted', async () => {
  const servers = { s: { command: 'sh serve.sh', version: 'echo 1' } };
  const { push, open, pullRequest, say, merge, dispatch, slowTo, commit, history } =
    await fakeProject(example('pull-request'), { servers, baseline: 'published', gates: SLOWER });
  const publications = () => history().filter((name) => name.startsWith('published/')).length;
  const first = await push();
  expect([first.conclusion, publications()], first.log).toEqual(['success', 1]);

  open(() => slowTo(11));
  await pullRequest();
  say('writer', '/reuse-sweep-run');
  const merged = await merge();
  expect([verdictOf(merged), publications()], merged.log).toEqual([
    expect.stringMatching(/^success: OK to merge: 1 gate held against published/),
    2,
  ]);
  const [trial] = runIn(artifactOf(merged, 'tokendyno-merge')).cells[0].trials;
  expect(trial.reused_from).toBeDefined();

  open(() => {});
  slowTo(100);
  commit();
  expect([verdictOf(await push()), publications()]).toEqual([
    expect.stringMatching(DO_NOT_MERGE),
    2,
  ]);
  await dispatch({ accept: true });
  expect([verdictOf(await push()), publications()]).toEqual(['success: No cell is affected', 3]);
});

test('the workflows of an earlier release still run, and show an error in place of last night', async () => {
  const released = (name) => join(ROOT, 'test/fixtures/released-workflows', name);
  const vars = { TOKENDYNO_STORE: join(scratch(), 'store') };
  const { night, write, commit, open, slowTo, pullRequest } = await fakeProject(
    released('nightly.yml'),
    { baseline: 'history', gates: SLOWER },
    { vars },
  );
  open(() => slowTo(100));
  expect(verdictOf(await pullRequest({ file: released('pull-request.yml') }))).toMatch(
    DO_NOT_MERGE,
  );
  expect((await night()).conclusion).toBe('success');

  write('suite.yaml', 'servers: { s: { command: x, redy: y } }\nworkloads: { w: "D(9,9)" }');
  commit();
  const run = await night();
  expect(verdictOf(run)).toMatch(/^failure: suite.yaml:1:29: .*redy/);
  expect(textOf(run)).not.toMatch(/valid|passed/);
});
