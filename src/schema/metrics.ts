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

export interface Distribution {
  n: number;
  mean: number;
  min: number;
  p50: number;
  p90: number;
  p95: number;
  p99: number;
  max: number;
}

export type Statistic = Exclude<keyof Distribution, 'n'>;

/** A figure without samples is absent, never 0. */
export type Metrics = { [Name in DistributionName]?: Distribution } & {
  [Name in ScalarName]?: number;
};
