/** Says when `vllm bench serve` would send each request. */

import { UsageError } from '../../core/base/errors.ts';
import type { BenchOptions } from './measure.ts';
import { isSelfTimed, type ServeFlags } from './serve-flags.ts';
import { type Ramp, stagesOf } from './serve-ramp.ts';

/** As in vLLM, the two rates mean nothing without a strategy. */
export function rampOf(flags: ServeFlags, requests: number): Ramp | undefined {
  const { rampUpStrategy: strategy, rampUpStartRps: startRps, rampUpEndRps: endRps } = flags;
  if (!strategy) return undefined;
  if (Number.isFinite(flags.requestRate))
    throw new UsageError('--ramp-up-strategy sets the rate, so leave --request-rate out.');
  if (startRps === undefined || endRps === undefined)
    throw new UsageError('--ramp-up-strategy needs --ramp-up-start-rps and --ramp-up-end-rps.');
  if (startRps > endRps)
    throw new UsageError('--ramp-up-start-rps must not be above --ramp-up-end-rps.');
  return { strategy, startRps, endRps, requests };
}

export function paceOf(flags: ServeFlags, requests: number): BenchOptions {
  const { requestRate: rate, burstiness, maxConcurrency: concurrency } = flags;
  const ramp = rampOf(flags, requests);
  if (isSelfTimed(flags)) return { speed: 1, concurrency };
  if (!ramp && !Number.isFinite(rate))
    return { concurrency: Math.min(concurrency ?? requests, requests) };
  return {
    ...(ramp ? { stages: stagesOf(ramp, burstiness) } : { rate }),
    concurrency,
    ...(Number.isFinite(burstiness)
      ? burstiness !== 1 && { burstiness }
      : { arrivals: 'constant' }),
  };
}
