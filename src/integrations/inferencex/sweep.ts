/** The options and the matrices of InferenceX's `full-sweep` and `test-config`. */

import { UsageError } from '../../core/base/errors.ts';
import { globMatcher } from '../../core/base/glob.ts';
import { suggest } from '../../core/base/suggest.ts';
import { type Given, option, type Parsed } from '../../core/options/option.ts';
import { choice, count, filePath, flag, several, text } from '../../core/options/values.ts';
import { SCENARIO_TYPES } from '../../run/changelog/entries.ts';
import { type Configs, type Runners, readConfigs, readRunners } from './config.ts';
import { selectEvals } from './evals.ts';
import { type Entry, expandConfig } from './expand.ts';
import { rootOf } from './jobs.ts';
import { inEitherLayout } from './layout.ts';
import { asGenerated } from './newer.ts';
import { nodeCounter } from './nodes.ts';

const words = several(text);
const RUNNERS = 'configs/runners.yaml';
const whole = count(1, 1_000_000_000);

export const SWEEP = {
  configFiles: option(words, 'The master configs.', { isRequired: true }),
  runnerConfig: option(filePath, 'The runners.', {
    otherwise: `${RUNNERS}, here or in inferencex-e2e/`,
  }),
  scenarioType: option(
    several(choice(SCENARIO_TYPES)),
    `Only these of ${SCENARIO_TYPES.join(', ')}.`,
  ),
  seqLens: option(several(choice(['1k1k', '8k1k'])), 'Only these of 1k1k, 8k1k.'),
  runnerNodeFilter: option(text, 'Repeat entries for each runner whose name holds this.'),
  evals: option(flag, 'Mark no entry for evals.', { default: true }),
  evalsOnly: option(flag, 'Keep only the entries that are marked for evals.'),
  allEvals: option(flag, 'Mark every entry that can have evals.'),
};

export const FULL_SWEEP = {
  modelPrefix: option(words, 'Only config keys that start with one of these.'),
  precision: option(words, 'Only these precisions.'),
  framework: option(words, 'Only these frameworks.'),
  runnerType: option(words, 'Only these runner labels.'),
  singleNode: option(flag, 'Only configs for one node.'),
  multiNode: option(flag, 'Only configs for several nodes.'),
  stepSize: option(count(2, 1_000_000), 'The factor between concurrencies.', { otherwise: '2' }),
  minConc: option(whole, 'The lowest concurrency.'),
  maxConc: option(whole, 'The highest concurrency.'),
  maxTp: option(whole, 'The highest tensor parallelism.'),
  maxEp: option(whole, 'The highest expert parallelism.'),
};

export const TEST_CONFIG = {
  configKeys: option(words, 'The config keys, as globs.', { isRequired: true }),
  conc: option(several(whole), 'Only these concurrencies.'),
};

type SweepOptions = Parsed<typeof SWEEP> & Given<typeof FULL_SWEEP & typeof TEST_CONFIG>;

/**
 * Returns each matching key once, in the order of the patterns. A pattern that matches nothing is a
 * mistake.
 */
export function matchKeys(patterns: string[], known: string[]): string[] {
  const matched = patterns.flatMap((pattern) => {
    const keys = known.filter(globMatcher([pattern]));
    if (keys.length === 0)
      throw new UsageError(
        `no config key matches "${pattern}". ${suggest(pattern, known).slice(0, 300)}`,
      );
    return keys;
  });
  return [...new Set(matched)];
}

export function sweep(options: SweepOptions): Entry[] {
  if (options.evals === false && (options.evalsOnly || options.allEvals))
    throw new UsageError('--no-evals goes with neither --evals-only nor --all-evals.');
  const configs = readConfigs(options.configFiles);
  const runners = readRunners(options.runnerConfig ?? inEitherLayout(RUNNERS));
  const unknown = options.runnerType?.find((label) => !Object.hasOwn(runners.labels, label));
  if (unknown)
    throw new UsageError(
      `there is no runner label "${unknown}". ${suggest(unknown, Object.keys(runners.labels))}`,
    );

  const keys = options.configKeys
    ? matchKeys(options.configKeys, [...configs.keys()])
    : filterKeys(configs, options);
  const entries = keys.flatMap((key) => {
    const config = configs.get(key);
    return config ? onNodes(expandConfig(config, runners, options), runners, options) : [];
  });
  const countNodes = nodeCounter(rootOf(String(options.configFiles[0])), runners);
  return selectEvals(entries, options).map((entry) => asGenerated(entry, countNodes));
}

function filterKeys(configs: Configs, options: SweepOptions): string[] {
  const { modelPrefix, precision, framework, runnerType } = options;
  const { singleNode = false, multiNode = false } = options;
  const kept = [...configs].filter(([key, config]) =>
    [
      modelPrefix?.some((prefix) => key.startsWith(prefix)),
      precision?.includes(config.precision),
      framework?.includes(config.framework),
      runnerType?.includes(config.runner),
      singleNode === multiNode || config.multinode === multiNode,
    ].every((isMatch) => isMatch !== false),
  );
  return kept.map(([key]) => key);
}

function onNodes(
  entries: Entry[],
  { labels }: Runners,
  { runnerNodeFilter: part, configKeys }: SweepOptions,
): Entry[] {
  if (part === undefined) return entries;
  return entries.flatMap((entry) => {
    const names = new Set([...(configKeys ? [entry.runner] : []), ...(labels[entry.runner] ?? [])]);
    return [...names].filter((name) => name.includes(part)).map((runner) => ({ ...entry, runner }));
  });
}
