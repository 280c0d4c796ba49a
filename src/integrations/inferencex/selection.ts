/** Turns a change's new changelog entries into the jobs that InferenceX's workflow runs for it. */

import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import { canonicalJson } from '../../core/base/json.ts';
import {
  type ChangelogEntry,
  SCENARIO_TYPES,
  type ScenarioType,
} from '../../run/changelog/entries.ts';
import { type Config, type Configs, type Runners, readConfigs, readRunners } from './config.ts';
import { evalsAskedBy, topologyOf, withoutEval } from './evals.ts';
import { concsOf, type Entry, expandConfig, isMultinode, isNewer, sequenceOf } from './expand.ts';
import { asGenerated } from './newer.ts';
import { nodeCounter } from './nodes.ts';
import { matchKeys } from './sweep.ts';

export interface Checkout {
  configs: Configs;
  runners: Runners;
}

export interface Modifiers {
  trimConc?: boolean;
  allEvals?: boolean;
  evalsOnly?: boolean;
}

export function masterFilesIn(root: string): string[] {
  return ['amd', 'nvidia']
    .map((vendor) => join(root, `configs/${vendor}-master.yaml`))
    .filter((file) => existsSync(file));
}

export function readCheckout(root: string): Checkout & { root: string } {
  return {
    root,
    configs: readConfigs(masterFilesIn(root)),
    runners: readRunners(join(root, 'configs/runners.yaml')),
  };
}

export function selectJobs(
  added: ChangelogEntry[],
  head: Checkout & { root: string },
  base: () => Checkout,
  modifiers: Modifiers,
): object {
  const isAppendOnly = added.some((entry) => entry['append-only']);
  if (isAppendOnly && (modifiers.allEvals || modifiers.evalsOnly))
    throw new UsageError('an append-only change runs no evals.');
  const claimed = new Set<string>();
  const claim = (entry: ChangelogEntry, purpose: string, checkout: Checkout = head): Entry[] =>
    matchKeys(entry['config-keys'], [...head.configs.keys()]).flatMap((key) => {
      const scenarioType = (entry['scenario-type'] ?? SCENARIO_TYPES).filter(
        (type) => !claimed.has(`${purpose} ${key} ${type}`),
      );
      for (const type of scenarioType) claimed.add(`${purpose} ${key} ${type}`);
      const config = checkout.configs.get(key);
      if (!config) throw new UsageError(`append-only needs ${key} to exist before the change.`);
      return expandConfig(config, checkout.runners, { scenarioType });
    });

  let throughput: Entry[] = [];
  for (const entry of added.filter((one) => !one['evals-only'] && !one['all-evals']))
    if (!modifiers.evalsOnly) throughput.push(...claim(entry, 'throughput').map(withoutEval));
  const evals = isAppendOnly
    ? []
    : evalsAskedBy(added, (entry) => claim(entry, 'evals'), modifiers).map((one) => one.asRun);
  if (isAppendOnly) {
    const before = base();
    const earlier = added.flatMap((entry) => claim(entry, 'base', before));
    throughput = newPoints(earlier, throughput);
    checkUntouched(before.configs, head.configs, (key, type) =>
      claimed.has(`throughput ${key} ${type}`),
    );
  }

  const countNodes = nodeCounter(head.root, head.runners);
  const jobs = (modifiers.trimConc ? trim(throughput) : throughput)
    .map((entry) => asGenerated(entry, countNodes))
    .map((entry) => withDefaults({ ...entry, 'recipe-fingerprint': fingerprintOf(entry) }));
  const bucketed = (isMulti: boolean): object => {
    const own = jobs.filter((entry) => isMultinode(entry) === isMulti);
    return Object.fromEntries(groupBy(own, sequenceOf));
  };
  const evalsOf = (isMulti: boolean, isAgentic: boolean): Entry[] =>
    evals
      .filter((entry) => isMultinode(entry) === isMulti && !entry.isl === isAgentic)
      .map((entry) => withDefaults(asGenerated(entry, countNodes)));
  return {
    single_node: bucketed(false),
    multi_node: bucketed(true),
    evals: evalsOf(false, false),
    agentic_evals: evalsOf(false, true),
    multinode_evals: evalsOf(true, false),
    multinode_agentic_evals: evalsOf(true, true),
  };
}

/** Hashes the JSON as Python writes it: with sorted keys, no spaces and only ASCII. */
function fingerprintOf({ conc, 'exp-name': name, ...recipe }: Entry): string {
  const escaped = (unit: string): string =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return hash('sha256', canonicalJson(recipe).replace(/[^ -~]/g, escaped));
}

function withDefaults(entry: Entry): Entry {
  const workers = (['prefill', 'decode'] as const).flatMap((role) =>
    entry[role] ? [[role, { 'additional-settings': [], ...entry[role] }]] : [],
  );
  const fixed = entry.isl && {
    'eval-only': false,
    ...(isMultinode(entry) && { 'eval-all-concs': false }),
  };
  return { ...fixed, ...entry, ...Object.fromEntries(workers) };
}

function trim(entries: Entry[]): Entry[] {
  const lowestOf = (entry: Entry): number => Math.min(...concsOf(entry));
  const lowest = new Set(
    [...groupBy(entries, topologyOf).values()].map((group) =>
      group.reduce((a, b) => (lowestOf(b) < lowestOf(a) ? b : a)),
    ),
  );
  return entries
    .filter((entry) => (isMultinode(entry) && !isNewer(entry)) || lowest.has(entry))
    .map((entry) => (isMultinode(entry) ? { ...entry, conc: [lowestOf(entry)] } : entry));
}

function curveOf(entry: Entry): string {
  const { model, precision, framework, runner, disagg = false, isl, osl, prefill, decode } = entry;
  const fixed = isl && [isl, osl, entry['spec-decoding']];
  return JSON.stringify([
    model,
    entry['model-prefix'],
    precision,
    framework,
    runner,
    disagg,
    fixed,
    entry['kv-offloading'],
    prefill?.hardware,
    decode?.hardware,
  ]);
}

function newPoints(before: Entry[], after: Entry[]): Entry[] {
  const pointsOf = (entries: Entry[]): Set<string> =>
    new Set(
      entries.flatMap((entry) => concsOf(entry).map((conc) => `${conc} ${topologyOf(entry)}`)),
    );
  const [had, has] = [pointsOf(before), pointsOf(after)];
  if ([...had].some((point) => !has.has(point)))
    throw new UsageError('an append-only change must keep every earlier point as it is.');

  const additions = after.flatMap((entry) => {
    const concs = concsOf(entry).filter((conc) => !had.has(`${conc} ${topologyOf(entry)}`));
    return concs.length === 0 ? [] : { ...entry, conc: isMultinode(entry) ? concs : entry.conc };
  });
  if (additions.length === 0) throw new UsageError('this append-only change adds no point.');
  const curves = groupBy(before, curveOf);
  const stray = additions.find(
    (entry) => !curves.get(curveOf(entry))?.every(({ image }) => image === entry.image),
  );
  if (stray)
    throw new UsageError(
      `${stray['exp-name']} joins no earlier curve of the same image, as append-only requires.`,
    );
  return additions;
}

function checkUntouched(
  before: Configs,
  after: Configs,
  isSelected: (key: string, type: ScenarioType) => boolean,
): void {
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    const [old, now] = [before.get(key), after.get(key)];
    const typesOf = (config?: Config): ScenarioType[] =>
      SCENARIO_TYPES.filter((type) => config?.scenarios[type]?.length);
    const unselected = typesOf(old).filter((type) => !isSelected(key, type));
    const restOf = (config?: Config): unknown => [
      typesOf(config),
      unselected.length > 0 && {
        ...config,
        scenarios: unselected.map((type) => config?.scenarios[type]),
      },
    ];
    if (!isDeepStrictEqual(restOf(old), restOf(now)))
      throw new UsageError(
        `an append-only change must leave alone what it does not select, and ${key} has changed.`,
      );
  }
}
