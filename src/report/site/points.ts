/** Turns a cell into a point on a chart, and defines the axes that it can be drawn on. */

import { groupBy, Memo } from '../../core/base/collections.ts';
import { loadId } from '../../core/schema/ids.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import { type Cell, hardwareOf, type Run, type Verdict } from '../../core/schema/run.ts';
import type { Load } from '../../core/schema/settings.ts';
import { costPerMillion, perGpu } from '../../core/stats/costs.ts';
import { meanOf, varianceOf } from '../../core/stats/moments.ts';
import { tCritical } from '../../core/stats/student.ts';
import { modelOf } from '../../judge/history/definitions.ts';
import type { SloResult } from '../tables/capacity.ts';

const MEASURES = {
  output: (metrics) => metrics.output_tokens_per_s,
  total: (metrics) => metrics.total_tokens_per_s,
  input: ({ total_tokens_per_s: total, output_tokens_per_s: output, input_tokens_per_s: own }) =>
    own ?? (total && output && total - output),
  inputs: (metrics) => metrics.inputs_per_s,
  speed: ({ user_tokens_per_s, tpot_ms }) =>
    user_tokens_per_s?.p50 ?? (tpot_ms?.p50 && 1000 / tpot_ms.p50),
  ttft: (metrics) => metrics.ttft_ms?.p50,
  ttftTail: (metrics) => metrics.ttft_ms?.p99,
  tpotTail: (metrics) => metrics.tpot_ms?.p99,
  e2e: (metrics) => metrics.e2e_ms?.p50,
  e2eTail: (metrics) => metrics.e2e_ms?.p99,
  kl: (metrics) => metrics.kl_divergence,
  outputJoules: (metrics) => metrics.joules_per_output_token,
  totalJoules: (metrics) => metrics.joules_per_total_token,
} satisfies Record<string, (metrics: Metrics) => number | undefined>;

type Measure = keyof typeof MEASURES;

export interface Point {
  run: string;
  /** The cell's index in its run. */
  cell: number;
  server: string;
  workload: string;
  load: Load;
  model: string;
  hardware: string;
  suite?: string;
  /** This names the request's settings, if the server was measured with several on this workload. */
  request?: string;
  /** A later run gave the name of this point's workload to other work. */
  isRedefined?: boolean;
  /** The latest run of this point's server failed, without measuring this cell again. */
  hasFailedSince?: boolean;
  verdict: Verdict;
  slo?: SloResult;
  simulated?: boolean;
  isOfficial?: boolean;
  /** The cell measured another commit than its run's own. */
  isOfOtherCommit?: boolean;
  gpus?: number;
  prefillGpus?: number;
  decodeGpus?: number;
  price?: number;
  values: Partial<Record<Measure, number>>;
  /** Half the width of the 95% interval over the cell's trials, as a share of the mean. */
  margins: Partial<Record<Measure, number>>;
}

/**
 * The interval's half-width in standard deviations, for each number of trials. It is cached,
 * because a t quantile is slow to compute and a store has many cells.
 */
const WIDTHS = new Memo<number>();

export function pointOf(run: Run, cell: Cell, index: number): Point {
  const { server, workload, verdict, labels, trials } = cell;
  const values: Point['values'] = {};
  const margins: Point['margins'] = {};
  for (const measure of Object.keys(MEASURES) as Measure[]) {
    const value = MEASURES[measure](cell.metrics);
    if (!value) continue;
    values[measure] = Number(value.toPrecision(6));
    const each = trials.flatMap(({ metrics }) => MEASURES[measure](metrics) || []);
    if (each.length < 2) continue;
    const width = WIDTHS.get(
      each.length,
      () => tCritical(0.025, each.length - 1) / Math.sqrt(each.length),
    );
    margins[measure] = Math.round((1e4 * width * Math.sqrt(varianceOf(each))) / meanOf(each)) / 1e4;
  }
  return {
    run: run.id,
    cell: index,
    server,
    workload,
    load: cell.load,
    verdict,
    model: modelOf({ run, cell }) ?? '',
    hardware: hardwareOf({ run, cell }),
    simulated: cell.simulated || undefined,
    isOfOtherCommit: cell.revision && true,
    gpus: labels?.gpus,
    price: labels?.price,
    values,
    margins,
    prefillGpus: Number(labels?.['prefill-gpus']) || undefined,
    decodeGpus: Number(labels?.['decode-gpus']) || undefined,
  };
}

export interface Axis {
  label: string;
  better: 'higher' | 'lower';
  measure: Measure;
  /** This turns the measure into the figure that the axis shows. */
  convert?(value: number | undefined, point: Point): number | undefined;
}

const perAnyGpu: Axis['convert'] = (value, { gpus }) => perGpu(value, gpus);

export const X_AXES = {
  speed: { label: 'Speed per user (median, tokens/s)', better: 'higher', measure: 'speed' },
  ttft: { label: 'Time to first token (median, ms)', better: 'lower', measure: 'ttft' },
  'ttft-p99': { label: 'Time to first token (p99, ms)', better: 'lower', measure: 'ttftTail' },
  'tpot-p99': { label: 'Time per output token (p99, ms)', better: 'lower', measure: 'tpotTail' },
  e2e: { label: 'End-to-end latency (median, ms)', better: 'lower', measure: 'e2e' },
  'e2e-p99': { label: 'End-to-end latency (p99, ms)', better: 'lower', measure: 'e2eTail' },
  kl: { label: 'KL divergence (nats)', better: 'lower', measure: 'kl' },
} satisfies Record<string, Axis>;

/** If a server has no separate prefill and decode GPUs, all of its GPUs count for both roles. */
export const Y_AXES = {
  output: { label: 'Output throughput (tokens/s)', better: 'higher', measure: 'output' },
  total: { label: 'Total throughput (tokens/s)', better: 'higher', measure: 'total' },
  inputs: { label: 'Inputs per second', better: 'higher', measure: 'inputs' },
  'output-gpu': {
    label: 'Output throughput per GPU (tokens/s)',
    better: 'higher',
    measure: 'output',
    convert: perAnyGpu,
  },
  'total-gpu': {
    label: 'Total throughput per GPU (tokens/s)',
    better: 'higher',
    measure: 'total',
    convert: perAnyGpu,
  },
  'output-role': {
    label: 'Output throughput per decode GPU (tokens/s)',
    better: 'higher',
    measure: 'output',
    convert: (value, point) => perGpu(value, point.decodeGpus ?? point.gpus),
  },
  'input-role': {
    label: 'Input throughput per prefill GPU (tokens/s)',
    better: 'higher',
    measure: 'input',
    convert: (value, point) => perGpu(value, point.prefillGpus ?? point.gpus),
  },
  'output-cost': {
    label: 'Cost per million output tokens',
    better: 'lower',
    measure: 'output',
    convert: costPerMillion,
  },
  'total-cost': {
    label: 'Cost per million tokens, in and out',
    better: 'lower',
    measure: 'total',
    convert: costPerMillion,
  },
  'output-energy': {
    label: 'Energy per output token (J)',
    better: 'lower',
    measure: 'outputJoules',
  },
  'total-energy': {
    label: 'Energy per token, in and out (J)',
    better: 'lower',
    measure: 'totalJoules',
  },
} satisfies Record<string, Axis>;

export function valueOn({ measure, convert }: Axis, point: Point): number | undefined {
  const value = convert ? convert(point.values[measure], point) : point.values[measure];
  return value && value > 0 ? value : undefined;
}

/** These tell the deployments of one server name apart. */
export const DEPLOYMENT_FIELDS = ['suite', 'model', 'hardware', 'gpus', 'request'] as const;

/** A field that one side lacks does not set them apart. A server that crashed never reported its model. */
function isSameDeployment(a: Point, b: Point): boolean {
  return DEPLOYMENT_FIELDS.every((field) => !a[field] || !b[field] || a[field] === b[field]);
}

/** Keeps the latest result of each cell and deployment, even if it failed. `points` are newest first. */
export function latestOf(points: Point[]): Point[] {
  const kept = new Memo<Point[]>();
  const isOneRun = points.every(({ run }) => run === points[0]?.run);
  const latest = points.filter((point) => {
    if (point.isOfOtherCommit && !isOneRun) return false;
    const newer = kept.get([point.server, point.workload, loadId(point.load)], () => []);
    if (point.verdict === 'skipped' || newer.some((other) => isSameDeployment(other, point)))
      return false;
    newer.push(point);
    return true;
  });

  const byServer = groupBy(latest, ({ server }) => server);
  const failing = new Set(latest.filter(isFailed).map(({ server }) => server));
  return latest.map((point) => {
    if (!failing.has(point.server) || isFailed(point)) return point;
    const own = byServer.get(point.server)?.filter((other) => isSameDeployment(other, point)) ?? [];
    const hasFailedSince = own.filter(({ run }) => run === own[0]?.run).every(isFailed);
    return hasFailedSince ? { ...point, hasFailedSince } : point;
  });
}

function isFailed({ verdict }: Point): boolean {
  return verdict === 'failed';
}

/**
 * An imported workload without a name is named after its mean lengths, which vary within a sweep.
 * The name is parsed because a stored cell does not say whether its name was generated, and an
 * InferenceX result has its lengths nowhere else.
 */
const BY_LENGTHS = /^([\d,]+) in, ([\d,]+) out$/;
const SAME_LENGTHS = 1.1;

/** Gives one name to workloads whose lengths are within that ratio, so that a sweep is one curve. */
export function withSweepsJoined(points: Point[]): Point[] {
  const named = [...new Set(points.map(({ workload }) => workload))].flatMap((name) => {
    const lengths = BY_LENGTHS.exec(name)
      ?.slice(1)
      .map((length) => Number(length.replaceAll(',', '')));
    return lengths ? { name, input: lengths[0] ?? 0, output: lengths[1] ?? 0 } : [];
  });
  named.sort((a, b) => a.input - b.input || a.output - b.output);

  const isNear = (a: number, b: number): boolean => Math.max(a, b) <= SAME_LENGTHS * Math.min(a, b);
  const leaders: typeof named = [];
  const joined = new Map<string, string>();
  for (const own of named) {
    const leader = leaders.findLast(
      ({ input, output }) => isNear(input, own.input) && isNear(output, own.output),
    );
    if (!leader) leaders.push(own);
    else for (const { name } of [leader, own]) joined.set(name, `about ${leader.name}`);
  }
  return points.map((point) => {
    const workload = joined.get(point.workload);
    return workload ? { ...point, workload } : point;
  });
}
