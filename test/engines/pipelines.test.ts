/** Plays each team's example from start to end on llama.cpp: a sound change is green, and the fault that the team fears is red. */

import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, scratch } from '../support/product.ts';
import { example } from '../support/workflows/fake-project.ts';
import { hostOnGitHub, runIn, textOf, verdictOf } from '../support/workflows/repository.ts';

const runsOf = ({ artifacts }, job) =>
  artifacts.filter(({ name }) => name.startsWith(`tokendyno-${job}`)).map(runIn);

/** Copies what the example's README names. Each job starts empty but for installed programs and models, which would take minutes. */
async function adopt(name) {
  const cwd = scratch();
  const filter = (path) => !['.cache', 'results'].includes(basename(path));
  for (const path of [name, 'llama-cpp/setup.sh'])
    cpSync(join(ROOT, 'examples', path), join(cwd, 'examples', path), { recursive: true, filter });
  writeFileSync(join(cwd, '.gitignore'), '.cache\n');

  const afterCheckout = (checkout) => {
    for (const folder of name === 'changelog-sweeps' ? ['llama-cpp'] : ['llama-cpp', name]) {
      mkdirSync(join(ROOT, 'examples', folder, '.cache'), { recursive: true });
      symlinkSync(
        join(ROOT, 'examples', folder, '.cache'),
        join(checkout, 'examples', folder, '.cache'),
      );
    }
  };
  const replace = (file, text, by) => {
    const path = join(cwd, 'examples', name, file);
    const before = readFileSync(path, 'utf8');
    expect(before).toMatch(text);
    writeFileSync(path, before.replace(text, by));
  };
  return { ...(await hostOnGitHub(cwd, example(name), { afterCheckout })), replace };
}

function expectCheck(run, verdict) {
  console.log(verdictOf(run));
  const { conclusion, output } = run.check;
  const tally = /\*\*In all\*\*: (.*)/.exec(output.summary.split('Tested ')[0])?.[1];
  expect(`${conclusion}: ${tally ?? output.title}`, run.log).toMatch(verdict);
}

test('nightly parity: a model that diverges', async () => {
  const { night, open, comment, replace, commit } = await adopt('nightly-parity');
  // With all 20 tokens of each prompt, the six jobs would take a quarter of an hour.
  replace('suite.yaml', 'library: transformers', '$&, max-tokens: 4');
  commit();
  const sound = await night();
  expectCheck(sound, /^success: 4 checks passed/);
  for (const { files } of sound.artifacts)
    for (const kept of [/\/references\/.*\.json$/, /\/logs\/llama/])
      expect(files).toContainEqual(expect.stringMatching(kept));

  // One model gets a tenth of the RoPE base that it was trained with.
  const wrongBase = '$(case $MODEL in *Instruct) echo --rope-freq-base 10000;; esac)';
  const sha = open(() =>
    replace('suite.yaml', '--port "$PORT"', () => `--port "$PORT" ${wrongBase}`),
  );
  const oneSystem = ({ jobs }) => jobs.measure.strategy.matrix.system.pop();
  const run = await comment('writer', '/ci parity', { edit: oneSystem });
  expectCheck(run, /^failure: 1 of 2 checks failed/);
  expect(run.check.head_sha).toBe(sha);
  expect(textOf(run)).toMatch(/Instruct\\\] on ubuntu-24.04 \| ❌/);
  expect(textOf(run)).toMatch(/Logprobs drift/);
});

test('serving paths: a slow router, on the third night', async () => {
  const { night, commit, replace, state } = await adopt('serving-paths');
  expectCheck(await night(), /^success: .*without a baseline yet/);
  expectCheck(await night(), /^success: (?!.*without a baseline).*gates passed/);

  replace('suite.yaml', 'disable-tokenizer-autoload: true', '$&, max-concurrent-requests: 1');
  commit();
  const run = await night({ vars: { TOKENDYNO_PAGES: 'true' } });
  expectCheck(run, /^failure: .*gates? failed/);
  const [{ gates }] = runsOf(run, 'measure');
  const failed = gates.filter(({ outcome }) => outcome === 'failed');
  expect(new Set(failed.map(({ server }) => server))).toEqual(new Set(['routed']));
  expect(new Set(gates.flatMap(({ nights }) => nights ?? []))).toEqual(new Set([2]));
  expect(textOf(run)).toContain('max-concurrent-requests');
  expect(state.site).toBeDefined();
});

test('a KV cache: one that never hits', async () => {
  const { night, commit, replace } = await adopt('kv-cache');
  expectCheck(await night(), /^success/);

  replace('suite.yaml', 'command: *llama', '$&\n    args: { no-cache-prompt: true }');
  commit();
  const run = await night();
  expectCheck(run, /^failure: .*gates? failed/);
  expect(textOf(run)).toMatch(/no hits/i);
});

test('changelog sweeps: a launch change with no entry', async () => {
  const { push, open, pullRequest, say, merge, replace, history } = await adopt('changelog-sweeps');
  expectCheck(await push(), /^success: 3 cells.*2 checks passed/);

  const change = () => replace('benchmarks/llama.yaml', 'ctx-size: 1024', 'ctx-size: 2048');
  open(change);
  const refused = await pullRequest();
  expectCheck(refused, /^failure: .*entry/);
  expect(textOf(refused)).toContain('smollm2-q8-cpu-llama');
  expect(refused.jobs.map(({ key }) => key)).toEqual(['start', 'plan', 'report']);

  const entry = `
- config-keys:
    - smollm2-q8-cpu-llama
  description:
    - "ctx-size: 1024 → 2048"
  pr-link: https://github.com/org/repo/pull/7
`;
  open(() => {
    change();
    replace('perf-changelog.yaml', /$/, entry);
  });
  const measured = await pullRequest();
  expectCheck(measured, /^success: 2 cells.*1 check passed/);

  say('writer', '/reuse-sweep-run');
  const merged = await merge();
  expectCheck(merged, /^success: 2 cells.*1 check passed/);
  const figuresOf = (run) =>
    runsOf(run, 'merge')[0].cells.map(({ metrics }) => metrics.ttft_ms.mean);
  expect(figuresOf(merged)).toEqual(figuresOf(measured));
  expect(history().filter((name) => name.startsWith('published/'))).toHaveLength(2);
  expectCheck(await push(), /^success: No cell is affected/);
});
