import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { plan } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { fake, project } from '../support/suites.ts';

const FILE = 'perf-changelog.yaml';
const LINK = 'https://github.com/org/repo/pull';
const entry = (key, said, link = 'XXX', more = '') =>
  `- config-keys:\n    - ${key}\n  description:\n    - ${said}\n  pr-link: ${link}\n${more}`;
const LOG = entry('a', 'Add it', `${LINK}/1`);

const SCRIPT = `#!/bin/bash
set -e
export HF_TOKEN=hunter
vllm serve "$MODEL" --port "$PORT" \\
  --gpu-memory-utilization 0.90 > log 2>&1
`;
const SUITE = `model: org/model
servers:
  a: { command: ./serve.sh, watch: [serve.sh] }
  b: { command: other, watch: [] }
workloads: { chat: "D(100,10)" }
`;

function repository(suite = SUITE, files = { [FILE]: LOG }) {
  const made = project(suite, { 'serve.sh': SCRIPT, ...files });
  const git = gitIn(made.cwd);
  git.commit();
  const check = async (...named) => {
    const args = ['check', ...named, 'suite.yaml', '--changed-since', 'HEAD', '--json'];
    const { json } = await runCommand(args, { cwd: made.cwd });
    return [...json.mistakes, ...json.warnings].map(({ message }) => message);
  };
  return { ...made, ...git, check };
}

test.each([
  ['', [['a', 'new changelog entry: New driver']]],
  ['  evals-only: true\n', []],
  ['  append-only: true\n', []],
  ['  scenario-type: [agentic-coding]\n', []],
])('a new entry with %j selects the cells that it asks for', async (more, selected) => {
  const { file, write } = repository();
  write(FILE, `${LOG}\n${entry('a', 'New driver', 'XXX', more)}`);
  const { cells } = await plan(file, { changedSince: 'HEAD' });
  expect(cells.map(({ server, why }) => [server, ...why])).toEqual(selected);
});

test('a changelog from Windows is read, and one with a mistake stops the selection', async () => {
  const { file, write } = repository();
  const text = `${LOG}\n${entry('b', 'New driver')}`;
  write(FILE, `\ufeff${text.replaceAll('\n', '\r\n')}`);
  expect((await plan(file, { changedSince: 'HEAD' })).cells).toMatchObject([{ server: 'b' }]);
  write(FILE, text.replace('  pr-link: XXX\n', ''));
  await expect(plan(file, { changedSince: 'HEAD' })).rejects.toThrow(':7:3: pr-link is missing');
});

test("an entry ends the reuse of earlier results, but not of its pull request's own", async () => {
  const server = fake({}, { version: 'echo 1', watch: [] });
  const { run, ask, write } = repository({ servers: { a: server, b: server } });
  const originsOf = ({ cells }) => cells.map(({ trials }) => trials[0].reused_from);
  const unpublished = async () =>
    (await ask('plan', ['--changed-since', 'published'])).json.cells.map(({ server }) => server);
  const first = (await run(['--publish'])).json;

  write(FILE, `${LOG}\n${entry('a', 'New driver')}`);
  expect(await unpublished()).toEqual(['a']);
  const own = (await run(['--reuse'])).json;
  expect(originsOf(own)).toEqual([undefined, first.id]);

  // Another change lands first, and the merge fills in the link.
  write(
    FILE,
    [LOG, entry('c', 'Other', `${LINK}/2`), entry('a', 'New driver', `${LINK}/3`)].join('\n'),
  );
  const merged = await run(['--changed-since', 'published', '--reuse', '--publish']);
  expect(originsOf(merged.json)).toEqual([own.id]);
  expect(await unpublished()).toEqual([]);
});

test.each([LOG, ''])('deleting the changelog %j does not get round the check', async (text) => {
  const { cwd, check } = repository(SUITE, { [FILE]: text });
  rmSync(join(cwd, FILE));
  expect(await check()).toEqual([expect.stringMatching(/^the changelog was deleted/)]);
});

test('each suite is held to its own changelog, whose entries stay old when it moves', async () => {
  const other = {
    'bench/gpu/suite.yaml': SUITE,
    'bench/gpu/serve.sh': '',
    [`bench/gpu/${FILE}`]: LOG,
  };
  const { cwd, write, check } = repository(SUITE, other);
  write('serve.sh', 'two');
  expect(await check('bench/gpu/suite.yaml')).toEqual([]);

  write('bench/gpu/serve.sh', 'two');
  renameSync(join(cwd, 'bench/gpu', FILE), join(cwd, 'bench', FILE));
  expect(await check('suite.yaml', 'bench/gpu/suite.yaml')).toEqual([
    expect.stringMatching(/^a has changed/),
  ]);
});

const EDITED = SCRIPT.replace(
  'hunter',
  'swordfish\nexport VLLM_FLASHINFER_ALLREDUCE_BACKEND=trtllm',
).replace('0.90', '0.95 --kv-cache-dtype fp8');
const LINES = [
  'serve.sh VLLM_FLASHINFER_ALLREDUCE_BACKEND: unset → trtllm',
  'serve.sh --gpu-memory-utilization: 0.90 → 0.95',
  'serve.sh --kv-cache-dtype: unset → fp8',
];
const draftOf = async (ask) =>
  parse((await ask('changelog', ['--changed-since', 'HEAD'])).json.entries[0])[0].description;

test("a draft has a line for each of a script's changed settings, and check names those left out", async () => {
  const { write, ask, check } = repository();
  const checkWith = (said) => {
    write(FILE, `${LOG}\n${entry('a', said)}`);
    return check();
  };
  write('serve.sh', EDITED);
  expect(await draftOf(ask)).toEqual(LINES);

  const two = 'Set VLLM_FLASHINFER_ALLREDUCE_BACKEND, and raise GPU memory utilization';
  expect(await checkWith(two)).toEqual([`warning: the entry for a does not mention ${LINES[2]}`]);
  expect(await checkWith(`${two} for --kv-cache-dtype=fp8`)).toEqual([]);

  write('serve.sh', `${EDITED}pip install flashinfer\n`);
  expect(await draftOf(ask)).toEqual(['serve.sh: edited', ...LINES]);
});

test("without watch, a script's settings are drafted however many files have changed", async () => {
  const others = Object.fromEntries([...'abcdef'].map((name) => [name, 'one']));
  const { write, ask } = repository(SUITE.replace(', watch: [serve.sh]', ''), others);
  for (const name of Object.keys(others)) write(name, 'two');
  write('serve.sh', EDITED);
  expect(await draftOf(ask)).toEqual(expect.arrayContaining(LINES));
});
