/** What the store keeps, and what that costs. */

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { watchStore } from '../src/report/site/contents.ts';
import { RunContext } from '../src/run/context.ts';
import { RunResults } from '../src/run/execute/results.ts';
import { openRun } from '../src/run/execute/run-plan.ts';
import { planSuiteRun } from '../src/run/suite/plan.ts';
import { runCommand } from './support/command.ts';
import { DAMAGES } from './support/damage.ts';
import { ROOT, scratch, start, startSim } from './support/product.ts';
import { vllmFile } from './support/results.ts';
import { serve } from './support/scripted.ts';
import { fake, outcomesOf, project } from './support/suites.ts';

/** A file is replaced by a rename, so one that was written again has a new change time. */
function filesIn(folder) {
  return new Map(
    globSync('**', { cwd: folder }).map((name) => {
      const { ino, ctimeNs, size } = statSync(join(folder, name), { bigint: true });
      return [`${name} ${ino} ${ctimeNs}`, Number(size)];
    }),
  );
}

test('the 60th cell writes no more bytes than the 20th, and a killed run shows them all', async () => {
  const workloads = Object.fromEntries(
    Array.from({ length: 70 }, (_, at) => [`w${at + 10}`, 'D(20,2)']),
  );
  const suite = project({ servers: { s: { url: 'http://127.0.0.1:1' } }, workloads });
  const out = join(suite.cwd, 'results');
  const context = new RunContext({ signal: new AbortController().signal, env: {}, emit() {} });
  const plan = await planSuiteRun(suite.file, { out }, context);
  const results = new RunResults(await openRun(plan, context), plan, context.secrets);
  const failure = { code: 'made-up', severity: 'failed', message: 'It failed.' } as const;

  const written = [];
  for (const [at, { settings, gates, overrides, ...cell }] of plan.servers[0].cells
    .slice(0, 60)
    .entries()) {
    const before = [19, 59].includes(at) && filesIn(out);
    await results.add({ cell, round: 1, failure, isWhole: false });
    if (before)
      written.push(
        [...filesIn(out)].reduce((sum, [file, size]) => sum + (before.has(file) ? 0 : size), 0),
      );
  }
  await context.close();
  expect(written[0]).toBeGreaterThan(0);
  expect(written[1]).toBe(written[0]);

  const { code, json } = await runCommand(['report', '--json'], { cwd: suite.cwd });
  expect([code, json.runs[0].cells.map(({ workload }) => workload)]).toEqual([
    0,
    Object.keys(workloads).slice(0, 60),
  ]);
  const overview = await (await watchStore(out, [], () => {})()).get('overview');
  expect([overview.points.length, overview.warnings]).toEqual([60, []]);
});

test('a run that is killed in its twelfth cell resumes with that one', async () => {
  const server = await serve((call) =>
    call.nth === 12 ? begun.child.kill('SIGKILL') : call.stream(),
  );
  const workloads = Object.fromEntries(
    Array.from({ length: 13 }, (_, at) => [`w${at}`, 'D(20,2)']),
  );
  const suite = project({ servers: { s: { url: server.url } }, workloads, load: { requests: 1 } });
  const begun = suite.begin('run');
  await begun.ended;

  const killed = await runCommand(['report', '--json'], { cwd: suite.cwd });
  expect([killed.json.runs[0].cells.length, killed.json.warnings]).toEqual([11, []]);
  const { json, stderr } = await suite.run(['--resume']);
  expect([json.cells.length, server.calls.length]).toEqual([13, 14]);
  expect(stderr).not.toContain('damaged');
  expect(existsSync(join(suite.cwd, 'results', json.id, 'progress'))).toBe(false);
});

test('a cell with damaged records is not reused', async () => {
  const suite = project(
    { servers: { s: fake({}, { version: 'echo 1', watch: ['engine'] }) } },
    { engine: '' },
  );
  const { json: first } = await suite.run();
  const path = join(suite.cwd, 'results', first.id, first.cells[0].trials[0].records);
  DAMAGES.garbled(path);
  const { json, stderr } = await suite.run(['--reuse']);
  expect(stderr).toContain(`${basename(path)} is damaged`);
  expect([outcomesOf(json), json.cells[0].trials[0].reused_from]).toEqual([['s valid'], undefined]);
});

test("a merge keeps every job's logs and eval files, whatever their names", async () => {
  const { url } = await serve();
  const command = 'mkdir "$RESULTS/a b"; echo "sample of $JOB" > "$RESULTS/a b/é (1).txt"';
  const suite = project(
    {
      setup: 'echo "set up for $JOB"',
      servers: { a: { url }, b: { url } },
      evals: { gsm8k: { thresholds: 'thresholds.yaml', command } },
    },
    { 'thresholds.yaml': 'gsm8k: 0.9' },
  );
  for (const JOB of ['a', 'b'])
    await suite.run(['--server', JOB, '--out', `jobs/${JOB}`], { env: { JOB } });
  const { json } = await runCommand(['ci', 'merge', 'suite.yaml', '--from', 'jobs', '--json'], {
    cwd: suite.cwd,
  });

  const cwd = join(suite.cwd, 'results', json.id);
  const texts = globSync('{logs,evals}/**', { cwd }).map((name) =>
    readFileSync(join(cwd, name), 'utf8'),
  );
  for (const text of ['set up for a', 'set up for b', 'sample of a', 'sample of b'])
    expect(texts.join('')).toContain(text);
});

test("a suite's baseline can be another tool's file, also in a merge", async () => {
  const { url } = await serve();
  const old = vllmFile(scratch(), 0.001, {
    model_id: 'scripted',
    max_concurrency: 1,
    num_prompts: 3,
    completed: 3,
    total_input_tokens: 60,
    total_output_tokens: 12,
  });
  const suite = project(
    {
      servers: { s: { url } },
      baseline: 'old.json',
      gates: { threshold: { output_tokens_per_s: '5%' } },
    },
    { 'old.json': readFileSync(old, 'utf8') },
  );
  const merge = ['ci', 'merge', 'suite.yaml', '--from', 'results', '--out', 'merged', '--json'];
  for (const { json } of [await suite.run(), await runCommand(merge, { cwd: suite.cwd })])
    expect(json.gates).toMatchObject([{ outcome: 'passed', baseline: 0.001 }]);
});

test('parity check stores its reports, and on a full disk suggests no flag that it lacks', async () => {
  const url = await startSim('--decode', '1ms');
  const args = [
    'parity',
    'check',
    '--url',
    url,
    '--reference',
    join(ROOT, 'test/fixtures/format-1/reference.json'),
  ];
  const { store } = await runCommand(args);
  expect(readdirSync(join(store, readdirSync(store).sort().at(-1)))).toEqual(
    expect.arrayContaining(['run.json', 'report.html', 'summary.md', 'junit.xml']),
  );

  const { stderr } = await start(args, { shell: 'ulimit -f 100' }).ended;
  expect(stderr).toContain('no room');
  expect(stderr).not.toContain('--resume');
});
