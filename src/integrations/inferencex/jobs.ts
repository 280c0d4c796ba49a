/** Turns each entry of a master config into a job for a site's launcher script. */

import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { sumBy } from 'es-toolkit';
import { MistakesError } from '../../core/base/mistakes.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { CellIdentity, Labels } from '../../core/schema/run.ts';
import type { LauncherScript } from '../../core/schema/run-plan.ts';
import { type Watcher, watchFolder } from '../../run/suite/watch.ts';
import {
  type Config,
  type Runners,
  readMaster,
  readRunners,
  usesSharedCode,
  type Worker,
} from './config.ts';
import { withoutEval } from './evals.ts';
import {
  concsOf,
  describeWorker,
  type Entry,
  expandConfig,
  isMultinode,
  replicaGpus,
  sequenceOf,
} from './expand.ts';
import { LAUNCH_MODULE } from './layout.ts';
import { recipeOf } from './newer.ts';
import { type NodeCounter, nodeCounter } from './nodes.ts';

export interface Job {
  key: string;
  entry: Entry;
  script: LauncherScript;
  countNodes: NodeCounter;
  labels: Labels;
  /** What its cells' fingerprints cover, besides their concurrency. */
  recipe: { watched: Record<string, string> };
  hasSharedCode: boolean;
  cells: CellIdentity[];
}

/** Returns the folder that holds `runners/`, which is above the folder of the configs. */
export function rootOf(file: string): string {
  const above = dirname(dirname(resolve(file)));
  return basename(above) === '.github' ? dirname(above) : above;
}

function nameOf(key: string, entry: Entry): string {
  const workers = (['prefill', 'decode', 'worker'] as const).map(
    (role) => entry[role] && role[0] + describeWorker(entry[role]),
  );
  const single = entry.tp && [
    `tp${entry.tp}`,
    ...(['pp', 'ep', 'dcp-size', 'pcp-size'] as const).map(
      (size) => entry[size] !== 1 && size.replace('-size', '') + entry[size],
    ),
  ];
  const parts = [
    ...workers,
    ...(single || []),
    entry['dp-attn'] && 'dpa',
    entry['spec-decoding'] !== 'none' && entry['spec-decoding'],
    entry['kv-offload-backend']?.name,
  ];
  return `${key}[${parts.filter(Boolean).join(',')}]`;
}

function workerGpus(worker: Worker | undefined): number {
  return worker ? worker['num-worker'] * replicaGpus(worker) : 0;
}

function gpusOf(entry: Entry): number {
  return sumBy([entry.prefill, entry.decode, entry.worker], workerGpus) || replicaGpus(entry);
}

export function additionalSettingsOf({ prefill, worker, decode }: Entry): string[] {
  return [prefill, worker, decode].flatMap((own) => own?.['additional-settings'] ?? []);
}

export function launcherOf(runner: string): string {
  return `runners/launch_${runner.split('_')[0]}.sh`;
}

/** A script's name may end in a framework and in `mtp`, and then it serves only those. */
function serves(script: string, entry: Entry): boolean {
  const [, framework, mtp] =
    /^benchmarks\/single_node\/.*?(?:_(trt|atom|sglang|vllm))?(_mtp)?\.sh$/.exec(script) ?? [];
  return entry.framework.includes(framework ?? '') && !(mtp && entry['spec-decoding'] === 'none');
}

export function recipeFilesOf(entry: Entry): string[] {
  return (['srt-recipe', 'eval-srt-recipe'] as const).flatMap(
    (field) => recipeOf(entry, field)?.split(':')[0] ?? [],
  );
}

/**
 * Lists the scripts that an entry may run. InferenceX's own fingerprint leaves them out, and so
 * misses a change to one.
 */
function scriptsOf(entry: Entry, runners: string[]): string[] {
  const gpu = entry.runner.replace(/^cluster:/, '').split(/[-_]/)[0];
  const folder = isMultinode(entry) ? 'multi_node' : 'single_node';

  const recipes = [
    ...additionalSettingsOf(entry).map(
      (setting) => /^CONFIG_FILE=(?:recipes\/)?([^:]+)/.exec(setting)?.[1],
    ),
    ...recipeFilesOf(entry),
  ];
  const placeOf = (recipe: string): string =>
    recipe.startsWith('benchmarks/') ? recipe : `benchmarks/**/${recipe}`;
  return [
    ...runners.map(launcherOf),
    ...(isMultinode(entry) && gpu?.startsWith('mi') ? ['benchmarks/multi_node/amd_utils/**'] : []),
    ...['benchmarks/benchmark_lib.sh', 'utils/bench_serving/*.py'],
    `benchmarks/${folder}/${entry.isl ? '{,fixed_seq_len/}' : 'agentic/'}${entry['model-prefix']}_${entry.precision}_${gpu}*.sh`,
    ...recipes.flatMap((recipe) => (recipe ? placeOf(recipe) : [])),
  ];
}

function runnersFileOf(file: string): string {
  return join(dirname(file), 'runners.yaml');
}

export function runnersBeside(file: string): Runners {
  return existsSync(runnersFileOf(file)) ? readRunners(runnersFileOf(file)) : { labels: {} };
}

/** A label that the runners' file does not list is taken for a runner's name. */
export function runnerNamesOf({ runner }: Config, { labels }: Runners): string[] {
  return new Map(Object.entries(labels)).get(runner) ?? [runner.replace(/^cluster:/, '')];
}

/** A runner's own script comes before the launcher that the newer layout has for all runners. */
export function scriptFor(file: string, runner: string): LauncherScript {
  const own = launcherOf(runner);
  const path = [own, LAUNCH_MODULE].find((one) => existsSync(join(rootOf(file), one))) ?? own;
  return { path, runner, runnersFile: runnersFileOf(file) };
}

/** Gives the hashes of the files that a key watches. */
export async function watchedBy(
  file: string,
  key: string,
  config: Config,
  watch: Watcher,
): Promise<Record<string, string>> {
  const hashes: Record<string, string> = {};
  for (const pattern of config.watch ?? []) {
    const found = await watch(pattern);
    if (Object.keys(found).length === 0) {
      const message = `${key}: watch: "${pattern}" matches no file. Its path starts at ${rootOf(file)}.`;
      throw new MistakesError([{ file, message }]);
    }
    Object.assign(hashes, found);
  }
  return hashes;
}

export async function readJobs(file: string, runnerName?: string): Promise<Job[]> {
  const runners = runnersBeside(file);
  const watch = watchFolder(rootOf(file));
  const countNodes = nodeCounter(rootOf(file), runners);
  const taken = new Set<string>();
  const jobs: Job[] = [];

  const master = readMaster(file);
  for (const [key, config] of master.configs) {
    const hasSharedCode = usesSharedCode(master, config);
    const own = await watchedBy(file, key, config, watch);
    const names = runnerNamesOf(config, runners);
    const runner = names.find((name) => name === runnerName) ?? String(names[0]);
    const script = scriptFor(file, runner);
    for (const entry of expandConfig(config, runners)) {
      const { conc, 'exp-name': _, ...settings } = withoutEval(entry);
      const scripts = (await Promise.all(scriptsOf(entry, names).map(watch))).flatMap(
        Object.entries,
      );
      const recipe = {
        ...settings,
        watched: {
          ...Object.fromEntries(scripts.filter(([path]) => serves(path, entry))),
          ...own,
        },
      };

      const cellsNamed = (server: string): CellIdentity[] =>
        concsOf(entry).map((concurrency) => ({
          server,
          workload: sequenceOf(entry),
          load: { concurrency },
          fingerprint: hashOf([recipe, concurrency]),
        }));
      // Rows can differ in nothing but their extra settings, so a name that is taken gets a number.
      let cells = cellsNamed(nameOf(key, entry));
      for (let nth = 2; cells.some((cell) => taken.has(cellId(cell))); nth++)
        cells = cellsNamed(`${nameOf(key, entry)}#${nth}`);
      for (const cell of cells) taken.add(cellId(cell));

      const labels = {
        hardware: config.runner.replace(/^cluster:/, ''),
        precision: config.precision,
        framework: config.framework,
        runner: config.runner,
        gpus: gpusOf(entry),
        ...(entry.disagg && {
          'prefill-gpus': workerGpus(entry.prefill),
          'decode-gpus': workerGpus(entry.decode),
        }),
      };
      jobs.push({ key, entry, script, countNodes, labels, recipe, hasSharedCode, cells });
    }
  }
  return jobs;
}
