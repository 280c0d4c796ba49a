/** Bundles the package into `dist/`. Node would take longer to load its modules one by one than to start a load. */

import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, build, type Metafile, type Plugin } from 'esbuild';

/**
 * A run needs these libraries before its first request, so they are bundled. All others are loaded from
 * `node_modules` when they are needed. Both kinds are declared as dependencies, so that audits see them.
 */
const BUNDLED = [
  '@stdlib/stats-base-dists-t-cdf',
  '@stdlib/stats-base-dists-t-quantile',
  'commander',
  'es-toolkit',
  'eventsource-parser',
  'fastest-levenshtein',
  'picomatch',
  'pure-rand',
  'strip-ansi',
  'tinyglobby',
  'yaml',
  'zod',
];

const ENTRIES = [
  'index',
  'cli/main',
  'measure/load/worker',
  'measure/transport/kernel/watcher-main',
  'measure/server/cleanup-main',
];

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const SHARED = {
  bundle: true,
  metafile: true,
  logLevel: 'warning',
  legalComments: 'none',
} as const;

/** A plain external would become an import at the top of the bundle, and load before anything else. */
const requireOnDemand: Plugin = {
  name: 'require-on-demand',
  setup({ onResolve, onLoad }) {
    const unbundled = Object.keys(dependencies).filter((name) => !BUNDLED.includes(name));
    onResolve(
      { filter: new RegExp(`^(${unbundled.join('|')})(/|$)`) },
      ({ path, namespace, kind }) =>
        namespace === 'on-demand' || kind === 'dynamic-import'
          ? { path, external: true }
          : { path, namespace: 'on-demand' },
    );
    onLoad({ filter: /./, namespace: 'on-demand' }, ({ path }) => ({
      contents: `const all = require('${path}'); module.exports = all.default === all ? all : Object.assign(all.default ?? {}, all);`,
    }));
  },
};

/** Each entry is one file. Its modules are still evaluated only when they are imported. */
const FOR_NODE: BuildOptions = {
  outdir: 'dist',
  outbase: 'src',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  plugins: [requireOnDemand],
  // Names stay as they are, for stack traces.
  minifySyntax: true,
  minifyWhitespace: true,
  // Some of the libraries are still CommonJS.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
};

/** The licence notices of the libraries that went into these bundles. Equal notices are given once. */
function noticesOf(metafiles: Metafile[]): string {
  const folders = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.keys(inputs).filter((path) => inputs[path]?.bytesInOutput))
    .flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const namesByNotice = new Map<string, string[]>();
  for (const folder of new Set(folders)) {
    const { name, version, license } = JSON.parse(
      readFileSync(join(folder, 'package.json'), 'utf8'),
    );
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const notice = [license, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
      '\n\n',
    );
    namesByNotice.set(notice, [...(namesByNotice.get(notice) ?? []), `${name} ${version}`]);
  }
  return [...namesByNotice]
    .map(([notice, names]) => `${names.join('\n')}\n\n${notice}`)
    .join(`\n${'='.repeat(80)}\n\n`);
}

rmSync('dist', { recursive: true, force: true });
const [web, node] = await Promise.all([
  build({
    ...SHARED,
    entryPoints: ['web/app.tsx', 'web/style.css'],
    outdir: 'dist/web',
    minify: true,
    // The statistics library tries `eval` to detect generators, which the pages' policy forbids and Firefox reports.
    define: { eval: 'undefined' },
  }),
  build({ ...FOR_NODE, ...SHARED, entryPoints: ENTRIES.map((name) => `src/${name}.ts`) }),
]);
writeFileSync('dist/web/licenses.txt', noticesOf([web.metafile]));
writeFileSync('dist/third-party-licenses.txt', noticesOf([web.metafile, node.metafile]));
