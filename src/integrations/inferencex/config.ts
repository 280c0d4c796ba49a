/**
 * Reads InferenceX's master configs and runners, and checks every rule that its own tooling does.
 */

import * as z from 'zod';
import { type Mistake, MistakesError } from '../../core/base/mistakes.ts';
import { type Path, type Problem, validate } from '../../core/options/validate.ts';
import { SCENARIO_TYPES } from '../../run/changelog/entries.ts';
import { readYaml, validated } from '../../run/suite/yaml-file.ts';

const text = z.string().min(1, 'must not be empty.');
const positive = z.int().positive('must be above 0.');
const version = text.refine(
  (value) => !value.startsWith('image:'),
  'write a version, not an image.',
);
const router = z.strictObject({ name: text, version });
const RELATIVE_PATH = /^(?!(.*\/)?\.\.?(\/|$))[^/:]+(\/[^/:]+)*$/;
const VARIANT = /^(base|override_[\w-]+|zip_override_[\w-]+\[\d+\])$/;
const recipeFolder = text.regex(RELATIVE_PATH, 'write a relative path, without "." or "..".');
const recipe = text.refine((value) => {
  const [path = '', variant = 'base'] = value.split(/:(.*)/);
  return RELATIVE_PATH.test(path) && VARIANT.test(variant);
}, 'write a relative path, and after it perhaps :base, :override_NAME or :zip_override_NAME[0].');
const sizes = {
  pp: positive.optional(),
  'dcp-size': positive.optional(),
  'pcp-size': positive.optional(),
};

const worker = z.strictObject({
  'num-worker': z.int().min(0),
  tp: positive,
  ep: positive,
  'dp-attn': z.boolean(),
  ...sizes,
  hardware: text.optional(),
  'additional-settings': z.array(z.string()).optional(),
  'dwdp-size': positive.optional(),
});

const row = z
  .strictObject({
    'conc-list': z.array(positive).min(1, 'must not be empty.'),
    'conc-start': positive,
    'conc-end': positive,
    'spec-decoding': z.enum(['none', 'mtp', 'draft_model']),
    router,
    'kv-p2p-transfer': text,
    tp: positive,
    ep: positive,
    'dp-attn': z.boolean(),
    ...sizes,
    prefill: worker,
    decode: worker,
    'num-nodes': positive,
    worker: worker.extend({ 'num-worker': positive.default(1) }),
    'srt-recipe': recipe,
    'eval-srt-recipe': recipe,
    power: z.boolean(),
    'cpu-power': z.boolean(),
    'run-eval': z.boolean(),
  })
  .partial();

const agenticRow = row.extend({
  'kv-offloading': z.enum(['none', 'dram']).optional(),
  'kv-offload-backend': z.strictObject({ name: text, version: version.optional() }).optional(),
});

const fixed = z.strictObject({
  isl: positive,
  osl: positive,
  'search-space': z.array(row),
  'require-power': z.boolean().optional(),
});
const agentic = z.strictObject({
  'search-space': z.array(agenticRow),
  'dram-utilization': z.number().gt(0).max(1).optional(),
});

const watch = z.array(text).optional();

const config = z.strictObject({
  watch,
  image: text,
  model: text,
  'model-prefix': text,
  precision: text,
  framework: text,
  runner: text,
  multinode: z.boolean(),
  disagg: z.boolean().default(false),
  router: router.optional(),
  'kv-p2p-transfer': text.optional(),
  'srt-recipe-dir': recipeFolder.optional(),
  scenarios: z.strictObject({
    'fixed-seq-len': z.array(fixed).optional(),
    'agentic-coding': z.array(agentic).optional(),
  }),
});

const machine = z.looseObject({
  'available-cpu-dram-mib': positive.optional(),
  'gpus-per-node': positive.optional(),
});
const runners = z.strictObject({
  labels: z.record(z.string(), z.array(text).min(1, 'must not be empty.')),
  hardware: z
    .record(
      z.string(),
      z.strictObject({ 'available-cpu-dram-mib': positive, 'gpus-per-node': positive }),
    )
    .optional(),
  clusters: z.record(z.string(), machine).optional(),
});

export type Worker = z.output<typeof worker>;
export type Row = z.output<typeof agenticRow>;
export type Config = z.output<typeof config>;
export type Runners = z.output<typeof runners>;
export type Configs = Map<string, Config>;

interface Master {
  configs: Configs;
  /** This lists the shared launch code, if the last of the files names it. */
  watch?: string[];
}

export function readRunners(file: string): Runners {
  return validated(readYaml(file, { version: '1.1' }), runners);
}

/** The configs keep the order of the files, and of the keys in each. */
export function readConfigs(files: string[]): Configs {
  return readMaster(...files).configs;
}

export function readMaster(...files: string[]): Master {
  const configs: Configs = new Map();
  let shared: string[] | undefined;
  const mistakes: Mistake[] = [];
  for (const file of files) {
    const yaml = readYaml(file, { version: '1.1' });
    const all = validate(z.record(z.string(), z.unknown()), yaml.data);
    const problems = all.problems ?? [];
    const { watch: listed, ...keys } = all.value ?? {};
    const top = validate(z.object({ watch }), { watch: listed });
    problems.push(...(top.problems ?? []));
    shared = top.value?.watch;
    for (const [key, written] of Object.entries(keys)) {
      const { value, problems: found } = validate(config, written);
      const own = found ?? checkConfig(value);
      if (key.includes('*')) own.push({ path: [], message: 'a key cannot hold *.', atKey: true });
      if (configs.has(key))
        own.push({ path: [], message: `"${key}" is also in an earlier file.`, atKey: true });
      if (value) configs.set(key, value);
      problems.push(
        ...own.map((problem) => ({
          ...problem,
          path: [key, ...problem.path],
          message: withKey(problem),
        })),
      );
    }
    mistakes.push(...yaml.mistakes, ...problems.map(yaml.locate));
  }
  if (mistakes.length > 0) throw new MistakesError(mistakes);
  return { configs, watch: shared };
}

/** A key's own `watch` replaces the default shared code, but not what the file lists. */
export function usesSharedCode(master: Master, own: Config): boolean {
  return Boolean(master.watch || !own.watch);
}

function withKey({ path, message }: Problem): string {
  return message === 'is missing.' ? `${path.at(-1)} ${message}` : message;
}

function checkConfig(written: Config): Problem[] {
  const { multinode, disagg, runner, scenarios } = written;
  const problems: Problem[] = [];
  const report = (path: Path, messages: unknown[]): void => {
    for (const message of messages)
      if (typeof message === 'string') problems.push({ path, message, atKey: true });
  };
  report(
    [],
    [
      disagg && !multinode && 'disagg needs multinode.',
      written['kv-p2p-transfer'] && !multinode && 'kv-p2p-transfer needs multinode.',
      SCENARIO_TYPES.every((type) => !scenarios[type]?.length) &&
        'scenarios needs at least one scenario.',
      scenarios['agentic-coding']?.length &&
        !runner.startsWith('cluster:') &&
        'agentic-coding needs a runner that begins "cluster:".',
    ],
  );

  for (const type of SCENARIO_TYPES) {
    for (const [index, scenario] of (scenarios[type] ?? []).entries()) {
      for (const [at, own] of scenario['search-space'].entries()) {
        const offloading =
          type === 'agentic-coding'
            ? checkOffloading(own, multinode, 'dram-utilization' in scenario)
            : [];
        report(
          ['scenarios', type, index, 'search-space', at],
          [...checkRow(own, written), ...checkNewerKeys(own, written), ...offloading],
        );
      }
    }
  }
  return problems;
}

function checkRow(own: Row, written: Config): unknown[] {
  const { 'conc-list': list, 'conc-start': start, 'conc-end': end } = own;
  const { prefill, decode, worker: sole } = own;
  const misplaced = (
    written.multinode
      ? ['tp', 'pp', 'dcp-size', 'pcp-size']
      : ['prefill', 'decode', 'worker', 'num-nodes', 'kv-p2p-transfer']
  ).find((key) => key in own);
  const hasWorkers = sole
    ? own['num-nodes'] && !prefill && !decode && !written.disagg
    : prefill && decode;
  return [
    (list ? start || end : !start || !end) &&
      'a row takes either conc-list, or conc-start and conc-end.',
    start && end && start > end && 'conc-start is above conc-end.',
    list && new Set(list).size < list.length && 'conc-list repeats a value.',
    misplaced &&
      `${misplaced} does not go in a ${written.multinode ? 'multi' : 'single'}-node row.`,
    !written.multinode && !own.tp && 'a single-node row needs tp.',
    written.multinode &&
      !hasWorkers &&
      'a multi-node row needs prefill and decode, or without disagg, worker and num-nodes.',
    [own, prefill, decode, sole].some(
      (part) => part?.tp && part.tp % (part['dcp-size'] ?? 1) !== 0,
    ) && 'dcp-size must divide tp.',
    !prefill?.hardware !== !decode?.hardware && 'both workers name their hardware, or neither.',
    ...(['router', 'kv-p2p-transfer'] as const).map(
      (key) =>
        own[key] && written[key] && `${key} stands on the config or on its rows, not on both.`,
    ),
    written.disagg &&
      !written['kv-p2p-transfer'] &&
      !own['kv-p2p-transfer'] &&
      'disagg needs kv-p2p-transfer, on the config or on every row.',
  ];
}

function checkNewerKeys(own: Row, written: Config): unknown[] {
  const { prefill, decode, worker: sole } = own;
  const hasRecipes = Boolean(written['srt-recipe-dir']);
  const isDwdp = (part?: Worker): boolean => (part?.['dwdp-size'] ?? 1) > 1;
  const isSplitOtherwise = (part: Worker): boolean =>
    part['dp-attn'] ||
    [part.tp, part.ep, part.pp, part['dcp-size'], part['pcp-size']].some((size = 1) => size > 1);
  const settings = [prefill, decode, sole].flatMap((part) => part?.['additional-settings'] ?? []);
  return [
    hasRecipes && !own['srt-recipe'] && 'with srt-recipe-dir, every row needs srt-recipe.',
    hasRecipes &&
      settings.some((setting) => /^(EVAL_)?CONFIG_FILE=/.test(setting)) &&
      'with srt-recipe-dir, name a recipe in srt-recipe or eval-srt-recipe, and not in additional-settings.',
    !written.multinode && own['eval-srt-recipe'] && 'eval-srt-recipe needs multinode.',
    !written.multinode && own.power && 'power needs multinode.',
    written.disagg && own['num-nodes'] && 'num-nodes does not go with disagg.',
    [decode, sole].some(isDwdp) && 'only a prefill worker takes dwdp-size.',
    prefill &&
      isDwdp(prefill) &&
      isSplitOtherwise(prefill) &&
      'dwdp-size goes with no other parallelism.',
  ];
}

function checkOffloading(own: Row, isMultinode: boolean, hasUtilization: boolean): unknown[] {
  const isOffloading = own['kv-offloading'] === 'dram';
  return [
    !isMultinode && !own['kv-offloading'] && 'a single-node agentic row needs kv-offloading.',
    isOffloading !== Boolean(own['kv-offload-backend']) &&
      'kv-offload-backend goes with "kv-offloading: dram", and only with that.',
    isOffloading && !hasUtilization && 'offloading to dram needs dram-utilization on the scenario.',
  ];
}
