/** Runs the commands that the manual shows, a page at a time, in a project that has the files that they name. */

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { gitIn } from '../support/git.ts';
import { batchReply, batchRequest } from '../support/logs.ts';
import { ROOT, scratch, startSim, tokendyno } from '../support/product.ts';
import { vllmFile } from '../support/results.ts';
import { fake, project } from '../support/suites.ts';
import { startSlurm } from './slurm.ts';

const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');
const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(
    ([, block]) => block,
  );
const commandsOf = (page) =>
  blocksOf(page, 'sh')
    .flatMap((block) => block.match(/^tokendyno [^#\n]*/gm) ?? [])
    .map((line) => line.trim());

/** These need InferenceX's checkout and its GPUs. */
const NOT_RUN = /configs\//;
const SERVES = /^tokendyno (sim|dashboard$)/;
/** Flags that make a long command short. */
const SHORTER = [
  [/--search/, '--scenario "D(20,8)" --requests 20'],
  [/--concurrency/, '--requests 16'],
  [/run suite.yaml( --against main...)?$/, '--set load.requests=32'],
  [/--library/, '--max-tokens 1'],
  [/--tool-calls/, '--reply-tokens 8'],
  [/^tokendyno init/, 'first.yaml --force'],
  [SERVES, '--port 0'],
];

let slurm = {};
beforeAll(async () => {
  slurm = await startSlurm();
});
afterEach(() => slurm.clear());
afterAll(() => slurm.stop?.());

async function prepare(page) {
  const row = (minutes) =>
    JSON.stringify({
      timestamp: 60_000 * minutes,
      input_length: 20,
      output_length: 4,
      hash_ids: [1],
    });
  const made = project(
    page === 'README.md'
      ? blocksOf(page, 'yaml')[0]
      : { servers: { direct: fake(), routed: fake() } },
    { '.gitignore': 'results\nevents.jsonl', 'mooncake.jsonl': [0, 10, 10.01].map(row).join('\n') },
  );
  const { cwd } = made;
  made.write('batch.jsonl', JSON.stringify(batchRequest('a')));
  made.write('batch-output.jsonl', JSON.stringify(batchReply('a', 6)));
  made.write(
    'log.jsonl',
    JSON.stringify({ call: batchRequest('a').body, stats: { generated: 6 } }),
  );
  mkdirSync(join(cwd, 'old-results'));
  vllmFile(join(cwd, 'old-results'), 100);
  for (const name of ['old-1', 'old-2', 'new-1', 'new-2'])
    renameSync(vllmFile(cwd, 100 + name.charCodeAt(4) / 100), join(cwd, `${name}.json`));

  const { git, commit } = gitIn(cwd);
  commit();
  if (page === 'docs/ci.md') {
    git('checkout', '-qb', 'change');
    made.rewrite({ servers: { direct: fake(), routed: fake({ TOKEN_MS: 1 }) } });
  }
  // One is the baseline of its commit, and the other the candidate.
  for (const _ of textOf(page).includes('results/RUN') ? [1, 2] : []) await made.run();
  return made;
}

/** A repository in which main is slower than the tag v1.4, and the branch slower than main. */
function prepareBisect() {
  const made = project({}, { '.gitignore': 'results' });
  const { git, commit } = gitIn(made.cwd);
  const commitWith = (prefill) => {
    made.rewrite({
      servers: { sim: { command: `tokendyno sim --port "$PORT" --prefill ${prefill}` } },
      gates: { 'max-regression': { 'ttft_ms.p50': '10%' } },
    });
    commit();
  };
  commitWith('1ms');
  git('tag', 'v1.4');
  commitWith('3ms');
  git('checkout', '-qb', 'change');
  commitWith('9ms');
  return made.cwd;
}

/** The tutorial starts from an empty folder and ends in a failed gate, so init.test.ts plays it. */
const RUN_HERE = PAGES.filter((page) => page !== 'docs/tutorial.md' && commandsOf(page).length > 0);

test.each(RUN_HERE)(
  'the commands of %s run',
  async (page) => {
    const { cwd, runIds } = await prepare(page);
    const url = await startSim('--decode', '1ms', '--max-batch', 2, '--decode-per-request', '0ms');
    const bins = ['bin', 'examples/llama-cpp/.cache/env/bin'].map((name) => join(ROOT, name));
    const env = { ...process.env, ...slurm.env, PATH: [...bins, process.env.PATH].join(':') };
    // The manual clears the build cache, which must not be the user's own.
    env.TOKENDYNO_BUILDS = scratch();

    // A bisection takes minutes, so the one that the README repeats runs only with its own page.
    const repeated = page === 'README.md' ? commandsOf('docs/bisect.md') : [];
    const own = commandsOf(page).filter((line) => !NOT_RUN.test(line) && !repeated.includes(line));
    for (const shown of own) {
      const command = [
        shown,
        ...SHORTER.flatMap(([pattern, flags]) => (pattern.test(shown) ? flags : [])),
      ]
        .join(' ')
        .replace(/http:\/\/127\.0\.0\.1:800\d/, url)
        .replace(/RUN/, () => runIds().at(-1))
        // The simulator is not that model, so its reference must not replace the one that is checked.
        .replace(/(--library.*)reference\.json/, '$1native.json');
      const folder = shown.includes(' bisect ') ? prepareBisect() : cwd;
      const child = spawn('sh', ['-c', `exec ${command}`], { cwd: folder, env });
      onTestFinished(() => child.kill());
      let said = '';
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (data) => {
          said += data;
        });
      if (SERVES.test(shown)) {
        await expect.poll(() => said, { timeout: 20_000 }).toContain('http://127.0.0.1:');
        child.kill();
      }
      expect((await once(child, 'close'))[0], `${command}\n${said}`).toBe(0);
    }
  },
  300_000,
);

test.each([
  [0, /^[\d.]+\ninconclusive\n$/],
  [1, /^1 \w+\n4 \w+\n$/],
])("the library's example %i runs", async (index, output) => {
  const url = await startSim('--decode', '1ms');
  const { cwd } = project('', {
    'example.mjs': blocksOf('docs/library.md', 'js')[index].replace('http://127.0.0.1:8000', url),
  });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/tokendyno'));
  const { stdout } = await promisify(execFile)(process.execPath, ['example.mjs'], { cwd });
  expect(stdout).toMatch(output);
});

test.each(
  PAGES.flatMap((page) => blocksOf(page, 'yaml').map((suite, at) => [page, at + 1, suite])),
)('%s: suite %i passes check', async (_page, _at, suite) => {
  const { cwd } = project(suite, { 'golden.yaml': 'm:\n  thinking_on: { 3: 2.5 }' });
  expect(await tokendyno(['check', 'suite.yaml'], { cwd })).toMatchObject({ code: 0, stderr: '' });
});

test('every link between pages leads to a file and a heading', () => {
  const anchorsOf = (page) =>
    textOf(page)
      .match(/(?<=^#+ ).*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const broken = PAGES.flatMap((page) =>
    [...textOf(page).matchAll(/\]\(([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page} ${link}`),
  );
  expect(broken).toEqual([]);
});
