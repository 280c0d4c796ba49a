/** The limits that requests and trials are held to. */

import { formatPercent } from '../format/numbers.ts';
import { DEFAULT_DRIFT, TOLERATED_FAILURES } from '../schema/settings.ts';
import { keysOf } from './keys.ts';
import { respelt } from './metric-names.ts';
import { type Given, group, option } from './option.ts';
import { latency, pairs, percent } from './values.ts';

const limit = latency.refine((ms) => ms > 0, 'must be longer than 0s.');

export const SLOS = group('Under `slo`', [], {
  ttft: option(limit, 'From when a request was due to its first token.'),
  tpot: option(limit, 'For each token after the first.'),
  e2e: option(limit, 'From when a request was due to its end.'),
});

const slos = keysOf({
  ...SLOS,
  ttft_ms: option(limit, 'The same as ttft.'),
  tpot_ms: option(limit, 'The same as tpot.'),
  e2e_ms: option(limit, 'The same as e2e.'),
}).transform(
  (written, context): Given<typeof SLOS> =>
    respelt<number>((name) => name.replace(/_ms$/, ''))(written, context),
);

/** Each limit is named after its finding, which docs/audit.md defines. */
export const AUDIT_LIMITS = group('Under `audit`', [], {
  'failed-requests': option(percent, 'Failed requests that make a trial suspect.', {
    default: formatPercent(TOLERATED_FAILURES),
  }),
  'failed-requests-invalid': option(percent, 'Those that make it invalid.', { default: '5%' }),
  'silent-tail': option(percent, 'Replies whose output stops early.', { default: '1%' }),
  'buffered-stream': option(percent, 'Replies whose events come together.', { default: '10%' }),
  'short-output': option(percent, 'Forced tokens that are missing.', { default: '1%' }),
  'input-drift': option(percent, 'The gap between planned and counted input.', { default: '1%' }),
  'cache-hits': option(percent, 'Input that comes from a cache unplanned.', { default: '5%' }),
  'client-bound': option(percent, "The client's delay, as a share of TTFT.", { default: '5%' }),
  'client-bound-delay': option(latency, "The client's delay that is let pass.", { default: '5ms' }),
  'token-mismatch': option(percent, 'The gap between usage and counters.', { default: '1%' }),
  'rate-missed': option(percent, 'Late arrivals, or idle time of users.', { default: '5%' }),
  'rate-missed-lag': option(latency, 'The delay that makes an arrival late.', { default: '50ms' }),
  // It has no `default`, so a cell's stored settings hold it only if the user has set it.
  drift: option(percent, 'The change in TPOT or TTFT during a trial.', {
    otherwise: formatPercent(DEFAULT_DRIFT),
  }),
});

export const AUDIT = group('Audit', ['bench', 'suite', 'workload'], {
  // vLLM's client writes an SLO with a colon.
  slo: option(pairs(slos, 'ttft=500ms', /[:=]/), 'Limits for goodput, like ttft=500ms.'),
  audit: option(
    pairs(keysOf(AUDIT_LIMITS), 'silent-tail=5%'),
    'Limits of findings, like silent-tail=5%.',
  ),
});
