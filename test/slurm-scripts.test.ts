import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allocationOf, slurm } from '../src/integrations/slurm/slurm.ts';
import { fake, project } from './support/suites.ts';

const ON = ['--on', 'slurm', '--dry-run'];
const directivesOf = (script) =>
  script.match(/(?<=^#SBATCH ).*/gm).filter((line) => !/name|output|mode|export/.test(line));

test('jobs that ask for the same are one array, and no secret is in a script', async () => {
  const { run, cwd } = project({
    slurm: {
      partition: '$QUEUE',
      gpus: 8,
      time: '90s',
      'max-jobs': 3,
      args: { comment: 'a night', requeue: true },
    },
    servers: {
      one: fake({ HF_TOKEN: 'hf_0123456789' }, { matrix: { TP: [1, 2, 4] } }),
      wide: {
        processes: { workers: fake({}, { node: [1, 2] }), router: fake() },
        slurm: { gpus: 'h100:4' },
      },
    },
  });
  const { json, stdout } = await run(ON, { env: { QUEUE: 'gpu' } });
  const shared = ['--time=2', '--exclusive', '--comment="a night"', '--requeue', '--mem=0'];
  expect(json.scripts.map(directivesOf)).toEqual([
    [
      '--array=0-2%1',
      '--partition=gpu',
      '--nodes=1',
      '--ntasks-per-node=1',
      '--gpus-per-node=8',
      ...shared,
    ],
    [
      '--array=0-0%1',
      '--partition=gpu',
      '--nodes=3',
      '--ntasks-per-node=1',
      '--gpus-per-node=h100:4',
      ...shared,
    ],
  ]);
  expect([stdout.includes('hf_0123'), existsSync(join(cwd, 'results'))]).toEqual([false, false]);
});

test('servers that are compared share a job, which asks for the most of each', async () => {
  const servers = {
    a: fake({}, { slurm: { gpus: 2, memory: '1T' } }),
    b: fake({}, { slurm: { gpus: 'a:4', memory: '900G' } }),
  };
  const { json } = await project({ servers, baseline: 'a' }).run(ON);
  expect(json.scripts.map(directivesOf)).toEqual([
    expect.arrayContaining(['--array=0-0', '--gpus-per-node=a:4', '--mem=1T']),
  ]);
});

test('a job asks for what its parity reference needs too', async () => {
  const servers = {
    ref: fake({}, { node: 1, slurm: { gpus: 8 } }),
    new: fake({}, { slurm: { cpus: 4 } }),
  };
  const { json } = await project({
    servers,
    parity: { record: { server: 'ref' }, servers: 'new' },
  }).run([...ON, '--server', 'new']);
  expect(json.scripts.map(directivesOf)).toEqual([
    expect.arrayContaining(['--nodes=2', '--gpus-per-node=8', '--cpus-per-task=4']),
  ]);
});

test('no array is longer than Slurm allows', async () => {
  const matrix = { N: Array.from({ length: 1200 }, (_, at) => at) };
  const { json } = await project({ servers: { a: fake({}, { matrix }) } }).run(ON);
  expect(json.scripts.map((script) => directivesOf(script)[0])).toEqual([
    '--array=0-999',
    '--array=0-199',
  ]);
});

test.each([
  [{ servers: { a: fake({}, { node: 1 }) } }, [], /needs --on slurm/],
  [{ slurm: { partition: 'a\nrm x' } }, ON, /line breaks/],
  [{ slurm: { args: { output: 'x' } } }, ON, /sets this flag itself/],
  [{}, [...ON, '--set', 'env.HF_TOKEN=hf_0123'], /may hold a secret/],
  [{ slurm: { account: '$HF_TOKEN' } }, ON, /no secret/],
  [
    {
      servers: { a: fake({}, { slurm: { gpus: 'h:2' } }), b: fake({}, { slurm: { gpus: 'a:4' } }) },
      baseline: 'a',
    },
    ON,
    /two kinds of GPU/,
  ],
  [{}, ['--detach'], /go with --on slurm/],
])('%j with %j is refused', async (suite, flags, message) => {
  expect(await project({ servers: { a: fake() }, ...suite }).run(flags)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test("a forgotten job's ending is read from its output", () => {
  const { endingIn } = slurm({});
  const line = (end) =>
    `slurmstepd: error: *** JOB 12 ON n1 CANCELLED AT 2026-01-01T10:00:00${end} ***\n`;
  expect([line(' DUE TO TIME LIMIT'), line(''), 'Killed'].map(endingIn)).toEqual([
    'CANCELLED (TIME LIMIT)',
    'CANCELLED',
    undefined,
  ]);
});

test("a container is started with Pyxis's flags", () => {
  const container = {
    image: 'org/engine:1',
    args: { 'container-mounts': '/models:/models' },
    folder: '/suite',
    variables: ['MODEL', 'PORT'],
    lookup: String,
  };
  expect(
    allocationOf([{ name: 'n1' }])
      .wordsOn([0], container)
      .slice(-4),
  ).toEqual([
    '--container-image=org/engine:1',
    '--container-mounts=/suite:/suite,/models:/models',
    '--container-workdir=/suite',
    '--container-env=MODEL,PORT',
  ]);
});
