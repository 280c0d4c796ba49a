import { suggest } from '../base/suggest.ts';

export interface MetricInfo {
  label: string;
  unit: string;
  better: 'lower' | 'higher';
}

/** Metrics with a value for each request or event. They are addressed as `ttft_ms.p99`. */
export const DISTRIBUTIONS = {
  ttft_ms: { label: 'TTFT', unit: 'ms', better: 'lower' },
  first_answer_ms: { label: 'First answer', unit: 'ms', better: 'lower' },
  tpot_ms: { label: 'TPOT', unit: 'ms', better: 'lower' },
  itl_ms: { label: 'ITL', unit: 'ms', better: 'lower' },
  e2e_ms: { label: 'E2E', unit: 'ms', better: 'lower' },
  wait_ms: { label: 'Wait', unit: 'ms', better: 'lower' },
  e2e_from_due_ms: { label: 'Wait+E2E', unit: 'ms', better: 'lower' },
  user_tokens_per_s: { label: 'Per user', unit: 'tok/s', better: 'higher' },
  /** Its percentiles are those of E2E for each output token, inverted, so p90 is the slow tail. */
  e2e_interactivity: { label: 'Interactivity', unit: 'tok/s', better: 'higher' },
  connect_ms: { label: 'Connect', unit: 'ms', better: 'lower' },
  client_delay_ms: { label: 'Client', unit: 'ms', better: 'lower' },
} as const satisfies Record<string, MetricInfo>;

/** These metrics of a trial do not come from its records. A cell has their mean, or the largest value for a maximum. */
export const OBSERVED = {
  highest_rate_per_s: { label: 'Highest', unit: 'req/s', better: 'higher' },
  highest_concurrency: { label: 'Highest', unit: 'users', better: 'higher' },
  server_running_mean: { label: 'Running', unit: 'mean', better: 'higher' },
  server_queue_mean: { label: 'Queue', unit: 'mean', better: 'lower' },
  server_queue_max: { label: 'Queue', unit: 'max', better: 'lower' },
  server_queue_ms: { label: 'Server queue', unit: 'ms', better: 'lower' },
  server_prefill_ms: { label: 'Server prefill', unit: 'ms', better: 'lower' },
  server_decode_ms: { label: 'Server decode', unit: 'ms', better: 'lower' },
  server_tokens_per_step: { label: 'Batch', unit: 'tok/step', better: 'higher' },
  preemptions_per_request: { label: 'Preemptions', unit: 'per request', better: 'lower' },
  kv_use_max_percent: { label: 'KV use', unit: 'max %', better: 'lower' },
  server_cache_hit_percent: { label: 'Server hits', unit: '%', better: 'higher' },
  acceptance_length: { label: 'Acceptance', unit: 'tokens', better: 'higher' },
  power_w: { label: 'Power', unit: 'W', better: 'lower' },
  joules_per_output_token: { label: 'Energy', unit: 'J/output tok', better: 'lower' },
  joules_per_total_token: { label: 'Energy', unit: 'J/total tok', better: 'lower' },
} as const satisfies Record<string, MetricInfo>;

/** A parity check measures these once for a server, and each of its cells and trials has them. */
export const DISTANCES = {
  kl_divergence: { label: 'KL', unit: 'nats', better: 'lower' },
  top_token_agreement_percent: { label: 'Same top', unit: '%', better: 'higher' },
} as const satisfies Record<string, MetricInfo>;

/** Metrics with one value for a trial. */
export const SCALARS = {
  ...OBSERVED,
  ...DISTANCES,
  cache_hit_percent: { label: 'Hits', unit: '%', better: 'higher' },
  ideal_cache_hit_percent: { label: 'Ideal hits', unit: '%', better: 'higher' },
  theoretical_cache_hit_percent: { label: 'Theoretical hits', unit: '%', better: 'higher' },
  cold_ttft_ms: { label: 'Cold TTFT', unit: 'ms', better: 'lower' },
  warm_ttft_ms: { label: 'Warm TTFT', unit: 'ms', better: 'lower' },
  cold_ms_per_request: { label: 'Cold round', unit: 'ms', better: 'lower' },
  warm_ms_per_request: { label: 'Warm round', unit: 'ms', better: 'lower' },
  warm_cache_hit_percent: { label: 'Warm hits', unit: '%', better: 'higher' },
  ttft_speedup: { label: 'TTFT gain', unit: 'times', better: 'higher' },
  round_speedup: { label: 'Round gain', unit: 'times', better: 'higher' },
  output_tokens_per_s_per_gpu: { label: 'Output', unit: 'tok/s/GPU', better: 'higher' },
  total_tokens_per_s_per_gpu: { label: 'Total', unit: 'tok/s/GPU', better: 'higher' },
  cost_per_million_output_tokens: { label: 'Cost', unit: 'per M output', better: 'lower' },
  cost_per_million_total_tokens: { label: 'Cost', unit: 'per M total', better: 'lower' },
  requests_per_s: { label: 'Rate', unit: 'req/s', better: 'higher' },
  inputs_per_s: { label: 'Inputs', unit: '/s', better: 'higher' },
  input_tokens_per_s: { label: 'Input', unit: 'tok/s', better: 'higher' },
  recovery_s: { label: 'Recovery', unit: 's', better: 'lower' },
  knee_rate_per_s: { label: 'Knee', unit: 'req/s', better: 'higher' },
  knee_concurrency: { label: 'Knee', unit: 'users', better: 'higher' },
  sent_per_s: { label: 'Sent', unit: 'req/s', better: 'higher' },
  output_tokens_per_s: { label: 'Output', unit: 'tok/s', better: 'higher' },
  total_tokens_per_s: { label: 'Total', unit: 'tok/s', better: 'higher' },
  steady_output_tokens_per_s: { label: 'Steady', unit: 'tok/s', better: 'higher' },
  peak_output_tokens_per_s: { label: 'Peak', unit: 'tok/s', better: 'higher' },
  goodput_per_s: { label: 'Goodput', unit: 'req/s', better: 'higher' },
  slo_met_percent: { label: 'SLO met', unit: '%', better: 'higher' },
} as const satisfies Record<string, MetricInfo>;

export type DistributionName = keyof typeof DISTRIBUTIONS;
export type ScalarName = keyof typeof SCALARS;

export const STATISTICS = ['mean', 'min', 'p50', 'p90', 'p95', 'p99', 'max'] as const;
export type Statistic = (typeof STATISTICS)[number];

/** Only an imported result lacks any of these. */
export type Distribution = Partial<Record<Statistic | 'n', number>>;

/** A figure without samples is absent, never 0. */
export type Metrics = { [Name in DistributionName]?: Distribution } & {
  [Name in ScalarName]?: number;
} & {
  /** How much each of the server's counters grew, where a gate names it as `counter.NAME`. */
  counter?: Record<string, number>;
};

const INFO = new Map<string, MetricInfo>(Object.entries({ ...DISTRIBUTIONS, ...SCALARS })).set(
  'counter',
  { label: 'Counter', unit: '', better: 'higher' },
);

/** Splits an address such as `ttft_ms.p99@spike`. Its group is a stage, a part, an API, a model or a kind of agent. */
export function partsOfAddress(address: string): {
  name: string;
  statistic?: string;
  group?: string;
} {
  const [, name = '', statistic, group] = /^([^.@]*)(?:\.([^@]*))?(?:@(.*))?$/s.exec(address) ?? [];
  return { name, statistic, group };
}

/** Says what is wrong with an address such as `ttft_ms.p99`, if anything. */
export function checkAddress(address: string): string | undefined {
  const { name, statistic = '', group } = partsOfAddress(address);
  if (group === '') return 'write the name of a stage after the @.';
  if (group && (name === 'counter' || name in OBSERVED || name in DISTANCES))
    return `${name} is measured for a whole load, and not for "${group}".`;
  if (!INFO.has(name)) return `there is no metric "${name}". ${suggest(name, [...INFO.keys()])}`;
  if (name === 'counter')
    return /^[\w:]+$/.test(statistic)
      ? undefined
      : "write counter.NAME, with a name from the server's metrics.";
  if (Object.hasOwn(SCALARS, name))
    return statistic ? `${name} is one number, and has no ${statistic}.` : undefined;
  if (STATISTICS.some((known) => known === statistic)) return undefined;
  return `${name} is a distribution. Write ${name}.p99, or end it with one of ${STATISTICS.join(', ')}.`;
}

export function infoOf(address: string): MetricInfo {
  return INFO.get(partsOfAddress(address).name) as MetricInfo;
}

/** Gives a metric's display name, such as `TTFT p99` or `Output tok/s`. */
export function describeMetric(address: string): string {
  const { label, unit } = infoOf(address);
  const { statistic = unit, group } = partsOfAddress(address);
  return `${label} ${statistic}${group ? ` in ${group}` : ''}`;
}

/** Embeddings have no output, and a reply that comes whole has no first token. */
const SUBSTITUTES: Record<string, string> = {
  output_tokens_per_s: 'inputs_per_s',
  'ttft_ms.p50': 'e2e_ms.p50',
  'ttft_ms.p99': 'e2e_ms.p99',
};

export function withSubstitutes(metrics: string[]): string[] {
  return metrics.flatMap((metric) => [metric, SUBSTITUTES[metric] ?? metric]);
}

/** Gives the metrics of a report that a result has, each with a substitute if its API cannot give it. */
export function shownOf(metrics: string[], has: (metric: string) => unknown): string[] {
  return metrics.flatMap((metric) => withSubstitutes([metric]).find(has) ?? []);
}

/** The figures of a load are also given for each group of these kinds, if it has any. */
export const GROUPINGS = ['stages', 'parts', 'agents', 'apis', 'models', 'turns'] as const;
export type Grouping = (typeof GROUPINGS)[number];

/** Turns are numbered as stages are, so an address never names one. */
const NAMED_GROUPINGS = GROUPINGS.filter((grouping) => grouping !== 'turns');

type Measured = { metrics: Metrics } & Partial<
  Record<Grouping, Record<string, { metrics: Metrics }>>
>;

export function valueAt(measured: Measured, address: string): number | undefined {
  const { name, statistic, group } = partsOfAddress(address);
  const own =
    group === undefined
      ? measured
      : NAMED_GROUPINGS.map((grouping) => measured[grouping]?.[group]).find(Boolean);
  const value = own?.metrics?.[name as keyof Metrics];
  return typeof value === 'object' ? value?.[statistic as Statistic] : value;
}

/** Latencies are singled out because tools agree on throughput, but each times a request in its own way. */
export function isLatency(address: string): boolean {
  return /_ms\b|^(goodput|slo|user_|e2e_)/.test(address);
}

/** Returns 1 if a higher value of the metric is worse, and -1 if a lower one is. */
export function worseningOf(metric: string): 1 | -1 {
  return infoOf(metric).better === 'lower' ? 1 : -1;
}
