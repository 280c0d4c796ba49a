import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parityRecord } from '../../src/index.ts';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { project } from '../support/suites.ts';
import { PATH, shared, startLlama } from './llama-server.ts';

const LLAMA = 'llama-server -m "$WEIGHTS" --host 127.0.0.1 --port "$PORT" -t 1 -tb 1 --offline';

/** Makes 16 commits, of which the one at `cause` gives the server `args`, and the one at `broken` does not build. */
function repository(work, args, cause, broken) {
  const suite = project({}, { '.gitignore': 'results\n' });
  const { git, commit } = gitIn(suite.cwd);
  const commits = Array.from({ length: 16 }, (_, at) => {
    suite.rewrite({
      env: { WEIGHTS: shared('llama-cpp/tiny.gguf') },
      setup: at === broken ? 'echo "syntax error" && false' : 'true',
      servers: {
        llama: {
          command: LLAMA,
          args: { 'ctx-size': 2048, parallel: 4, metrics: true, ...(at >= cause && args) },
        },
      },
      ...work,
    });
    suite.write('notes.txt', `Change ${at}`);
    return commit();
  });
  const env = { PATH, XDG_CACHE_HOME: scratch() };
  const flags = ['--good', commits[0], '--bad', 'main'];
  const stateOf = () =>
    ['status --short', 'worktree list', 'reflog --all'].map((words) => git(...words.split(' ')));
  return { suite, commits, flags, env, stateOf };
}

test('bisect names the commit that changed a setting of llama.cpp, also after a kill', async () => {
  const work = {
    workloads: { long: 'D(400,4)', short: 'D(200,4)' },
    load: { requests: 4, warmup: 1 },
    gates: { 'max-regression': { 'ttft_ms.p50': '30%' } },
  };
  // The prompt is then read a token at a time.
  const { suite, commits, flags, env, stateOf } = repository(work, { 'ubatch-size': 1 }, 10, 7);
  const before = stateOf();

  const first = suite.begin('bisect', flags, { env });
  let progress = '';
  await new Promise((resolve) =>
    first.child.stderr.on('data', (text) => {
      progress += text;
      if (/Trying.*Trying.*trial 1/s.test(progress)) resolve();
    }),
  );
  first.child.kill('SIGKILL');
  await first.ended;

  const { code, json, stderr } = await suite.ask('bisect', flags, { env });
  expect([code, json.culprit?.commit]).toEqual([0, commits[10]]);
  // If the kill fell inside a round, that round is measured again on both sides.
  expect(stderr).toMatch(/Resuming the bisection .* 3 runs.*(Resuming \d+|pairing of trials)/s);
  expect(stderr).not.toContain('Comparing the ends');
  expect(json.skipped).toEqual([
    { commit: commits[7], reason: expect.stringContaining('syntax error') },
  ]);
  expect(json.run.cells.map(({ revision, workload }) => [revision.commit, workload])).toEqual([
    [commits[10], json.followed.workload],
    [commits[9], json.followed.workload],
  ]);
  expect(json.run.gates).toMatchObject([{ gate: 'max-regression', outcome: 'failed' }]);
  expect(json.run.gates[0].explanation).toMatchObject({
    phase: 'prefill',
    differences: [{ kind: 'command', name: '--ubatch-size', candidate: '1' }],
  });
  expect(stateOf()).toEqual(before);
}, 600_000);

test('bisect names the commit that broke parity in llama.cpp', async () => {
  const reference = join(scratch(), 'reference.json');
  const prompts = join(
    project({}, { 'prompts.txt': 'Once upon a time\nTo bake bread, you\nThe sea was\n' }).cwd,
    'prompts.txt',
  );
  await parityRecord({ url: await startLlama(), reference, prompts });
  const work = { parity: { reference, 'batch-sizes': 1, concurrency: 1 } };
  const { suite, commits, flags, env } = repository(work, { 'rope-freq-base': 10 }, 5);

  const { code, json } = await suite.ask('bisect', flags, { env });
  expect([code, json.culprit?.commit, json.followed?.kind]).toEqual([0, commits[5], 'parity']);
  expect(json.run.checks.map(({ server, outcome }) => [server, outcome])).toEqual([
    [`llama@${commits[5].slice(0, 7)}`, 'failed'],
    [`llama@${commits[4].slice(0, 7)}`, 'passed'],
  ]);
  expect(json.run.checks[0].explanation).toMatchObject({
    commits: { ahead: 1, candidate: { commit: commits[5] } },
    differences: [{ kind: 'command', name: '--rope-freq-base', candidate: '10' }],
  });
}, 600_000);
