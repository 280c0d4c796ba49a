/** `ci matrix`, each job and `ci merge` run on different machines, and only a job's knows what is installed there. */

import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { ENGINE, fake, outcomesOf, project } from '../support/suites.ts';

function pipelineOf(suite, files) {
  const made = project(suite, files);
  mkdirSync(join(made.cwd, 'results'));
  const selection = ['suite.yaml', '--changed-since', 'published', '--json'];
  const call = (args, env) => runCommand([...args, ...selection], { cwd: made.cwd, env });
  const push = async ({ runner = {}, planner = {}, lost = [], flags = [] } = {}) => {
    rmSync(join(made.cwd, 'jobs'), { recursive: true, force: true });
    const { include } = (await call(['ci', 'matrix'], planner)).json.matrix;
    const jobs = include.map(({ servers }) => servers);
    const stores = ['--out', 'jobs', '--baseline-store', 'results'];
    for (const servers of jobs.filter((job) => !lost.includes(job)))
      await call(['run', '--server', servers, ...stores, ...flags], runner);
    const { code, json } = await call(['ci', 'merge', '--from', 'jobs', '--publish']);
    const checks = (json.checks ?? []).map(({ server, outcome }) => `${server} ${outcome}`);
    return { jobs, code, merged: [...outcomesOf(json), ...checks] };
  };
  return { ...made, push };
}

test("a variable that only the measuring runner has is compared there, and the merge takes the job's word", async () => {
  const { push } = pipelineOf({ servers: { s: { command: `TOKEN_MS=$MS ${ENGINE}`, watch: [] } } });
  const runner = { MS: '1' };
  const missing = { jobs: ['s'], code: 3, merged: ['s failed job-missing'] };
  expect(await push({ runner })).toEqual({ jobs: ['s'], code: 0, merged: ['s valid'] });
  expect(await push({ runner })).toEqual({ jobs: ['s'], code: 0, merged: [] });
  expect(await push({ runner, lost: ['s'] })).toEqual(missing);
  expect(await push({ planner: runner, runner: { MS: '2' } })).toMatchObject({
    merged: ['s valid'],
  });
  // This job has compared another cell than the one that the merge asks about.
  expect(await push({ runner, flags: ['--set', 'load.requests=1'] })).toEqual(missing);
});

test('a server with a version gets a job, which measures it only if the version is new', async () => {
  const servers = {
    s: fake({}, { version: 'cat installed', watch: [] }),
    plain: fake({}, { watch: [] }),
  };
  const { push, write } = pipelineOf({ servers }, { installed: '1.0' });
  expect((await push()).merged).toEqual(['s valid', 'plain valid']);
  expect(await push()).toEqual({ jobs: ['s'], code: 0, merged: [] });

  write('installed', '2.0');
  expect(await push({ lost: ['s'] })).toMatchObject({ code: 3, merged: ['s failed job-missing'] });
  expect(await push()).toEqual({ jobs: ['s'], code: 0, merged: ['s valid'] });
  expect((await push()).merged).toEqual([]);
});

test('a new version repeats the checks of a run that has no cells', async () => {
  const command = `echo '{"results":{"t":{"exact_match,none":1}}}' > "$RESULTS/results.json"`;
  const { ask, write } = project(
    {
      servers: { s: fake({}, { version: 'cat installed', watch: [] }) },
      evals: { e: { command, thresholds: { t: 0.5 } } },
    },
    { installed: '1.0' },
  );
  const flags = ['--only', 'checks', '--changed-since', 'published', '--publish'];
  const versions = async () => (await ask('run', flags)).json.checks.map(({ version }) => version);
  expect([await versions(), await versions()]).toEqual([['1.0'], []]);
  write('installed', '2.0');
  expect(await versions()).toEqual(['2.0']);
});
