/** Options → settings: the one place that holds the defaults. */
import { UsageError } from '../base/errors.ts';
import type { LoadOptions, MeasureOptions, RequestOptions } from './options.ts';
import type { Scenario } from './scenario.ts';
import type { AuditLimits, CellSettings, Load, LoadSettings, RequestSettings } from './settings.ts';

const MINUTE_MS = 60_000;

/** After a duration. */
export const DEFAULT_DRAIN_MS = 2 * MINUTE_MS;

/** The settings of one cell for each combination of rate and concurrency. */
export function resolveSettings(
  scenario: Scenario,
  load: LoadOptions,
  options: RequestOptions & MeasureOptions,
): CellSettings[] {
  const { slo } = options;
  return resolveLoads(load).map((loadSettings) => ({
    scenario: scenario.name,
    tokenizer: options.tokenizer,
    seed: options.seed ?? 0,
    load: loadSettings,
    request: resolveRequest(options),
    slo: slo && { ttft_ms: slo.ttft, tpot_ms: slo.tpot, e2e_ms: slo.e2e },
    audit: resolveAudit(options.audit),
  }));
}

function resolveLoads(options: LoadOptions): LoadSettings[] {
  const { rate: rates, burstiness } = options;
  const arrivals = options.arrivals ?? (burstiness === undefined ? 'poisson' : 'gamma');

  if (!rates && (options.arrivals || burstiness)) {
    throw new UsageError('arrivals and burstiness shape an open loop. Give a rate too.');
  }
  if (rates && options.stagger) {
    throw new UsageError('stagger spreads the users of a closed loop. It does not go with a rate.');
  }
  if ((arrivals === 'gamma') !== (burstiness !== undefined)) {
    throw new UsageError(
      'gamma arrivals and burstiness go together. A burstiness of 1 is Poisson; lower is burstier.',
    );
  }

  const caps = options.concurrency ?? [rates ? undefined : 1];
  const loads: Load[] = (rates ?? [undefined]).flatMap((rate) =>
    caps.map((concurrency) => ({ concurrency, rate })),
  );
  return loads.map((load) => ({
    ...load,
    ...(rates && { arrivals, burstiness }),
    requests: resolveCount(options.requests, load) ?? (options.duration ? undefined : usual(load)),
    duration_ms: options.duration,
    warmup: resolveCount(options.warmup, load) ?? 0,
    stagger_ms: options.stagger ?? 0,
    drain_ms: options.drain,
  }));
}

export function warmUpOf({ warmup, concurrency, rate = 1 }: LoadSettings): LoadSettings {
  const users = Math.min(warmup, concurrency ?? Math.ceil(rate));
  return { concurrency: users, requests: warmup, warmup: 0, stagger_ms: 0 };
}

/** Ten requests for each user or half a minute of arrivals, and never fewer than 20. */
function usual({ concurrency = 1, rate }: Load): number {
  return Math.max(20, rate === undefined ? 10 * concurrency : Math.ceil(30 * rate));
}

function resolveCount(count: LoadOptions['requests'], { concurrency }: Load): number | undefined {
  if (!count?.perUser) return count?.amount;
  if (concurrency === undefined) {
    throw new UsageError(`"${count.amount}x" multiplies the concurrency, and none is given.`);
  }
  return count.amount * concurrency;
}

export function resolveRequest(options: RequestOptions): RequestSettings {
  return {
    api: options.api ?? 'chat',
    temperature: options.temperature ?? 0,
    ignore_eos: options.ignoreEos,
    body: options.body ?? {},
    timeouts: {
      request_ms: options.timeout ?? 60 * MINUTE_MS,
      first_token_ms: options.firstTokenTimeout ?? 10 * MINUTE_MS,
      stall_ms: options.stallTimeout ?? 5 * MINUTE_MS,
    },
  };
}

export function resolveAudit(limits: MeasureOptions['audit'] = {}): AuditLimits {
  return {
    failed_requests: limits['failed-requests'] ?? 0.001,
    failed_requests_invalid: limits['failed-requests-invalid'] ?? 0.05,
    silent_tail: limits['silent-tail'] ?? 0.01,
    buffered_stream: limits['buffered-stream'] ?? 0.1,
    short_output: limits['short-output'] ?? 0.01,
    input_drift: limits['input-drift'] ?? 0.01,
    cache_hits: limits['cache-hits'] ?? 0.05,
    client_bound: limits['client-bound'] ?? 0.05,
    client_bound_delay_ms: limits['client-bound-delay'] ?? 5,
    rate_missed: limits['rate-missed'] ?? 0.05,
    rate_missed_lag_ms: limits['rate-missed-lag'] ?? 50,
  };
}
