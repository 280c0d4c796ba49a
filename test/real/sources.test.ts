/** A server that we start depends on the checkout's files, unless `watch` says which. */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { plan } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { ENGINE, fake, project } from '../support/suites.ts';

function repository(more = {}) {
  const made = project(
    { servers: { s: { command: 'sh serve.sh', version: 'echo 1', ...more } } },
    {
      'serve.sh': `exec ${ENGINE}`,
      'src/kernel.c': 'one',
      'README.md': 'one',
      'perf-changelog.yaml': '',
      '.gitignore': 'results\nevents.jsonl',
    },
  );
  const { git, commit } = gitIn(made.cwd);
  commit();
  return { ...made, git, commit };
}

test.each([
  ['serve.sh', undefined, ['serve.sh: edited']],
  ['src/kernel.c', undefined, ['src/kernel.c: edited']],
  ['README.md', undefined, []],
  ['perf-changelog.yaml', undefined, []],
  ['src/kernel.c', ['serve.sh'], []],
  ['serve.sh', [], []],
])('an edit to %s, with the watch %j, selects for %j', async (name, watch, reasons) => {
  const { write, file } = repository({ watch });
  write(name, '# two\n');
  const { cells } = await plan(file, { changedSince: 'HEAD' });
  expect(cells.flatMap(({ why }) => why)).toEqual(reasons);
});

test('a branch that edits the launch script gets a job', async () => {
  const { cwd, git, write, commit } = repository();
  git('checkout', '-qb', 'topic');
  write('serve.sh', 'two');
  commit();
  const flags = ['ci', 'matrix', 'suite.yaml', '--changed-since', 'main...'];
  expect((await runCommand(flags, { cwd })).json.jobs).toBe(1);
});

test.each(['--resume', '--reuse', '--changed-since published'])(
  'with %s, a result stands until a tracked file changes, and keeps its fingerprint',
  async (flags) => {
    const { write, events, run } = repository();
    const { json: first } = await run(['--publish']);
    write('README.md', 'two');
    await run(flags.split(' '));
    expect(events('start')).toHaveLength(1);

    write('src/kernel.c', 'two');
    const { cells } = (await run(flags.split(' '))).json;
    expect([events('start').length, cells[0].fingerprint]).toEqual([2, first.cells[0].fingerprint]);
  },
);

test("a new value of the caller's variable that the command uses ends resuming", async () => {
  const { run, events } = project({ servers: { s: fake({ TOKEN_MS: '$SPEED' }) } });
  for (const SPEED of ['1', '1', '2']) await run(['--resume'], { env: { SPEED } });
  expect(events('start').map(({ env }) => env.TOKEN_MS)).toEqual(['1', '2']);
});

test('outside a checkout, an edit to the script that the command names ends resuming', async () => {
  const { run, write, events } = project(
    { servers: { s: { command: 'sh serve.sh' } } },
    { 'serve.sh': `exec ${ENGINE}` },
  );
  await run(['--resume']);
  write('serve.sh', `TOKEN_MS=1 exec ${ENGINE}`);
  await run(['--resume']);
  expect(events('start')).toHaveLength(2);
});

test.each(['--resume', '--reuse', '--changed-since published'])(
  'with %s, a result does not stand for a new SLO or engine version',
  async (flags) => {
    const suiteWith = (more) => ({
      servers: { s: fake({}, { version: 'echo "$(cat .v)"' }) },
      ...more,
    });
    const { rewrite, write, events, run } = project(suiteWith(), { '.v': '1' });
    const launchesAfter = async (change) => {
      change();
      await run([...flags.split(' '), '--publish']);
      return events('start').length;
    };
    await run(['--publish']);

    const slo = { e2e: '1m' };
    expect(await launchesAfter(() => {})).toBe(1);
    expect(await launchesAfter(() => rewrite(suiteWith({ slo })))).toBe(2);
    expect(await launchesAfter(() => write('.v', '2'))).toBe(3);
  },
);

test('an edit to a file that the command reads ends resuming', async () => {
  const command = `TOKEN_MS=$(cat pace) exec ${ENGINE}`;
  const { run, write, events } = project({ servers: { s: { command } } }, { pace: '1' });
  await run(['--resume']);
  write('pace', '2');
  await run(['--resume']);
  expect(events('start').map(({ env }) => env.TOKEN_MS)).toEqual(['1', '2']);
});

test("an edit to an eval's script selects the eval, even where the server watches nothing", async () => {
  const evals = { e: { command: 'sh eval.sh', thresholds: { t: 0.5 } } };
  const { cwd, file, write } = project(
    { servers: { s: fake({}, { watch: [] }) }, evals },
    { 'eval.sh': 'one' },
  );
  gitIn(cwd).commit();
  write('eval.sh', 'two');
  const { cells, checks } = await plan(file, { changedSince: 'HEAD' });
  expect([cells, checks]).toMatchObject([[], [{ name: 'e' }]]);
});

test('a published result does not stand for other hardware', async () => {
  const on = (hardware) => ({ servers: { s: fake() }, labels: { hardware } });
  const { file, cwd, rewrite, run } = project(on('H100'));
  await run(['--publish']);
  rewrite(on('H200'));
  const { cells } = await plan(file, { changedSince: 'published', out: join(cwd, 'results') });
  expect(cells).toMatchObject([{ why: ['hardware: H100 → H200'] }]);
});
