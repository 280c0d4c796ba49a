/** Expands master configs into the entries of a sweep, as InferenceX's own tooling does. */

import { omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { asStored } from '../../core/store/read.ts';
import type { ScenarioType } from '../../run/changelog/entries.ts';
import type { Config, Row, Runners, Worker } from './config.ts';

export interface Entry
  extends Omit<Row, 'conc-list' | 'conc-start' | 'conc-end'>,
    Pick<Config, 'image' | 'model' | 'model-prefix' | 'precision' | 'framework' | 'runner'> {
  conc: number | number[];
  'exp-name': string;
  disagg?: boolean;
  isl?: number;
  osl?: number;
  'max-model-len'?: number;
  'require-power'?: boolean;
  'srt-recipe-dir'?: string;
  'scenario-type'?: 'agentic-coding';
  duration?: number;
  'total-cpu-dram-gb'?: number;
  'run-eval'?: boolean;
  'eval-only'?: boolean;
  'eval-conc'?: number;
  'eval-all-concs'?: boolean;
  'eval-framework'?: string;
  'eval-suite'?: string;
  'node-count'?: number;
  'recipe-fingerprint'?: string;
}

export interface Narrowing {
  scenarioType?: readonly ScenarioType[];
  seqLens?: string[];
  stepSize?: number;
  minConc?: number;
  maxConc?: number;
  maxTp?: number;
  maxEp?: number;
  conc?: number[];
}

const SEQUENCES: Record<string, string> = { '1024_1024': '1k1k', '8192_1024': '8k1k' };
const CONTEXT_MARGIN = 256;
const AGENTIC_DURATION_S = 3600;
const MAX_DRAM_MIB = 2_861_022;

export function isMultinode(entry: Entry): boolean {
  return Array.isArray(entry.conc);
}

/** Only InferenceX's newer schema has these keys, so an entry with one follows its newer rules. */
export function isNewer(entry: Entry): boolean {
  return Boolean(entry['srt-recipe-dir'] ?? entry.worker);
}

/** A sole `worker` counts as the prefill worker, beside a decode worker that has no replicas. */
export function workersOf({ prefill, decode, worker }: Row): Pick<Row, 'prefill' | 'decode'> {
  return worker
    ? { prefill: worker, decode: { ...omit(worker, ['additional-settings']), 'num-worker': 0 } }
    : { prefill, decode };
}

export function concsOf({ conc }: Entry): number[] {
  return [conc].flat();
}

export function sequenceOf({ isl, osl }: Pick<Entry, 'isl' | 'osl'>): string {
  if (isl === undefined) return 'agentic';
  return SEQUENCES[`${isl}_${osl}`] ?? `${isl}_${osl}`;
}

export function expandConfig(config: Config, runners: Runners, narrowing: Narrowing = {}): Entry[] {
  const { scenarioType, seqLens } = narrowing;
  const scenariosOf = <Type extends ScenarioType>(
    type: Type,
  ): NonNullable<Config['scenarios'][Type]> =>
    (scenarioType?.includes(type) === false ? undefined : config.scenarios[type]) ?? [];

  const fixed = scenariosOf('fixed-seq-len')
    .filter((scenario) => seqLens?.includes(sequenceOf(scenario)) ?? true)
    .flatMap(({ 'search-space': rows, ...scenario }) =>
      rows.flatMap((row) => fixedEntries(config, row, scenario, narrowing)),
    );
  const agentic = scenariosOf('agentic-coding').flatMap((scenario) =>
    scenario['search-space'].flatMap((row) => {
      const offloadedGb = (): number =>
        dramGb(config, row, scenario['dram-utilization'] ?? 0, runners);
      return agenticEntries(config, row, offloadedGb, narrowing);
    }),
  );
  return asStored([...fixed, ...agentic]);
}

function baseOf(config: Config, row: Row): Omit<Entry, 'conc' | 'exp-name'> {
  const { multinode, scenarios, disagg, watch, ...shared } = config;
  const { prefill, decode, worker, ...own } = omit(row, ['conc-list', 'conc-start', 'conc-end']);
  const sizes = { pp: 1, 'dcp-size': 1, 'pcp-size': 1 };
  const filled = (written?: Worker): Worker | undefined => written && { ...sizes, ...written };
  const topology = multinode
    ? { prefill: filled(prefill), decode: filled(decode), worker: filled(worker) }
    : { ...sizes, ep: 1, 'dp-attn': false };
  // InferenceX accepts these two keys on a multi-node row, but uses only the workers' values.
  const unused = multinode && { ep: undefined, 'dp-attn': undefined };
  return { ...shared, 'spec-decoding': 'none', ...topology, ...own, ...unused };
}

function stepped(start: number, end: number, step = 2): number[] {
  const values: number[] = [];
  for (let value = start; value < end; value *= step) values.push(value);
  return [...values, end];
}

function concsIn(
  row: Row,
  { minConc = 0, maxConc = Number.POSITIVE_INFINITY, stepSize, conc }: Narrowing,
  kind: 'clamped' | 'fixed' | 'agentic',
): number[] {
  const { 'conc-list': list, 'conc-start': start = 1, 'conc-end': end = 1 } = row;
  const isClamped = !list && kind === 'clamped' && end >= minConc;
  const all = isClamped
    ? stepped(Math.min(Math.max(start, minConc), maxConc), Math.min(end, maxConc), stepSize)
    : (list ?? stepped(start, end, stepSize));
  const aboveMin = isClamped ? all : all.filter((value) => value >= minConc);
  const inside = aboveMin.filter((value) => value <= maxConc);
  const kept =
    inside.length === 0 && aboveMin.length > 0 && kind !== 'agentic' ? [maxConc] : inside;
  return kept.filter((value) => conc?.includes(value) ?? true);
}

function fixedEntries(
  config: Config,
  row: Row,
  scenario: { isl: number; osl: number },
  narrowing: Narrowing,
): Entry[] {
  const { maxTp = Number.POSITIVE_INFINITY, maxEp = Number.POSITIVE_INFINITY } = narrowing;
  const entry = {
    ...baseOf(config, row),
    ...scenario,
    disagg: config.disagg,
    'run-eval': row['run-eval'] ?? false,
    'max-model-len': scenario.isl + scenario.osl + CONTEXT_MARGIN,
    'exp-name': `${config['model-prefix']}_${sequenceOf(scenario)}`,
  };
  const concs = concsIn(row, narrowing, config.multinode ? 'fixed' : 'clamped');
  if (config.multinode) return concs.length > 0 ? [{ ...entry, conc: concs }] : [];
  return (row.tp ?? 0) > maxTp
    ? []
    : concs.map((conc) => ({ ...entry, conc, ep: Math.min(row.ep ?? 1, maxEp) }));
}

export function describeWorker(worker: Worker): string {
  const {
    'num-worker': replicas,
    tp,
    ep,
    'dp-attn': hasDpAttention,
    'dwdp-size': dwdp = 1,
  } = worker;
  return [
    `${replicas}x${tp}`,
    ep > 1 && `ep${ep}`,
    hasDpAttention && 'dpa',
    dwdp > 1 && `dwdp${dwdp}`,
  ]
    .filter(Boolean)
    .join('');
}

function agenticEntries(
  config: Config,
  row: Row,
  offloadedGb: () => number,
  narrowing: Narrowing,
): Entry[] {
  const { 'kv-offload-backend': backend } = row;
  const { prefill, decode } = workersOf(row);
  const speculation = row['spec-decoding'] ?? 'none';
  const nameAt = (conc: number): unknown[] =>
    config.multinode
      ? [
          prefill && `p${describeWorker(prefill)}`,
          decode && `d${describeWorker(decode)}`,
          `conc${conc}`,
          backend && `kvdram-${backend.name}`,
        ]
      : [
          `tp${row.tp}`,
          `conc${conc}`,
          backend ? `kvdram-${backend.name}` : 'kvnone',
          speculation !== 'none' && `spec-${speculation}`,
        ];

  return concsIn(row, narrowing, 'agentic').map((conc) => ({
    'kv-offloading': 'none',
    ...baseOf(config, row),
    ...(config.multinode ? { conc: [conc], disagg: config.disagg } : { conc }),
    'total-cpu-dram-gb': backend ? offloadedGb() : 0,
    duration: AGENTIC_DURATION_S,
    'exp-name': [config['model-prefix'], ...nameAt(conc)].filter(Boolean).join('_'),
    'scenario-type': 'agentic-coding',
  }));
}

export function replicaGpus(
  sizes: Partial<Pick<Worker, 'tp' | 'pp' | 'pcp-size' | 'dwdp-size'>>,
): number {
  return (sizes.tp ?? 1) * (sizes.pp ?? 1) * (sizes['pcp-size'] ?? 1) * (sizes['dwdp-size'] ?? 1);
}

/**
 * Returns a replica's share of its node's memory in GB. It uses integers, to avoid rounding errors.
 */
function dramGb(
  { runner, multinode }: Config,
  row: Row,
  utilization: number,
  runners: Runners,
): number {
  const machine = runners.hardware?.[runner] ?? runners.clusters?.[runner.replace(/^cluster:/, '')];
  const { 'available-cpu-dram-mib': availableMib, 'gpus-per-node': perNode } = machine ?? {};
  if (!availableMib || !perNode)
    throw new UsageError(
      `the runners' file gives no memory and GPUs for ${runner}, which offloading needs.`,
    );

  const gpus = replicaGpus(row.prefill ?? row.worker ?? row);
  if (multinode ? perNode % gpus !== 0 && gpus % perNode !== 0 : gpus > perNode) {
    throw new UsageError(
      `a replica of ${gpus} GPUs does not fit the nodes of ${runner}, which have ${perNode}.`,
    );
  }
  const bytes =
    BigInt(Math.min(availableMib, MAX_DRAM_MIB)) * 2n ** 20n * BigInt(Math.min(gpus, perNode));
  return Number((bytes * BigInt(Math.round(utilization * 1e12))) / (BigInt(perNode) * 10n ** 21n));
}
