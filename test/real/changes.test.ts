import { cpSync, existsSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { plan } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { project } from '../support/suites.ts';

const SUITE = `model: org/model
servers:
  a:
    command: ./serve.sh --port "$PORT" --max-num-seqs 64
    args: { kv-cache-dtype: auto, api-key: one }
    env: { BACKEND: flash }
    watch: [serve.sh]
  b:
    command: other --port "$PORT"
    watch: []
workloads:
  chat: { scenario: "D(100,10)" }
load: { concurrency: [1, 4] }
`;

const LINK = 'https://github.com/org/repo/pull';
const entry = (key, link, said = 'Something') =>
  `- config-keys:\n    - ${key}\n  description:\n    - ${said}\n  pr-link: ${link}\n`;
const LOG = entry('b', `${LINK}/1`);

function repository() {
  const made = project(SUITE, { 'serve.sh': 'one\n', 'perf-changelog.yaml': LOG });
  const { git, commit } = gitIn(made.cwd);
  commit();
  return {
    ...made,
    git,
    commit,
    async changed() {
      const { cells } = await plan(made.file, { changedSince: 'HEAD' });
      return cells.map(({ server, load, why }) => [server, load.concurrency, ...why]);
    },
    check: (...flags) => made.ask('check', ['--changed-since', 'HEAD', ...flags]),
  };
}

test('editing a watched script selects its cells and demands an entry', async () => {
  const { write, changed, check, git } = repository();
  write('serve.sh', 'two\n');

  expect(await changed()).toEqual([
    ['a', 1, 'serve.sh: edited'],
    ['a', 4, 'serve.sh: edited'],
  ]);
  expect(git('status', '--short')).toBe('M serve.sh');
  const { code, stderr } = await check();
  expect([code, stderr]).toEqual([2, expect.stringMatching(/a has changed.*no new entry/)]);

  write('perf-changelog.yaml', `${LOG}\n${entry('a', 'XXX', 'Edit serve.sh')}`);
  expect((await check()).json).toEqual({ passed: true, mistakes: [], warnings: [] });
});

test('a repository without a changelog is not asked for an entry', async () => {
  const { cwd, write, commit, check } = repository();
  rmSync(join(cwd, 'perf-changelog.yaml'));
  commit();
  write('serve.sh', 'two\n');
  expect(await check()).toMatchObject({ code: 0, json: { passed: true } });
});

test('three changed settings are all drafted, and one that an entry omits is warned of', async () => {
  const { rewrite, write, read, ask, check } = repository();
  rewrite(SUITE.replace('auto', 'fp8').replace('64', '256').replace('flash', 'triton'));

  await ask('changelog', ['--changed-since', 'HEAD', '--write']);
  const [, drafted] = parse(read('perf-changelog.yaml'));
  expect({ ...drafted, description: drafted.description.sort() }).toEqual({
    'config-keys': ['a'],
    description: [
      'BACKEND: flash → triton',
      'kv-cache-dtype: auto → fp8',
      'max-num-seqs: 64 → 256',
    ],
    'pr-link': 'XXX',
  });
  expect((await check()).json).toEqual({ passed: true, mistakes: [], warnings: [] });

  write('perf-changelog.yaml', `${LOG}\n${entry('"*"', 'XXX', 'New backend and KV cache dtype')}`);
  expect((await check()).json).toMatchObject({
    passed: true,
    warnings: [{ line: 7, message: expect.stringContaining('max-num-seqs: 64 → 256') }],
  });
});

test('adding a concurrency selects only that point', async () => {
  const { rewrite, changed } = repository();
  rewrite(SUITE.replace('[1, 4]', '[1, 2, 4]'));
  expect(await changed()).toEqual([
    ['a', 2, 'new'],
    ['b', 2, 'new'],
  ]);
});

test('a gated cell brings its baseline along, which needs no entry', async () => {
  const { rewrite, write, commit, changed, check } = repository();
  rewrite(`${SUITE}baseline: b\ngates: { max-regression: { output_tokens_per_s: 5% } }\n`);
  commit();
  write('serve.sh', 'two\n');
  expect((await changed()).slice(2)).toEqual(
    [1, 4].map((users) => ['b', users, 'gated with a changed cell']),
  );
  expect((await check()).json.mistakes).toHaveLength(1);
});

test.each(['gates: { max: { tpot_ms.p50: 1ms } }', 'slo: { tpot: 1ms }'])(
  'adding %s selects every cell, and needs no entry',
  async (line) => {
    const { rewrite, changed, check } = repository();
    rewrite(`${SUITE}${line}\n`);
    expect(await changed()).toHaveLength(4);
    expect((await check()).code).toBe(0);
  },
);

test('the order of keys, comments, secrets and the location select nothing', async () => {
  const { rewrite, changed, cwd, file } = repository();
  const reversed = (data) =>
    data?.constructor === Object
      ? Object.fromEntries(
          Object.entries(data)
            .reverse()
            .map(([key, value]) => [key, reversed(value)]),
        )
      : data;
  rewrite(`# A comment\n${JSON.stringify(reversed(parse(SUITE.replace('one', 'two'))))}`);
  expect(await changed()).toEqual([]);

  const elsewhere = scratch();
  cpSync(cwd, elsewhere, { recursive: true });
  expect((await plan(join(elsewhere, 'suite.yaml'))).cells).toEqual((await plan(file)).cells);
});

test('an edit is seen behind a link, and in a submodule', async () => {
  const { cwd, write, rewrite, git, commit, changed } = repository();
  write('scripts/v1.sh', 'one');
  symlinkSync('scripts/v1.sh', join(cwd, 'current.sh'));
  write('engine/kernel.c', 'one');
  const engine = gitIn(join(cwd, 'engine'));
  engine.commit();
  git('config', 'advice.addEmbeddedRepo', 'false');
  rewrite(SUITE.replace('[serve.sh]', '[current.sh, engine]').replace('[1, 4]', '1'));
  commit();
  expect(await changed()).toEqual([]);

  write('scripts/v1.sh', 'two');
  write('engine/kernel.c', 'two');
  engine.commit();
  expect(await changed()).toEqual([['a', 1, 'current.sh: edited', 'engine/kernel.c: edited']]);
});

test('a setting whose name only looks secret counts', async () => {
  const { rewrite, commit, changed } = repository();
  const using = (value) => SUITE.replace('BACKEND: flash', `USE_PER_TOKEN: "${value}"`);
  rewrite(using(0));
  commit();
  rewrite(using(1));
  expect((await changed())[0]).toEqual(['a', 1, 'USE_PER_TOKEN: 0 → 1']);
});

test('main... leaves out what main has done since', async () => {
  const { git, rewrite, commit, file } = repository();
  git('branch', 'topic');
  rewrite(SUITE.replace('auto', 'fp8'));
  commit();
  git('checkout', '-q', 'topic');
  const count = async (changedSince) => (await plan(file, { changedSince })).cells.length;
  expect([await count('main'), await count('main...')]).toEqual([2, 0]);
});

test('a run of no change starts nothing, and an unknown commit is refused', async () => {
  const { run } = repository();
  expect(await run(['--changed-since', 'HEAD'])).toMatchObject({ code: 0, json: { cells: [] } });
  expect(await run(['--changed-since', 'nowhere'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no commit "nowhere"'),
  });
});

test('a suite that is new is selected whole, and its removed script stays removed', async () => {
  const { cwd, write, commit, changed } = repository();
  rmSync(join(cwd, 'suite.yaml'));
  commit();
  write('suite.yaml', SUITE.replace('serve.sh]', 'suite.yaml]'));
  rmSync(join(cwd, 'serve.sh'));
  expect((await changed()).map((cell) => cell.at(-1))).toEqual(Array(4).fill('new'));
  expect(existsSync(join(cwd, 'serve.sh'))).toBe(false);
});

async function checkLog(text, ...flags) {
  const { cwd, read } = project(SUITE, {
    'serve.sh': '',
    'base.yaml': LOG,
    'perf-changelog.yaml': text,
  });
  const args = ['check', 'suite.yaml', 'perf-changelog.yaml', '--base', 'base.yaml', '--json'];
  const { json } = await runCommand([...args, ...flags], { cwd, env: { GITHUB_REPOSITORY: '' } });
  const said = json.mistakes.map(({ line, message }) => `${line}: ${message}`);
  return { said, text: read('perf-changelog.yaml') };
}

const NEW = entry('a', 'XXX');

test.each([
  ['an edited entry', `${LOG.replace('Something', 'Else')}\n${NEW}`, [], /^4: .*only grows/],
  ['no empty line', LOG + NEW, [], /^5: .*one empty line/],
  ['two empty lines', `${LOG}\n\n${NEW}`, [], /^7: .*one empty line/],
  ['no final newline', `${LOG}\n${NEW.trim()}`, [], /^11: .*one newline/],
  ['an unknown key', `${LOG}\n${entry('c*', 'XXX')}`, [], /^7: "c\*" matches no/],
  ['an unknown field', `${LOG}\n${NEW}  eval-only: true\n`, [], /^12: .*evals-only/],
  ['a link to another change', `${LOG}\n${entry('a', `${LINK}/3`)}`, ['--pr', 2], /^11: .*is 2/],
  ['a merged placeholder', `${LOG}\n${NEW}`, ['--merged'], /^11: .*placeholder/],
])('a changelog with %s is refused with its line', async (_, text, flags, message) => {
  expect((await checkLog(text, ...flags)).said).toEqual([expect.stringMatching(message)]);
});

test('an old link may be mended', async () => {
  expect((await checkLog(entry('b', `${LINK}/9`))).said).toEqual([]);
});

test.each([
  ['spaces and carriage returns', `${LOG}  \n${NEW}\n\n`.replaceAll('\n', '\r\n')],
  ['a merge conflict', `<<<<<<< HEAD\n${NEW}=======\n${LOG}>>>>>>> main\n`],
  ['an entry in the wrong place', `${NEW}\n${LOG}`],
])('--fix mends %s, and fills in the link', async (_, text) => {
  expect(await checkLog(text, '--fix', '--pr', 2)).toEqual({
    said: [],
    text: `${LOG}\n${entry('a', `${LINK}/2`)}`,
  });
});

test('--fix keeps a new entry that says what an old one does', async () => {
  const text = `${LOG}\n${entry('b', 'XXX')}\n${NEW}`;
  expect(await checkLog(text, '--fix')).toEqual({ said: [], text });
});

test('--fix does not throw away an edit', async () => {
  const text = `${LOG.replace('Something', 'Else')}\n${NEW}`;
  expect(await checkLog(text, '--fix')).toEqual({ said: [expect.stringMatching(/edited/)], text });
});
