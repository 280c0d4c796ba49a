import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { hashSharedCode } from '../../src/integrations/inferencex/shared-code.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { project } from '../support/suites.ts';

const FILE = 'configs/nvidia-master.yaml';
const SHARED = 'infx/srt_slurm/synthetic_acceptance.py';

const config = (prefix, more = {}) => ({
  image: 'engine:1',
  model: `org/${prefix}`,
  'model-prefix': prefix,
  precision: 'fp8',
  framework: 'vllm',
  runner: 'h200',
  multinode: false,
  scenarios: {
    'fixed-seq-len': [{ isl: 1024, osl: 1024, 'search-space': [{ tp: 4, 'conc-list': [4] }] }],
  },
  ...more,
});
const master = (more = {}) => stringify({ kimi: config('kimi'), qwen: config('qwen'), ...more });
const entry = (key, said, more = {}) =>
  stringify([{ 'config-keys': [key], description: [said], 'pr-link': 'XXX', ...more }]);
const LAUNCHER = `echo '{"completed":40,"output_throughput":800,"max_concurrency":4}' > "$RESULT_FILENAME.json"`;

function site(text = master()) {
  const others = [
    SHARED,
    'infx/tests/test_acceptance.py',
    'runners/launch_common.sh',
    'benchmarks/single_node/fixed_seq_len/kimi_fp8_h200.sh',
    'benchmarks/multi_node/srt-slurm-recipes/kimi/8k1k.yaml',
    'benchmarks/multi_node/agentic_srt.sh',
    '.github/workflows/sweep.yml',
    'docs/diagram.svg',
    'README.md',
  ];
  const made = project('', {
    ...Object.fromEntries(others.map((name) => [name, 'one\n'])),
    [FILE]: text,
    'runners/launch_h200-site.sh': LAUNCHER,
    'configs/runners.yaml': 'labels:\n  h200: [h200-site_0]\n',
    'perf-changelog.yaml': '',
    '.gitignore': 'suite.yaml\nresults\n',
  });
  gitIn(made.cwd).commit();
  const command = async (name, ...flags) =>
    (
      await runCommand([name, FILE, '--changed-since', 'HEAD', '--json', ...flags], {
        cwd: made.cwd,
      })
    ).json;
  const check = async () => (await command('check')).mistakes.map(({ message }) => message);
  const shared = async () => Object.keys((await hashSharedCode(`${made.cwd}/${FILE}`)).files);
  const since = async (ref, name, ...flags) => {
    const args = [name, FILE, '--changed-since', ref, '--json', ...flags];
    return (await runCommand(args, { cwd: made.cwd, env: { RUNNER_NAME: '' } })).json.cells;
  };
  const selected = async (ref) => (await since(ref, 'plan')).map(({ server }) => server);
  const publish = (...flags) => since('published', 'run', '--publish', ...flags);
  return { ...made, command, check, shared, selected, publish };
}

test('a change to shared launch code needs an entry that names it, or one for every key', async () => {
  const { write, command, check } = site();
  const refusal = [expect.stringContaining(`${SHARED} was edited, and no new entry covers it`)];
  write(SHARED, 'two\n');
  expect(await check()).toEqual(refusal);
  expect(parse((await command('changelog')).entries.join('\n'))).toEqual([
    { 'config-keys': ['*'], description: [`${SHARED}: edited`], 'pr-link': 'XXX' },
  ]);

  write('perf-changelog.yaml', entry('qwen', 'Measure it again'));
  expect(await check()).toEqual(refusal);
  write('perf-changelog.yaml', entry('kimi', 'Drop the parsers in synthetic_acceptance.py'));
  expect(await check()).toEqual([]);
  write('perf-changelog.yaml', entry('*', 'Drop the parsers'));
  expect(await check()).toEqual([]);
});

test('shared code is what belongs to no key and may launch something, or what the file lists', async () => {
  const { write, shared } = site();
  expect(await shared()).toEqual([
    'benchmarks/multi_node/agentic_srt.sh',
    SHARED,
    'runners/launch_common.sh',
  ]);
  write(FILE, master({ watch: ['./infx/srt_slurm/', 'docs/*.svg'] }));
  expect(await shared()).toEqual(['docs/diagram.svg', SHARED]);
  write(FILE, master({ watch: [] }));
  expect(await shared()).toEqual([]);
  write(FILE, master({ watch: ['infz'] }));
  await expect(shared()).rejects.toThrow('"infz" matches no file');
});

test("a file that one key watches changes only that key's cells", async () => {
  const { write, command, check } = site(
    master({ kimi: config('kimi', { watch: ['infx'] }), qwen: config('qwen', { watch: [] }) }),
  );
  write(SHARED, 'two\n');
  expect((await command('plan')).cells).toMatchObject([
    { server: 'kimi[tp4]', why: [`${SHARED}: edited`] },
  ]);
  expect(await check()).toEqual([expect.stringContaining(`kimi has changed (${SHARED}: edited)`)]);
});

const BOTH = ['kimi[tp4]', 'qwen[tp4]'];

test('an entry that selects nothing is named, and covers no shared file', async () => {
  const { write, command, check, selected, publish } = site();
  await publish();
  write('perf-changelog.yaml', entry('kimi', 'Evaluate it', { 'evals-only': true }));
  expect(await command('check')).toMatchObject({
    mistakes: [],
    warnings: [{ line: 1, message: expect.stringContaining('selects nothing') }],
  });

  write(SHARED, 'two\n');
  for (const more of [
    { 'append-only': true },
    { 'evals-only': true },
    { 'scenario-type': ['agentic-coding'] },
  ]) {
    write('perf-changelog.yaml', entry('kimi', `Edit ${SHARED}`, more));
    expect((await check())[0]).toContain('The entry in line 1 names it, but measures nothing');
    expect([await selected('HEAD'), await selected('published')]).toEqual([BOTH, BOTH]);
  }

  write('configs/amd-master.yaml', stringify({ glm: config('glm') }));
  write('perf-changelog.yaml', entry('glm', `Edit ${SHARED}`));
  expect([await check(), await selected('published')]).toEqual([[], []]);
});

test('an entry covers a shared file only as it was first published', async () => {
  const { write, selected, publish } = site();
  const named = entry('kimi', `Edit ${SHARED}`);
  await publish();
  write(SHARED, 'two\n');
  write('perf-changelog.yaml', named);
  expect(await publish()).toMatchObject([{ server: 'kimi[tp4]' }]);
  expect(await selected('published')).toEqual([]);

  write(SHARED, 'three\n');
  write('perf-changelog.yaml', `${named}\n${named}`);
  expect(await selected('published')).toEqual(['kimi[tp4]']);
  write('perf-changelog.yaml', named);
  const cells = await publish('--reuse');
  expect(cells.map(({ server, imported }) => [server, imported.reused_from])).toEqual([
    ['kimi[tp4]', undefined],
    ['qwen[tp4]', undefined],
  ]);
});
