import { chmodSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { scratch } from '../support/product.ts';
import { committed, expectRefusal } from '../support/revisions.ts';
import { ENGINE, fake } from '../support/suites.ts';

const WRAPPER = `#!/bin/sh\nexec ${ENGINE}\n`;

test.each([
  ['repo', '../models'],
  ['src/repo', '../../models'],
])('a clone in %s finds its weights in %s on both sides', async (clone, models) => {
  const home = scratch();
  mkdirSync(join(home, 'models'));
  for (const shard of ['w1', 'w2']) writeFileSync(join(home, 'models', shard), '');
  const command = `cat "$MODEL" "$(dirname "$MODEL")"/w2 && ${ENGINE}`;
  const suite = committed({ servers: { s: { model: `${models}/w1`, command } } });
  const cwd = join(home, clone);
  suite.git('clone', '-q', '.', cwd);
  expect((await suite.against([], { cwd })).code).toBe(0);
  await runCommand(['builds', 'clear'], suite.within());
  expect(existsSync(join(home, 'models/w1'))).toBe(true);
});

test('what a setup writes beside the repository is kept apart', async () => {
  const outside = scratch();
  writeFileSync(join(outside, 'made'), '');
  const folder = `../${basename(outside)}`;
  const setup = `mkdir -p ${folder} && echo "$TOKENDYNO_REVISION" > ${folder}/made`;
  const command = `grep "$TOKENDYNO_REVISION" ${folder}/made && ${ENGINE}`;
  expect((await committed({ servers: { s: { setup, command } } }).against()).code).toBe(0);
});

test('a program beside the repository reaches the baseline only if it is shared', async () => {
  const outside = scratch();
  writeFileSync(join(outside, 'engine'), WRAPPER, { mode: 0o755 });
  const folder = `../${basename(outside)}`;
  const suite = committed({ servers: { s: { command: `${folder}/engine` } } });
  const { code, json } = await suite.against();
  expect(code).toBe(3);
  expect(json.cells[0].findings[0].message).toContain(`has ${folder}/engine, which the checkout`);
  expect((await suite.against(['--set', `shared=${folder}`])).code).toBe(0);
  await expectRefusal(suite.against(['--set', 'shared=..']), /git tracks files in \.\./);
});

function withInstalled(program, files) {
  const suite = committed({ servers: { s: { command: program } } }, files);
  suite.write(program, WRAPPER);
  return suite;
}

test('a virtual environment serves both sides until the requirements change', async () => {
  const suite = withInstalled('.venv/bin/engine', { 'requirements.txt': 'engine==1' });
  suite.write('.venv/pyvenv.cfg', '');
  expect((await suite.against()).code).toBe(0);
  suite.write('requirements.txt', 'engine==2');
  expect((await suite.against()).code).toBe(3);
});

test("a virtual environment with the repository's own package is not shared", async () => {
  const suite = withInstalled('.venv/bin/engine', { 'src/a.py': '' });
  suite.write('.venv/pyvenv.cfg', '');
  suite.write('.venv/lib/python3.11/site-packages/own.pth', join(suite.cwd, 'src'));
  expect((await suite.against()).code).toBe(3);
});

test('node_modules serves both sides unless a setup or a workspace could change it', async () => {
  const suite = withInstalled('node_modules/.bin/engine', { 'src/a.js': '' });
  expect((await suite.against()).code).toBe(0);
  expect((await suite.against(['--set', 'setup=exit 0'])).code).toBe(3);
  mkdirSync(join(suite.cwd, 'node_modules/@own'));
  symlinkSync('../../src', join(suite.cwd, 'node_modules/@own/engine'));
  expect((await suite.against()).code).toBe(3);
});

test('a wrapper on PATH that reads a changed file of the working tree is refused', async () => {
  const suite = committed({ servers: { s: { command: 'engine' } } }, { slots: '1' });
  chmodSync(join(suite.cwd, 'slots'), 0o644);
  suite.commit();
  const bin = scratch();
  const wrapper = `#!/bin/sh\nSLOTS=$(cat ${suite.cwd}/slots) exec ${ENGINE}\n`;
  writeFileSync(join(bin, 'engine'), wrapper, { mode: 0o755 });
  const options = { env: { PATH: `${bin}:${process.env.PATH}` } };
  expect((await suite.against([], options)).code).toBe(0);
  suite.write('slots', '2');
  await expectRefusal(suite.against([], options), /names \S+slots in the working tree/);
});

test('a suite that was renamed without git keeps its baseline, unless two could be it', async () => {
  const suite = committed({ servers: { s: fake({ SLOTS: 1 }) } }, { 'ci.yaml': 'a: [' });
  suite.write('other.yaml', suite.read('suite.yaml'));
  suite.commit();
  suite.write('new.yaml', suite.read('suite.yaml').replace('SLOTS: 1', 'SLOTS: 2'));
  for (const name of ['suite.yaml', 'ci.yaml']) rmSync(join(suite.cwd, name));
  const plan = () =>
    runCommand(
      ['plan', 'new.yaml', '--against', 'main', '--json'],
      suite.within({ cwd: suite.cwd }),
    );
  const { servers } = (await plan()).json;
  expect(Object.values(servers).map(({ processes }) => processes[0].env.SLOTS)).toEqual(['1', '2']);
  rmSync(join(suite.cwd, 'other.yaml'));
  await expectRefusal(plan(), /in other.yaml and suite.yaml, which are gone/);
});

test("a baseline that has no suite is said to start by the working tree's commands", async () => {
  const suite = committed({ servers: { s: fake() } });
  const own = suite.read('suite.yaml');
  rmSync(join(suite.cwd, 'suite.yaml'));
  suite.commit();
  suite.write('suite.yaml', own);
  const { stderr } = await suite.against();
  expect(stderr).toMatch(/has no suite, so its servers start by/);
  expect(stderr).toMatch(/The baseline, \S+, is [0-9a-f]{7}\./);
});

test('main...HEAD is the merge base, and a ref that no fetch can bring gets no fetch command', async () => {
  const suite = committed({ servers: { s: fake() } });
  suite.git('branch', 'change');
  suite.commit();
  suite.git('checkout', '-q', 'change');
  const plan = (ref) => suite.plan(['--against', ref]);
  expect((await plan('main...HEAD')).json.cells[0].server).toBe(suite.at('s'));
  for (const ref of ['main..', '...']) await expectRefusal(plan(ref), /Name one commit/);
  await expectRefusal(plan('main~9'), /that the history is that long/);
});
