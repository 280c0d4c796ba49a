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
  connect_ms: { label: 'Connect', unit: 'ms', better: 'lower' },
  client_delay_ms: { label: 'Client', unit: 'ms', better: 'lower' },
} as const satisfies Record<string, MetricInfo>;

/** Metrics with one value for a trial. */
export const SCALARS = {
  requests_per_s: { label: 'Rate', unit: 'req/s', better: 'higher' },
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
};

const INFO = new Map<string, MetricInfo>(Object.entries({ ...DISTRIBUTIONS, ...SCALARS }));

/** What is wrong with an address such as `ttft_ms.p99`, if anything. */
export function checkAddress(address: string): string | undefined {
  const [name = '', ...rest] = address.split('.');
  const statistic = rest.join('.');
  if (!INFO.has(name)) return `there is no metric "${name}". ${suggest(name, [...INFO.keys()])}`;
  if (Object.hasOwn(SCALARS, name))
    return statistic ? `${name} is one number, and has no ${statistic}.` : undefined;
  if (STATISTICS.some((known) => known === statistic)) return undefined;
  return `${name} is a distribution. Write ${name}.p99, or end it with one of ${STATISTICS.join(', ')}.`;
}

export function infoOf(address: string): MetricInfo {
  return INFO.get(address.split('.')[0] ?? '') as MetricInfo;
}

export function valueAt(metrics: Metrics, address: string): number | undefined {
  const [name, statistic] = address.split('.') as [keyof Metrics, Statistic];
  const value = metrics[name];
  return typeof value === 'object' ? value?.[statistic] : value;
}

/** Tools agree on throughput, and each times a request in its own way. */
export function isLatency(address: string): boolean {
  return address.includes('.') || /^(goodput|slo)/.test(address);
}
