/** Lists the figures that each finding puts in doubt. A gate cannot pass on such a figure. */

import type { Statistic } from '../../core/schema/metrics.ts';
import type { Finding } from '../../core/schema/run.ts';

const FIRST_TOKEN = ['ttft_ms', 'first_answer_ms', 'cold_ttft_ms', 'warm_ttft_ms', 'ttft_speedup'];
const PER_TOKEN = ['tpot_ms', 'user_tokens_per_s'];
const WHOLE_REPLY = ['e2e_ms', 'e2e_from_due_ms', 'e2e_interactivity', 'recovery_s'];
/** These follow from when each output event arrived. */
const EVENT_TIMES = ['itl_ms', 'steady_output_tokens_per_s', 'peak_output_tokens_per_s'];
const REQUEST_RATES = [
  'requests_per_s',
  'inputs_per_s',
  'knee_rate_per_s',
  'knee_concurrency',
  'cold_ms_per_request',
  'warm_ms_per_request',
  'round_speedup',
];
const TOTAL_RATES = [
  'input_tokens_per_s',
  'total_tokens_per_s',
  'total_tokens_per_s_per_gpu',
  'cost_per_million_total_tokens',
  'joules_per_total_token',
];
const TOKEN_RATES = [
  ...TOTAL_RATES,
  'output_tokens_per_s',
  'steady_output_tokens_per_s',
  'peak_output_tokens_per_s',
  'output_tokens_per_s_per_gpu',
  'cost_per_million_output_tokens',
  'joules_per_output_token',
];
const SEARCH = ['highest_rate_per_s', 'highest_concurrency'];
const SLO = ['goodput_per_s', 'slo_met_percent'];
const CACHE = ['cache_hit_percent', 'warm_cache_hit_percent', 'server_cache_hit_percent'];
const SERVER_LOAD = [
  'server_running_mean',
  'server_queue_mean',
  'server_queue_max',
  'server_queue_ms',
  'server_prefill_ms',
  'server_decode_ms',
  'server_tokens_per_step',
  'preemptions_per_request',
  'kv_use_max_percent',
  'power_w',
];
const TOKEN_TOTALS = ['tokens.input', 'tokens.output'];

const LATENCIES = [...FIRST_TOKEN, ...PER_TOKEN, ...WHOLE_REPLY, 'itl_ms'];
const RATES = [...REQUEST_RATES, ...TOKEN_RATES];
/** These change with the length of the replies, even where the engine is as fast as before. */
const BY_LENGTH = [...WHOLE_REPLY, ...RATES, ...SLO, ...SEARCH];
const UNDER_LOAD = [...LATENCIES, ...RATES, ...SEARCH, ...SERVER_LOAD];

function statisticsOf(names: string[], statistics: Statistic[]): string[] {
  return names.flatMap((name) => statistics.map((statistic) => `${name}.${statistic}`));
}

interface Doubts {
  /** Each severity lists the metrics, or single statistics of them, that are in doubt. */
  suspect?: string[];
  note?: string[];
  /**
   * The cause may lie in the client or its token counts, so the figures cannot prove the server
   * slow either.
   */
  mayWrongServer?: true;
  /** A busy client or machine causes the finding occasionally, so another trial may be free of it. */
  isTransient?: true;
}

/** A suspect finding that is not listed puts every figure in doubt. */
const DOUBTS: Record<string, Doubts> = {
  // An SLO counts a failed request as a miss. Every other figure leaves it out.
  'failed-requests': { suspect: UNDER_LOAD, note: statisticsOf(LATENCIES, ['max']) },
  'empty-responses': { suspect: UNDER_LOAD },
  'cut-off': {
    suspect: [...UNDER_LOAD, ...SLO],
    note: statisticsOf(LATENCIES, ['mean', 'p90', 'p95', 'p99', 'max']),
  },
  'silent-tail': { suspect: [...EVENT_TIMES, 'first_answer_ms'] },
  'buffered-stream': { suspect: [...FIRST_TOKEN, ...PER_TOKEN, ...EVENT_TIMES, ...SLO, ...SEARCH] },
  'short-output': { suspect: BY_LENGTH },
  'long-output': { suspect: [...BY_LENGTH, 'tokens.output'] },
  'short-input': { suspect: [...FIRST_TOKEN, ...BY_LENGTH] },
  'input-drift': { suspect: [...FIRST_TOKEN, ...BY_LENGTH] },
  'cache-hits': { suspect: [...FIRST_TOKEN, ...BY_LENGTH, ...CACHE] },
  'cache-unchecked': { suspect: [...FIRST_TOKEN, ...BY_LENGTH, ...CACHE] },
  'lagging-gauges': {
    note: SERVER_LOAD.filter((name) => name !== 'power_w'),
    mayWrongServer: true,
  },
  'client-bound': { suspect: [...UNDER_LOAD, ...SLO], mayWrongServer: true, isTransient: true },
  'rate-missed': { suspect: [...UNDER_LOAD, ...SLO], mayWrongServer: true, isTransient: true },
  'machine-differed': { suspect: [...UNDER_LOAD, ...SLO], mayWrongServer: true, isTransient: true },
  drift: { suspect: [...UNDER_LOAD, ...SLO], isTransient: true },
  'token-mismatch': {
    suspect: [
      ...PER_TOKEN,
      ...TOKEN_RATES,
      ...SLO,
      ...SEARCH,
      ...SERVER_LOAD,
      ...TOKEN_TOTALS,
      'server_cache_hit_percent',
      'acceptance_length',
      'counter',
    ],
    mayWrongServer: true,
  },
  'token-conflict': {
    suspect: [
      ...PER_TOKEN,
      ...BY_LENGTH,
      ...EVENT_TIMES,
      ...TOKEN_TOTALS,
      ...CACHE,
      'ideal_cache_hit_percent',
      'first_answer_ms',
    ],
    mayWrongServer: true,
  },
  'metrics-inconsistent': {
    suspect: [...SERVER_LOAD, 'server_cache_hit_percent', 'acceptance_length', 'counter'],
    mayWrongServer: true,
  },
  'estimated-tokens': {
    suspect: [...PER_TOKEN, ...TOKEN_RATES, ...SLO, ...SEARCH, ...TOKEN_TOTALS],
    mayWrongServer: true,
  },
  'assumed-input': { note: [...TOTAL_RATES, 'tokens.input'], mayWrongServer: true },
  'power-devices': {
    note: ['power_w', 'joules_per_output_token', 'joules_per_total_token'],
    mayWrongServer: true,
  },
  'search-unsettled': { suspect: SEARCH, mayWrongServer: true },
};

export function natureOf({ code }: Finding): Pick<Doubts, 'mayWrongServer' | 'isTransient'> {
  return DOUBTS[code] ?? { mayWrongServer: true };
}

/** `metric` is an address such as `ttft_ms.p99`, or a total such as `tokens.input`. */
export function putsInDoubt({ code, severity }: Finding, metric: string): boolean {
  const doubts = DOUBTS[code];
  if (severity !== 'note' && (severity !== 'suspect' || !doubts)) return true;
  return includes(doubts?.[severity] ?? [], metric);
}

export function dependsOnReplyLength(metric: string): boolean {
  return includes(BY_LENGTH, metric);
}

export function dependsOnSlo(metric: string): boolean {
  return includes(SLO, metric);
}

function includes(names: string[], metric: string): boolean {
  const [whole = ''] = metric.split('@');
  return names.some((name) => whole === name || whole.startsWith(`${name}.`));
}
