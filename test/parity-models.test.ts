/** A suite with several models holds each against its own reference. */

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSuite } from '../src/run/suite/read.ts';
import { Continuation } from '../src/sim/model.ts';
import { runCommand } from './support/command.ts';
import { project } from './support/suites.ts';

const rows = { command: 'serve --port "$PORT"', matrix: { MODEL: ['org/a', 'org/b'] } };
const library = { library: 'transformers' };
const serversOf = async (suite, files?) =>
  (await readSuite(project(suite, files).file, {})).servers;
const checksOf = async (suite, files?) =>
  (await serversOf(suite, files)).flatMap(({ checks }) => checks);

test.each([undefined, 'org/top'])(
  'with the model %s at the top, servers share a reference only if they share a model',
  async (model) => {
    const servers = { rows, single: { command: rows.command, model: 'org/b' } };
    const checks = await checksOf({ model, servers, parity: { record: library } });
    expect(checks.map(({ recording }) => recording.model)).toEqual(['org/a', 'org/b', 'org/b']);
    const [a, b, single] = checks.map(({ recording }) => recording.fileName);
    expect([a === b, b === single]).toEqual([false, true]);
  },
);

test("a reference's model, revision and file may name a row's variables", async () => {
  const matrix = ['a', 'b'].map((NAME) => ({ NAME, REVISION: `rev-${NAME}` }));
  const servers = { s: { command: rows.command, model: 'org/$NAME-fp8', matrix } };
  const parity = [
    { record: { ...library, model: 'org/$NAME', revision: '$REVISION' } },
    { record: { ...library, model: 'org/one' } },
    { reference: '$NAME.json' },
  ];
  const checks = await checksOf({ servers, parity }, { 'a.json': '{}', 'b.json': '{}' });
  expect(
    checks.map(({ name, recording }) => [name, recording?.model, recording?.revision]),
  ).toEqual(
    ['a', 'b'].flatMap((name) => [
      ['transformers', `org/${name}`, `rev-${name}`],
      ['transformers (2)', 'org/one', undefined],
      [`${name}.json`, undefined, undefined],
    ]),
  );
});

test("a row is held against the trusted server's row of its model", async () => {
  const servers = {
    trusted: rows,
    split: { ...rows, matrix: { ...rows.matrix, TP: 2 } },
    single: { command: rows.command, model: 'org/b' },
  };
  const checks = await checksOf({ servers, parity: { record: { server: 'trusted' } } });
  expect(checks.map(({ server, recording }) => [server, recording.server])).toEqual([
    ['split[MODEL=org/a,TP=2]', 'trusted[MODEL=org/a]'],
    ['split[MODEL=org/b,TP=2]', 'trusted[MODEL=org/b]'],
    ['single', 'trusted[MODEL=org/b]'],
  ]);
});

test('parity, evals and the baseline take wildcards', async () => {
  const servers = await serversOf({
    servers: { 'old-1': rows, new: rows },
    parity: { record: library, servers: '*[MODEL=*/a]' },
    evals: { gsm8k: { thresholds: { gsm8k: 0.9 }, servers: ['n?w'] } },
    baseline: 'old-*',
  });
  expect(servers.map(({ checks, baseline }) => [checks.map(({ kind }) => kind), baseline])).toEqual(
    [
      [['parity'], undefined],
      [[], undefined],
      [['parity', 'eval'], 'old-1[MODEL=org/a]'],
      [['eval'], 'old-1[MODEL=org/b]'],
    ],
  );
});

test.each([
  [{ record: library, servers: 'vllm*' }, /there is no server "vllm\*"/],
  [{ record: library }, /needs a model, and "bare" has none/],
  [{ record: { server: 'rows' } }, /bare shares its model and variables with no server/],
])('parity %j is a mistake', async (parity, message) => {
  const servers = { rows, bare: { command: rows.command } };
  await expect(checksOf({ servers, parity })).rejects.toThrow(message);
});

/** Gives what a library would record of the simulator's model with these weights. */
function recordingOf(weights: number): string {
  const input_ids = [1, 2, 3];
  const continuation = new Continuation(weights, input_ids);
  const steps = [1, 2, 3].map(() => ({ top: continuation.rank(5), ...continuation.take(0) }));
  const text = steps.map((step) => step.text).join('');
  const prompts = [{ prompt: 'Hello', input_ids, text, steps }];
  return JSON.stringify({ versions: { transformers: `5.${weights}` }, prompts });
}

test("each job records only its model's reference, and the merge keeps references, logs and versions", async () => {
  const suite = project(
    {
      workloads: undefined,
      servers: {
        s: {
          command: 'echo "serving $MODEL"; exec tokendyno sim --port "$PORT" "$@"',
          // The second row serves the first one's weights.
          args: { model: '$MODEL', weights: 1, decode: '0ms' },
          version: 'echo "engine 1.$MODEL"',
          matrix: { MODEL: ['a', 'b'] },
        },
      },
      parity: { record: { ...library, python: './python', prompts: 'p.txt', 'max-tokens': 3 } },
    },
    {
      python: `#!/bin/sh\nmodel=$(grep -o '"model":"[ab]' "$3" | cut -c10)\necho $model >> recorded\ncp $model.json "$4"`,
      'p.txt': 'Hello\n',
      'a.json': recordingOf(1),
      'b.json': recordingOf(2),
    },
  );
  const ci = (...words: string[]) => runCommand(['ci', ...words], { cwd: suite.cwd });
  for (const { id, servers } of (await ci('matrix', 'suite.yaml', '--json')).json.matrix.include)
    await suite.run(['--server', servers, '--out', `jobs/${id}`]);
  expect(suite.read('recorded')).toBe('a\nb\n');
  // A later job that passes the same check must not hide the failure.
  suite.write('b.json', recordingOf(1));
  expect((await suite.run(['--server', 's[MODEL=b]', '--out', 'jobs/2'])).code).toBe(0);

  const { code, json } = await ci('merge', 'suite.yaml', '--from', 'jobs', '--json');
  expect(code).toBe(1);
  expect(json.checks).toMatchObject([
    { outcome: 'passed', reference: { model: 'a', versions: { transformers: '5.1' } } },
    { outcome: 'failed', reference: { model: 'b', versions: { transformers: '5.2' } } },
  ]);
  const textsIn = (folder: string): string[] =>
    readdirSync(join(suite.cwd, 'results', json.id, folder)).map((name) =>
      suite.read(`results/${json.id}/${folder}/${name}`),
    );
  const models = textsIn('references').map((text) => JSON.parse(text).provenance.model);
  expect(models.sort()).toEqual(['a', 'b', 'b']);
  expect(textsIn('logs').join('')).toMatch(/serving a.*serving b/s);

  const summary = suite.read(`results/${json.id}/summary.md`);
  expect(summary).toMatch(
    /a from transformers, transformers 5\.1.*MODEL=a.*b from transformers, transformers 5\.2.*MODEL=b/s,
  );
  for (const version of ['engine 1.a', 'engine 1.b']) expect(summary).toContain(version);
});
