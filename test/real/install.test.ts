/** The package as a user gets it, far from this checkout. */

import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gitIn } from '../support/git.ts';
import { ROOT, scratch } from '../support/product.ts';
import { BEST_CLOCK } from '../support/readers.ts';

const EXAMPLE = join(ROOT, 'examples/llama-cpp/.cache');

function runIn(cwd, program, ...args) {
  // Without npm's own variables, which point at this checkout.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local)/.test(name),
    ),
  );
  env.PATH = env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':');
  return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}

const SOURCES = {
  'npm pack'() {
    const folder = scratch();
    runIn(ROOT, 'npm', 'pack', '--ignore-scripts', '--pack-destination', folder);
    return join(folder, readdirSync(folder)[0]);
  },
  'a git URL'() {
    const folder = scratch();
    const names = runIn(ROOT, 'git', 'ls-files', '-co', '--exclude-standard').trim().split('\n');
    for (const name of names.filter((one) => existsSync(join(ROOT, one))))
      cpSync(join(ROOT, name), join(folder, name));
    gitIn(folder).commit();
    return `git+file://${folder}`;
  },
};

/** The optional package may be left out, or have no binary for the system. Each install ends with one of these. */
const MISSING = { 'npm pack': 'koffi', 'a git URL': '@koromix' };

test.each(Object.keys(SOURCES))(
  'installed from %s, it does its job',
  async (source) => {
    const cwd = scratch();
    writeFileSync(join(cwd, 'package.json'), '{"type": "module"}');
    runIn(cwd, 'npm', 'install', '--no-audit', SOURCES[source]());
    const tokendyno = (...args) =>
      JSON.parse(runIn(cwd, 'node_modules/.bin/tokendyno', ...args, '--json'));

    const modules = join(cwd, 'node_modules');
    const bytes = readdirSync(modules, { recursive: true }).reduce(
      (sum, name) => sum + statSync(join(modules, name)).size,
      0,
    );
    const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    const isInstalled = (name) => existsSync(join(modules, name));
    expect(Object.keys(dependencies).filter((name) => !isInstalled(name))).toEqual([]);
    expect(['esbuild', 'vitest', 'preact'].filter(isInstalled)).toEqual([]);
    expect(bytes).toBeLessThan(60e6);
    // Koffi would compile into its own folder if its prebuilt binary did not load.
    const koffiFiles = readdirSync(join(modules, 'koffi'), { recursive: true });
    expect(koffiFiles.filter((name) => /\.(node|o)$|^build/.test(name))).toEqual([]);

    tokendyno('init', '--engine', 'sim', '--no-gate');
    const short = '--set threads=2 --set load.duration=null --set load.requests=16'.split(' ');
    const run = tokendyno('run', 'suite.yaml', ...short);
    const outline = ({ requests, trials }) => [requests.ok, trials[0].threads, trials[0].clock];
    expect(run.cells.map(outline)).toEqual([1, 2, 2].map((threads) => [16, threads, BEST_CLOCK]));
    expect(readFileSync(join(cwd, 'results', run.id, 'report.html'), 'utf8')).toContain(
      readFileSync(join(ROOT, 'dist/web/style.css'), 'utf8'),
    );

    writeFileSync(join(cwd, 'prompts.txt'), 'One, two, three,\n');
    const flags = `--library transformers --python ${EXAMPLE}/env/bin/python --model ${EXAMPLE}/HuggingFaceTB/SmolLM2-135M-Instruct/hub`;
    expect(
      tokendyno(
        'parity',
        'record',
        ...flags.split(' '),
        '--prompts',
        'prompts.txt',
        '--max-tokens',
        '2',
        '--reference',
        'r.json',
      ).tokens,
    ).toBe(2);

    writeFileSync(
      join(cwd, 'use.ts'),
      `import { bench, plan } from 'tokendyno';
    console.log((await plan('suite.yaml')).cells.length);
    // @ts-expect-error
    export const wrong = () => bench({ api: 'telnet' });`,
    );
    const typeRoots = join(ROOT, 'node_modules/@types');
    runIn(
      cwd,
      join(ROOT, 'node_modules/.bin/tsc'),
      ...`--strict --module nodenext --types node --typeRoots ${typeRoots} use.ts`.split(' '),
    );
    expect(runIn(cwd, process.execPath, 'use.js')).toBe('3\n');

    rmSync(join(modules, MISSING[source]), { recursive: true });
    const without = tokendyno('run', 'suite.yaml', ...short, '--where', 'concurrency=16');
    expect(without.cells.map(outline)).toEqual([[16, 2, 'process']]);
  },
  400_000,
);
