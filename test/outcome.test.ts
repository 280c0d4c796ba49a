/** Each way of lacking evidence meets each output, and none of them reads as a pass. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { gitIn } from './support/git.ts';
import { serveGitHub } from './support/github.ts';
import { ROOT } from './support/product.ts';
import { DONE, FIN, freePort, serve, text, usage } from './support/scripted.ts';
import { project } from './support/suites.ts';

const at = async (script, options) => ({ url: (await serve(script, options)).url });
const REGRESSION = { 'max-regression': { output_tokens_per_s: '5%' } };
const THRESHOLD = { threshold: { 'e2e_ms.p50': '1e9%' } };
const MISSING = { command: 'no-such-engine-here', optional: true };

const against = async (old, candidate, more) => ({
  servers: { old: await old, new: await candidate },
  baseline: 'old',
  gates: THRESHOLD,
  ...more,
});
const alone = async (server, more) => ({ servers: { s: await server }, ...more });

const WAYS = {
  'one trial a side': [
    /noise is unknown/,
    () => against(at(), at(), { gates: REGRESSION, repeats: 1 }),
  ],
  'too much noise': [
    /To settle it|too close/,
    () =>
      against(
        at((call) => call.stream({ ttftMs: 100 })),
        at((call) => call.stream({ ttftMs: call.nth % 3 === 2 ? 600 : 10 })),
        { gates: REGRESSION, repeats: 3, load: { requests: 1 } },
      ),
  ],
  'a baseline that was never measured': [
    /Run it on a clean checkout/,
    () => alone(at(), { baseline: 'commit:main', gates: THRESHOLD }),
  ],
  'a baseline server that is down': [
    /Cannot connect/,
    async () => against({ url: `http://127.0.0.1:${await freePort()}` }, at()),
  ],
  'an optional baseline that is not installed': [/not-installed/, () => against(MISSING, at())],
  'an optional candidate that is not installed': [/not-installed/, () => against(at(), MISSING)],
  'unlike work': [
    /APIs differ/,
    async () => against(at(), { ...(await at()), api: 'completions' }),
  ],
  'a metric that was not measured': [
    /no power_w/,
    () => alone(at(), { gates: { max: { power_w: 100 } } }),
  ],
  'a buffered stream': [
    /buffered-stream/,
    () =>
      alone(
        at(async (call) => {
          await call.at(80);
          call.end(...Array(16).fill(text(' w')), FIN, usage(call.inputTokens, 16), DONE);
        }),
        { workloads: { chat: 'D(20,16)' }, gates: { max: { 'tpot_ms.p50': '10ms' } } },
      ),
  ],
  'a few failed requests': [
    /failed-requests/,
    () =>
      alone(
        at((call) => (call.nth % 25 === 0 ? call.json(504, 'timeout') : call.stream())),
        { load: { requests: 25 }, gates: { max: { 'e2e_ms.max': '1m' } } },
      ),
  ],
  'guessed token counts': [
    /estimated-tokens/,
    () =>
      alone(
        at((call) => call.end(text(' a b c d'), FIN, DONE)),
        { gates: { min: { output_tokens_per_s: 0.001 } } },
      ),
  ],
  'an invalid cell': [/failed-requests/, () => alone(at((call) => call.json(500, 'no')))],
  'a check that cannot be judged': [
    /s parity/,
    async () =>
      alone(at(undefined, { scriptsProbes: true }), {
        workloads: undefined,
        parity: { reference: join(ROOT, 'test/fixtures/format-1/reference.json') },
      }),
  ],
};

async function outputsOf(written) {
  const { cwd, file, read, write, ask } = project(written, { '.gitignore': 'results' });
  const { git, commit } = gitIn(cwd);
  commit();
  git('checkout', '-qb', 'topic');
  write('engine.c', 'edited');
  const sha = commit();

  const { code, json, stderr } = await ask('run', ['--publish']);
  const { state, env } = await serveGitHub();
  const reported = await runCommand(['ci', 'report', 'results', '--sha', sha], { cwd, env });
  const library = await run(file, { out: join(cwd, 'results/library'), publish: true });
  const [, failures, errors] = /failures="(\d+)" errors="(\d+)"/.exec(
    read(`results/${json.id}/junit.xml`),
  );
  return {
    reason: json.reason,
    exitCodes: [code, reported.code, json.exit_code, library.exit_code],
    passed: [json.passed, library.passed, json.outcome === 'passed', library.outcome === 'passed'],
    junitIsGreen: Number(failures) + Number(errors) === 0,
    opening: [
      stderr.split('\n\n').at(-1),
      read(`results/${json.id}/summary.md`),
      state.checks[0].output.summary,
    ].map((said) =>
      /^(#+ )?(❌ )?(No trustworthy answer|Do not merge yet): .+\n+\**Next/.test(said),
    ),
    check: state.checks[0].conclusion,
    published: ['results', 'results/library'].map((store) =>
      existsSync(join(cwd, store, 'published')),
    ),
  };
}

test.each(Object.entries(WAYS))('%s is no pass in any output', async (_, [reason, suite]) => {
  expect(await outputsOf(await suite())).toEqual({
    reason: expect.stringMatching(reason),
    exitCodes: [3, 3, 3, 3],
    passed: [false, false, false, false],
    junitIsGreen: false,
    opening: [true, true, true],
    check: 'failure',
    published: [false, false],
  });
});

test('a gate that was made and passed is a pass in every output', async () => {
  expect(await outputsOf(await against(at(), at()))).toEqual({
    reason: '1 gate passed.',
    exitCodes: [0, 0, 0, 0],
    passed: [true, true, true, true],
    junitIsGreen: true,
    opening: [false, false, false],
    check: 'success',
    published: [true, true],
  });
});

test('a suite can make inconclusive gates advisory, and they are still not called passed', async () => {
  const more = { gates: REGRESSION, repeats: 1, 'fail-on': 'none' };
  expect(await outputsOf(await against(at(), at(), more))).toMatchObject({
    reason: expect.stringContaining('only advisory'),
    exitCodes: [0, 0, 0, 0],
    passed: [false, false, false, false],
  });
});

test('a server that dies just before the end of a load passes no gate', async () => {
  const server = await serve((call) => (call.nth > 197 ? server.close() : call.stream()));
  const flags = ['--scenario', 'D(20,4)', '--requests', 200, '--max', 'e2e_ms.max=1m', '--json'];
  const { code, json } = await runCommand(['bench', '--url', server.url, ...flags]);
  expect([code, json.gates[0].outcome]).toEqual([3, 'not-comparable']);
});
