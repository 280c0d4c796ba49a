/** Finds the launch code that the keys of a master config share. Its paths start at the folder that holds `runners/`. */

import { realpathSync } from 'node:fs';
import { dirname, join, normalize, relative } from 'node:path';
import picomatch from 'picomatch';
import { MistakesError } from '../../core/base/mistakes.ts';
import { OUTPUT } from '../../core/options/running.ts';
import type { SharedCode } from '../../core/schema/provenance.ts';
import { abridged, type FileChange, type Reason } from '../../core/schema/reasons.ts';
import { Changelog } from '../../run/changelog/changelog.ts';
import { unnamedIn } from '../../run/changelog/shared-code.ts';
import { TrackedFiles } from '../../run/select/tracked-files.ts';
import { readMaster, usesSharedCode } from './config.ts';
import { selectsWorkBeside } from './entry-work.ts';
import { launcherOf, rootOf, runnersBeside } from './jobs.ts';

/** These files launch nothing. */
const UNUSED = [
  ...['.*/**', '**/.git*', '**/LICENSE*', '{docs,experimental}/**'],
  ...['**/{test,tests,*_tests,deprecated}/**', '**/test_*.py'],
];
/** These files are in the fingerprints of the keys that use them, as `scriptsOf` finds them. */
const OF_CERTAIN_KEYS = [
  'benchmarks/{single,multi}_node/{,fixed_seq_len/,agentic/}*_*{fp,bf,int}[0-9]*_*.sh',
  'benchmarks/**/*recipes/**/*.{yaml,yml}',
  'benchmarks/multi_node/amd_utils/**',
  'benchmarks/benchmark_lib.sh',
  'utils/bench_serving/*.py',
];
const DEFAULT_STORES = [String(OUTPUT.out.default)];

function matcherOf(patterns: string[]): (path: string) => boolean {
  const plain = patterns.map((pattern) => normalize(pattern).replace(/\/$/, ''));
  const globs = plain.flatMap((pattern) => (pattern === '.' ? '**' : [pattern, `${pattern}/**`]));
  const isMatch = picomatch(globs, { dot: true });
  return (path) => isMatch(path);
}

interface Scope {
  tracked: TrackedFiles;
  /** Turns a path from the checkout's root into one from the folder that holds `runners/`. */
  nameOf: (path: string) => string;
  isShared: (name: string) => boolean;
  watch?: string[];
}

async function scopeOf(file: string, stores: string[]): Promise<Scope | undefined> {
  const tracked = await TrackedFiles.around(file, stores);
  if (!tracked) return undefined;
  const root = realpathSync(rootOf(file));
  const nameOf = (path: string): string => relative(root, join(tracked.root, path));
  const { watch, configs } = readMaster(file);
  if (watch) return { tracked, nameOf, watch, isShared: matcherOf(watch) };

  const runners = [
    ...Object.values(runnersBeside(file).labels).flat(),
    ...[...configs.values()].map(({ runner }) => runner.replace(/^cluster:/, '')),
  ];
  const launchers = new Set(runners.map(launcherOf));
  const folder = relative(root, realpathSync(dirname(file)));
  const isLeftOut = picomatch([...UNUSED, ...OF_CERTAIN_KEYS], { dot: true });
  const isConfig = (name: string): boolean => dirname(name) === folder && /\.ya?ml$/.test(name);
  const isShared = (name: string): boolean =>
    !name.startsWith('../') && !isLeftOut(name) && !isConfig(name) && !launchers.has(name);
  return { tracked, nameOf, isShared };
}

async function hashesIn(
  { tracked, nameOf, isShared, watch = [] }: Scope,
  file: string,
): Promise<SharedCode> {
  const files = [...(await tracked.ids())]
    .map(([path, id]) => [nameOf(path), id.slice(0, 16)] as const)
    .filter(([name]) => isShared(name));
  const names = files.map(([name]) => name);
  const idle = watch.find((pattern) => !names.some(matcherOf([pattern])));
  if (idle) {
    const message = `watch: "${idle}" matches no file that git tracks. Its path starts at ${rootOf(file)}.`;
    throw new MistakesError([{ file, message }]);
  }
  return { files: Object.fromEntries(files) };
}

export function keysWithSharedCode(file: string): string[] {
  const master = readMaster(file);
  return [...master.configs].flatMap(([key, config]) =>
    usesSharedCode(master, config) ? key : [],
  );
}

/** Resolves to nothing outside a checkout. */
export async function hashSharedCode(
  file: string,
  stores = DEFAULT_STORES,
): Promise<SharedCode | undefined> {
  const scope = await scopeOf(file, stores);
  return scope && hashesIn(scope, file);
}

export async function changedSharedCode(
  file: string,
  ref: string,
  stores = DEFAULT_STORES,
): Promise<FileChange[]> {
  const scope = await scopeOf(file, stores);
  if (!scope) return [];
  if (scope.watch) await hashesIn(scope, file);
  const changes = await scope.tracked.changesSince(ref);
  // A launcher leaves together with its runner, so nothing shows any more that it was one.
  const isRetired = ({ name, status }: FileChange): boolean =>
    status === 'removed' && /^runners\/launch_[^/]*\.sh$/.test(name);
  return changes
    .map((change) => ({ ...change, name: scope.nameOf(change.name) }))
    .filter((change) => scope.isShared(change.name) && !isRetired(change));
}

/** Gives a reason for each changed file of shared code that no new entry covers. Those affect every key. */
export async function sharedCodeSince(
  file: string,
  ref: string,
  stores = DEFAULT_STORES,
): Promise<Reason[]> {
  const entries = await (await Changelog.of(file)).sinceRef(ref);
  return abridged(
    unnamedIn(entries.filter(selectsWorkBeside(file)), await changedSharedCode(file, ref, stores)),
  );
}
