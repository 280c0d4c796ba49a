/** Whatever goes wrong around a pipeline, its check names the cause, never passes, and shows no earlier night. */

import { expect, test, vi } from 'vitest';
import { example, fakeProject, SLOWER, stepOf } from '../support/workflows/fake-project.ts';
import { textOf, verdictOf } from '../support/workflows/repository.ts';

const without = (job, permission) => ({
  edit: ({ jobs }) => delete jobs[job].permissions[permission],
});
const giving = (inputs) => ({ edit: (workflow) => Object.assign(stepOf(workflow).with, inputs) });
const twoSystems = ({ jobs }) => jobs.measure.strategy.matrix.system.push('macos-15');

async function afterOneNight(more) {
  const hosted = await fakeProject(example('kv-cache'), {
    baseline: 'history',
    gates: SLOWER,
    ...more,
  });
  const first = await hosted.night();
  expect(first.conclusion, first.log).toBe('success');
  return hosted;
}

function expectNoResults(run, verdict) {
  expect(verdictOf(run), run.log).toMatch(verdict);
  expect(textOf(run)).not.toMatch(/valid|passed/);
  expect(run.conclusion).not.toBe('success');
}

test('a missing permission is named', async () => {
  const { night, history } = await afterOneNight();
  const needing = (run, permission) => {
    expect(verdictOf(run), run.log).toMatch(/^failure/);
    expect(textOf(run)).toContain(`"${permission}"`);
    expect(run.log).not.toMatch(/ghs_|eC1hY2Nlc3MtdG9rZW4/);
  };
  needing(await night(without('start', 'contents')), 'contents: read');
  needing(await night(without('measure', 'contents')), 'contents: read');
  const reading = {
    edit: ({ jobs }) => Object.assign(jobs.report.permissions, { contents: 'read' }),
  };
  needing(await night(reading), 'contents: write');
  expect(history()).toHaveLength(3);
  needing(await night(without('report', 'actions')), 'actions: read');

  // No check can be posted, so the job's own summary says why, before anything is measured.
  const { jobs, check } = await night(without('start', 'checks'));
  expect([check, jobs]).toMatchObject([
    undefined,
    [{ conclusion: 'failure', summary: expect.stringContaining('"checks: write"') }],
  ]);
});

test('a pull request is told of a missing permission', async () => {
  const { open, slowTo, pullRequest, state } = await fakeProject(example('pull-request'), {
    gates: SLOWER,
  });
  open(() => slowTo(11));
  await pullRequest(without('start', 'checks'));
  expect(state.comments).toMatchObject([{ body: expect.stringContaining('"checks: write"') }]);

  expectNoResults(
    await pullRequest(without('plan', 'contents')),
    /^failure: the commit could not be checked out/,
  );
  const run = await pullRequest(without('report', 'pull-requests'));
  expect(verdictOf(run)).toBe('failure: The comment was not posted');
});

test('a history that is lost, foreign or not kept never passes for a first night', async () => {
  const { night, git, state } = await afterOneNight();
  expectNoResults(
    await night(giving({ history: 'main' })),
    /^failure: the branch main is no history/,
  );
  expect(verdictOf(await night(giving({ history: '' })))).toBe(
    'failure: The workflow keeps no history',
  );

  const before = git('rev-parse', 'tokendyno-history');
  git('branch', '-D', 'tokendyno-history');
  state.deletions.push({
    ref: 'refs/heads/tokendyno-history',
    before,
    timestamp: '2026-03-04T05:06:07Z',
  });
  const run = await night();
  expectNoResults(run, /^failure: the history could not be restored.*deleted on 2026-03-04/);
  expect(textOf(run)).toContain(before);
});

test('a suite that cannot be read gives its error, and no earlier night', async () => {
  const { night, write, commit } = await afterOneNight();
  write('suite.yaml', 'servers: { s: { command: x, redy: y } }\nworkloads: { w: "D(9,9)" }');
  commit();
  expectNoResults(await night(), /^failure: suite.yaml:1:29: .*redy/);
});

test('a cancelled job is named, and the check passes once that job has run again', async () => {
  const { night, history } = await afterOneNight();
  const run = await night({ edit: twoSystems, cancelsWhen: ({ name }) => name.includes('macos') });
  expect(verdictOf(run), run.log).toBe('cancelled: The job measure (macos-15) was cancelled');
  expect(verdictOf(await night({ edit: twoSystems, again: run }))).toMatch(/^success/);
  // Each system has a history of its own, so the new one is not held against the old.
  expect(textOf(run)).toMatch(/\| macos-15 \|.*without a baseline yet/);
  expect(textOf(run)).toMatch(/\| ubuntu-24.04 \|.*1 gate passed/);

  const saved = history();
  const cancelsWhen = ({ key, log }) => key === 'measure' && /ready/.test(log);
  const stopped = await night({ cancelsWhen, ...giving({ args: '--set=load.requests=500' }) });
  expect(verdictOf(stopped), stopped.log).toBe(
    'cancelled: The job measure (ubuntu-24.04) was cancelled',
  );
  expect(history()).toEqual(saved);
});

test('a lost artifact fails the check, and two workflows that save at once both keep their runs', async () => {
  const { night, history } = await afterOneNight();
  const afterJob = ({ name }, { artifacts }) => name.includes('macos') && artifacts.pop();
  expect(verdictOf(await night({ edit: twoSystems, afterJob }))).toBe(
    'failure: Only 1 of 2 jobs left results',
  );

  const before = history().length;
  let arrived = 0;
  const together = ({ key }) =>
    key === 'measure' && ++arrived && vi.waitUntil(() => arrived === 2, 60_000);
  const runs = await Promise.all([night({ afterJob: together }), night({ afterJob: together })]);
  expect(history(), runs[0].log + runs[1].log).toHaveLength(before + 4);
});

test('an old push that is run again does not publish, and two systems are not merged into one', async () => {
  const { push, slowTo, commit, history, git } = await fakeProject(example('pull-request'), {
    baseline: 'published',
    gates: SLOWER,
  });
  const old = await push({ cancelsWhen: ({ key }) => key === 'measure' });
  git('branch', 'old');
  slowTo(11);
  commit();
  const edit = ({ jobs }) => Object.assign(jobs.measure.strategy.matrix, { system: ['a', 'b'] });
  expect(verdictOf(await push({ edit }))).toMatch(/^failure: several jobs measured s/);

  await push();
  const saved = history();
  await push({ again: old, ref: 'refs/heads/old' });
  expect([old.check.conclusion, history()], old.log).toEqual(['failure', saved]);
  expect(textOf(old)).toContain('a later workflow run has published');
});
