import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { hashSharedCode } from '../src/integrations/inferencex/shared-code.ts';
import { runCommand } from './support/command.ts';
import { gitIn } from './support/git.ts';
import { project } from './support/suites.ts';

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
const entry = (key, said) =>
  stringify([{ 'config-keys': [key], description: [said], 'pr-link': 'XXX' }]);

function site(text = master()) {
  const others = [
    SHARED,
    'infx/tests/test_acceptance.py',
    'runners/launch_h200-site.sh',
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
    'configs/runners.yaml': 'labels:\n  h200: [h200-site_0]\n',
    'perf-changelog.yaml': '',
    '.gitignore': 'suite.yaml\n',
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
  return { ...made, command, check, shared };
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
