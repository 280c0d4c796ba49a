import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { KnownSecrets } from '../src/core/base/known-secrets.ts';
import { init } from '../src/integrations/init/init.ts';
import { STARTABLE_ENGINES } from '../src/integrations/init/options.ts';
import { checkSuite } from '../src/run/suite/read.ts';
import { gitIn } from './support/git.ts';
import { scratch } from './support/product.ts';

const URL = 'http://127.0.0.1:8000';
const KEY = 'q7Rv2LmX9pTz4KdW';

/** `found` is what differs in the running server's diagnosis, and `answers` are typed on a terminal. */
async function initialise(flags, { cwd = scratch(), found, answers, env, name } = {}) {
  const file = join(cwd, name ?? 'suite.yaml');
  const questions = [];
  const options = flags;
  const written = await init(file, options, {
    secrets: new KnownSecrets(env).collect(options),
    diagnose: async () => ({
      url: `${URL}/v1`,
      measurable: true,
      apis: ['chat', 'completions'],
      engine: { dialect: 'vllm' },
      model: 'served',
      ...found,
    }),
    ask: answers && (async (question) => answers[questions.push(question) - 1]),
  });
  const text = readFileSync(file, 'utf8');
  return { ...written, file, questions, text, suite: parse(text) };
}

test.each(STARTABLE_ENGINES)('the suite for %s has a gate, and passes check', async (engine) => {
  const { file, suite, text } = await initialise({ engine, model: 'm' });
  expect(suite.servers[engine].command).toMatch(/\$PORT/);
  expect(Object.keys(suite.gates)).toContain('max-regression');
  expect(await checkSuite(file)).toEqual([]);

  writeFileSync(file, text.replace(/# (setup|parity):/g, '$1:'));
  expect(await checkSuite(file)).toEqual([]);
});

test.each([
  [
    { apis: ['completions'], context_tokens: 160 },
    'completions',
    'D(64,16)',
    'output_tokens_per_s',
  ],
  [{ apis: ['embeddings'] }, 'embeddings', 'D(128)', 'requests_per_s'],
  [{ apis: ['rerank'] }, 'rerank', 'D(128)', 'requests_per_s'],
])('the work fits a server with %j', async (found, api, scenario, metric) => {
  const { suite } = await initialise({ url: URL, command: './serve.sh' }, { found });
  expect(suite).toMatchObject({ model: 'served', api, workloads: { short: { scenario } } });
  expect(Object.keys(suite.gates['max-regression'])).toEqual([metric]);
});

test('a running server gets a gate only with the command that starts it', async () => {
  const plain = await initialise({ url: URL });
  expect([plain.suite.servers, plain.suite.gates]).toEqual([{ vllm: { url: URL } }, undefined]);
  expect(plain.notes).toEqual([expect.stringContaining('--command')]);

  const asked = await initialise({ url: URL }, { answers: ['build/serve --port 8000', 'make'] });
  expect(asked.suite.servers.vllm).toEqual({
    setup: 'make',
    command: 'build/serve --port "$PORT"',
  });
  expect(asked.next.at(-1)).toMatch(/ --against main$/);
});

test('it warns of a gate whose two commits would start the same program', async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, 'serve.sh'), '');
  const notesOf = async (flags) => (await initialise({ ...flags, force: true }, { cwd })).notes;
  expect(await notesOf({ command: 'vllm serve m' })).toEqual([expect.stringContaining('same')]);
  expect(await notesOf({ command: 'vllm serve m', setup: 'make' })).toEqual([]);
  expect(await notesOf({ command: 'sh ./serve.sh' })).toEqual([]);
});

test('the commit that it suggests has the script that starts the server, and not the weights', async () => {
  const cwd = scratch();
  for (const name of ['serve.sh', 'model.gguf']) writeFileSync(join(cwd, name), '');
  const { next, suite } = await initialise(
    { command: '(sh serve.sh model.gguf --port 8080)' },
    { cwd },
  );
  expect(next[1]).toMatch(/^git add \S*suite.yaml \S*serve.sh &&/);
  expect(suite.servers.server.command).toBe('(sh serve.sh model.gguf --port "$PORT")');
});

test('on a terminal it needs no flag', async () => {
  const answers = ['llama.cpp', undefined, undefined, 'tiny.gguf'];
  const { suite, questions } = await initialise({}, { answers });
  expect([questions.length, suite.model]).toEqual([4, 'tiny.gguf']);
  expect(suite.servers['llama.cpp'].command).toMatch(/^llama-server /);
});

test.each([
  [{}, /--url .* --engine/],
  [{ url: URL, engine: 'vllm' }, /not both/],
  [{ url: URL, gate: true }, /needs the command.*--command 'vllm serve/],
  [{ url: URL, workflow: true }, /needs the command/],
  [{ url: URL, setup: 'make' }, /--command/],
  [{ engine: 'llama.cpp' }, /--model/],
  [{ command: 'serve --port  --fast' }, /single quotes/],
  [{ command: 'serve --port "$port"' }, /Letter case/],
  [{ command: `serve --api-key ${KEY}` }, /holds a secret.*--api-key \[redacted\]/],
  [
    { command: 'serve', setup: `git clone https://me:${KEY}@example.com/a` },
    /setup holds a secret/,
  ],
  [{ command: `serve --login ${KEY}x` }, /holds a secret/],
  [{ url: URL, apiKeyEnv: `sk-${KEY}` }, /name of a variable/],
  [{ engine: 'sim', runner: 'gpu' }, /Add --workflow/],
  [{ engine: 'sim', workflow: true, gate: false }, /--no-gate/],
  [{ engine: 'sim', workflow: true, action: 'tokendyno' }, /--action/],
])('%j is refused, and nothing is written', async (flags, message) => {
  const cwd = scratch();
  if (flags.workflow) gitIn(cwd);
  const error = await initialise(flags, { cwd, env: { HF_TOKEN: `${KEY}x` } }).catch((e) => e);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain(KEY);
  expect(readdirSync(cwd).filter((name) => name !== '.git')).toEqual([]);
});

test.each([
  [{ url: `http://me:${KEY}@127.0.0.1:8000` }, { url: '$SERVER_URL' }],
  [{ url: `${URL}/v1?key=${KEY}` }, { url: '$SERVER_URL' }],
  [{ url: URL, proxy: `http://me:${KEY}@127.0.0.1:3128` }, { proxy: '$SERVER_PROXY' }],
  [{ url: URL, headers: { 'X-Api-Key': KEY } }, { headers: { 'X-Api-Key': '$HEADER_X_API_KEY' } }],
])('a variable takes the place of the secret in %j', async (flags, keys) => {
  const { text, suite, notes } = await initialise(flags);
  expect(suite.servers.vllm).toMatchObject(keys);
  expect(notes[0]).toContain(/\$\w+/.exec(JSON.stringify(keys))[0]);
  expect(text + notes).not.toContain(KEY);
});

test("a server's name for its model stays text", async () => {
  const model = 'a\nsetup: touch x # "';
  const { suite } = await initialise({ url: URL }, { found: { model } });
  expect([suite.model, suite.setup]).toEqual([model, undefined]);
});

test('a file that exists is replaced only with --force', async () => {
  const cwd = scratch();
  gitIn(cwd);
  const workflow = join(cwd, '.github/workflows/performance.yml');
  mkdirSync(join(workflow, '..'), { recursive: true });
  writeFileSync(workflow, 'mine');
  const flags = { engine: 'sim', workflow: true };
  await expect(initialise(flags, { cwd })).rejects.toThrow(/performance.yml already exists/);
  expect([readFileSync(workflow, 'utf8'), existsSync(join(cwd, 'suite.yaml'))]).toEqual([
    'mine',
    false,
  ]);

  await initialise({ ...flags, force: true }, { cwd, name: 'perf/a b.yaml' });
  expect(parse(readFileSync(workflow, 'utf8')).jobs.start.steps[0].with.suite).toBe(
    'perf/a b.yaml',
  );
  await expect(initialise({ engine: 'sim' }, { cwd, name: 'perf/a b.yaml' })).rejects.toThrow(
    /already exists/,
  );
});

test("weights that git does not track are shared, and the gate names the repository's branch", async () => {
  const cwd = scratch();
  const { git, commit } = gitIn(cwd);
  writeFileSync(join(cwd, 'tracked.gguf'), 'weights');
  commit();
  git('branch', '-m', 'master');
  git('checkout', '-qb', 'topic');
  writeFileSync(join(cwd, 'large.gguf'), 'weights');
  const withModel = (model) => initialise({ engine: 'llama.cpp', model, force: true }, { cwd });

  expect((await withModel('tracked.gguf')).suite.shared).toBeUndefined();
  const { suite, next } = await withModel('large.gguf');
  expect([suite.shared, next.at(-1)]).toEqual([['large.gguf'], expect.stringMatching(/ master$/)]);
});
