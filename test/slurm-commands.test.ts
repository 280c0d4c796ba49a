/** Drives stand-ins for Slurm's commands, which answer as its manual says. */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KnownSecrets } from '../src/core/base/known-secrets.ts';
import { slurm } from '../src/integrations/slurm/slurm.ts';
import { runCommand } from './support/command.ts';
import { scratch } from './support/product.ts';
import { fake, project } from './support/suites.ts';

/** Returns the memory flags of one job whose servers have these options. */
function memoryOf(options, env) {
  const servers = options.map((slurm, at) => ({
    name: `s${at}`,
    slurm,
    spec: { processes: [] },
    checks: [],
  }));
  const order = {
    name: 'run',
    jobs: [servers],
    plan: { servers },
    command: [],
    logs: '/logs',
    secrets: new KnownSecrets(),
  };
  return slurm(env)
    .batchesOf(order)[0]
    .flags.filter((flag) => flag.startsWith('--mem'));
}

function standIns(scripts) {
  const folder = scratch();
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(
      join(folder, name),
      `#!/bin/sh\ncd '${folder}'\necho "${name} $*" >> calls\n${script}\n`,
      { mode: 0o755 },
    );
  const calls = (name) =>
    readFileSync(join(folder, 'calls'), 'utf8')
      .split('\n')
      .filter((line) => line.startsWith(name));
  return { env: { PATH: `${folder}:${process.env.PATH}` }, calls };
}

test.each([
  [{}, {}, ['--mem=0']],
  [{ cpus: 4, exclusive: true }, {}, ['--mem=0']],
  [{ cpus: 4 }, {}, []],
  [{ memory: '9G' }, {}, ['--mem=9G']],
  [{ args: { 'mem-per-cpu': '2G' } }, {}, ['--mem-per-cpu=2G']],
  [{ args: { 'mem-per-gpu': '2G' } }, {}, ['--mem-per-gpu=2G']],
  [{ args: { exclusive: 'user' } }, {}, []],
  [{}, { SBATCH_MEM_PER_CPU: '2G' }, []],
])('a job with %j under %j asks for the memory %j', (options, env, flags) => {
  expect(memoryOf([options], env)).toEqual(flags);
});

test('a memory of 0 is more than any other', () => {
  expect(memoryOf([{ memory: '1T' }, { memory: '0' }], {})).toEqual(['--mem=0']);
});

test('a job on another cluster is followed and cancelled there', async () => {
  const { env, calls } = standIns({
    sbatch: 'echo "41;gpu"; echo "Your quota is 90% used."',
    squeue: `case "$*" in *--clusters=gpu*) echo 'CLUSTER: gpu'; echo "41_0|$(cat state || echo RUNNING)|None";; esac`,
    scancel: 'case "$*" in *--clusters=gpu*) echo REVOKED > state;; esac',
  });
  const { run, cwd } = project({ servers: { a: fake() }, slurm: { args: { clusters: 'gpu' } } });
  const detach = (...more) => run(['--on', 'slurm', '--detach', ...more], { env });
  expect((await detach()).json.jobs).toMatchObject([
    { id: '41_0', state: 'RUNNING', outcome: 'active' },
  ]);
  expect((await detach('--resume')).stderr).toContain('still in the queue');

  const { json } = await runCommand(['jobs', 'cancel', '--json'], { cwd, env });
  expect(json.jobs).toMatchObject([{ state: 'REVOKED', outcome: 'failed' }]);
  expect([(await detach('--resume')).code, calls('sbatch').length]).toEqual([0, 2]);
});

test('a squeue that fails after --detach does not fail the submission', async () => {
  const { env } = standIns({
    sbatch: 'touch submitted; echo 41',
    squeue: 'if [ -e submitted ]; then echo "Socket timed out" >&2; exit 1; fi',
  });
  const { code, json, stderr } = await project({ servers: { a: fake() } }).run(
    ['--on', 'slurm', '--detach'],
    { env },
  );
  expect([code, json.jobs]).toMatchObject([0, [{ id: '41_0', state: 'submitted' }]]);
  expect(stderr).toContain('Socket timed out');
});

test('a batch that waits goes to the cluster of the one before, and needs an id', async () => {
  const { env, calls } = standIns({ sbatch: 'echo Welcome' });
  const batch = { script: '', flags: ['--clusters=a,b'], waits: true, jobs: [0] };
  await expect(slurm(env).submit(batch, { id: '41_0', cluster: 'b' })).rejects.toThrow('no job id');
  expect(calls('sbatch')[0]).toMatch(/--dependency=afterany:41 --clusters=b$/);
});

test.each([
  ['24', ['--cpus-per-task=24']],
  [undefined, []],
])('with %s CPUs for each task, a step gets %j', async (SLURM_CPUS_PER_TASK, flags) => {
  const { env } = standIns({ sinfo: 'echo n1 n1', scontrol: 'echo n1' });
  const allocation = await slurm({
    ...env,
    SLURM_JOB_NODELIST: 'n1',
    SLURM_CPUS_PER_TASK,
  }).allocation();
  expect(allocation.wordsOn([0]).filter((word) => word.includes('cpus'))).toEqual(flags);
});
