/** `ci matrix`, each job and `ci merge` run on different machines, and only a job's knows what is installed there. */

import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { ENGINE, outcomesOf, project } from './support/suites.ts';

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
  // This job has compared another cell than the one that the merge asks about.
  expect(await push({ runner, flags: ['--set', 'load.requests=1'] })).toEqual(missing);
});
