/** What `init` writes is run as a new user would run it. */

import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gitIn } from '../support/git.ts';
import { BUSY_MACHINE, ROOT, scratch, startSim, tokendyno } from '../support/product.ts';
import { hostOnGitHub, verdictOf } from '../support/workflows/repository.ts';
import { PATH, shared } from './llama-server.ts';

const WORKFLOW = '.github/workflows/performance.yml';
const AUDIT = JSON.stringify({ ...BUSY_MACHINE, 'client-bound': '100%' });
const SHORT = ['--set', 'load.duration=300ms', '--set', 'load.concurrency=4', '--json'];

test('the suite for a running server measures it, and holds no key', async () => {
  const url = (await startSim('--model', 'mine', '--context', 128)).replace(
    '//',
    '//me:Zq81hunter77@',
  );
  const { cwd, json } = await tokendyno(['init', '--url', url, '--json']);
  const text = readFileSync(join(cwd, 'suite.yaml'), 'utf8');
  expect(text + json.notes).not.toContain('hunter');
  // Half of the 80 tokens that the context has beside a chat template.
  expect(text).toMatch(/^model: mine$.*D\(32,8\)/ms);

  const run = await tokendyno(['run', 'suite.yaml', ...SHORT], { cwd, env: { SERVER_URL: url } });
  expect(run.json.cells, run.stderr).toMatchObject([{ server: 'sim', requests: { failed: 0 } }]);
  expect(run.json.cells[0].requests.ok).toBeGreaterThan(0);
});

test('the suite for llama.cpp runs at two commits, with weights that git does not track', async () => {
  const cwd = scratch();
  const { git } = gitIn(cwd);
  const env = { PATH, TOKENDYNO_BUILDS: scratch(), LLAMA_ARG_THREADS: '1' };
  copyFileSync(shared('llama-cpp/tiny.gguf'), join(cwd, 'tiny.gguf'));
  await tokendyno(['init', '--engine', 'llama.cpp', '--model', 'tiny.gguf'], { cwd });
  git('add', 'suite.yaml');
  git('commit', '-qm', 'gate');

  const flags = ['--against', 'main', '--set', 'repeats=1', ...SHORT];
  const { json, stderr } = await tokendyno(['run', 'suite.yaml', ...flags], { cwd, env });
  expect(
    json.cells.map(({ requests }) => requests.ok > 0 && requests.failed),
    stderr,
  ).toEqual([0, 0]);
  expect(json.gates.map(({ gate }) => gate)).toContain('max-regression');
});

test('the workflow passes actionlint, and fails a pull request that is slower', async () => {
  const cwd = scratch();
  gitIn(cwd);
  await tokendyno(['init', '--engine', 'sim', '--workflow'], { cwd });
  const actionlint = join(ROOT, '.cache/actionlint/bin/actionlint');
  expect(execFileSync(actionlint, [WORKFLOW], { cwd, encoding: 'utf8' })).toBe('');

  // One short round is enough for a gate that needs no interval. The tutorial's test has the gate as it is written.
  const file = join(cwd, 'suite.yaml');
  const edit = (from, to) => writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
  edit('duration: 5s }', `duration: 300ms }\nrepeats: 1\naudit: ${AUDIT}`);
  edit('max-regression', 'threshold');
  const { open, pullRequest } = await hostOnGitHub(cwd, join(cwd, WORKFLOW));
  open(() => edit('"$PORT"', '"$PORT" --decode 30ms'));
  const run = await pullRequest();
  expect(verdictOf(run), run.log).toMatch(/^failure: .*throughput.* \d+%/);
  expect(run.check.output.summary).toContain('--decode 30ms');
});

test("the tutorial's pull request fails its gate, for the cause that the page shows", async () => {
  const page = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8');
  const steps = [...page.matchAll(/^```sh\n(.*?)^```/gms)]
    .flatMap(([, block]) => block.trim().split('\n'))
    .filter((line) => !/^(npm|git (clone|push)|cd tokendyno|gh) ?/.test(line));
  const at = steps.findIndex((line) => line.includes('--against'));
  const script = [
    ...steps.slice(0, at),
    `${steps[at]} --set load.duration=500ms --set 'workloads.short.scenario=D(32,8)' --set 'audit=${AUDIT}' --json > "$RESULT" || echo "exit $?"`,
  ];
  const result = join(scratch(), 'run.json');
  const env = {
    ...process.env,
    PATH: `${join(ROOT, 'bin')}:${process.env.PATH}`,
    TOKENDYNO_BUILDS: scratch(),
    RESULT: result,
    ...Object.fromEntries(
      ['AUTHOR', 'COMMITTER'].flatMap((role) => [
        [`GIT_${role}_NAME`, 't'],
        [`GIT_${role}_EMAIL`, 't@example.com'],
      ]),
    ),
  };
  const options = { cwd: scratch(), env, encoding: 'utf8', stdio: 'pipe' };
  expect(execFileSync('sh', ['-ec', script.join('\n')], options)).toMatch(/exit 1\n$/);

  const failed = JSON.parse(readFileSync(result, 'utf8')).gates.find(
    ({ outcome }) => outcome === 'failed',
  );
  expect(failed).toMatchObject({ gate: 'max-regression', explanation: { phase: 'queue' } });
  expect(JSON.stringify(failed.explanation.differences)).toMatch(/max.?batch/i);
});
