/** Reads InferenceX's aggregate files, which hold rates for one GPU and latencies in seconds. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Distribution } from '../../core/schema/metrics.ts';
import {
  distributionOf,
  loadFrom,
  numberAt,
  perSecond,
  scaled,
  textAt,
  totalOf,
} from './fields.ts';
import type { Foreign, Source } from './foreign.ts';
import { auditOf, latenciesOf } from './vllm.ts';

export function readInferenceX(data: JsonObject, source: Source): Foreign | undefined {
  const totalPerGpu = numberAt(data, 'tput_per_gpu');
  const namesDeployment = 'hw' in data || 'framework' in data || 'infmax_model_prefix' in data;
  if (!namesDeployment || !('tput_per_gpu' in data || data.request_metrics)) return undefined;

  const count = (key: string): number => numberAt(data, key) ?? 1;
  const [prefillGpus = 0, decodeGpus = 0] = ['num_prefill_gpu', 'num_decode_gpu'].map((key) =>
    numberAt(data, key),
  );
  const gpus =
    prefillGpus + decodeGpus ||
    numberAt(data, 'num_gpus') ||
    scaled(numberAt(data, 'tp'), count('pp') * count('pcp_size')) ||
    undefined;
  const isSplit = String(data.disagg) === 'true' && prefillGpus > 0 && decodeGpus > 0;

  const topologyOf = (role: string): string =>
    [
      role && `${role[0]}${count(`${role}num_workers`)}x`,
      `tp${count(`${role}tp`)}`,
      count(`${role}ep`) > 1 && `ep${count(`${role}ep`)}`,
      String(data[`${role}dp_attention`]) === 'true' && 'dpa',
    ]
      .filter(Boolean)
      .join('');
  const names = ['infmax_model_prefix', 'precision', 'hw', 'framework', 'spec_decoding'].map(
    (key) => textAt(data, key),
  );
  const topology = ('prefill_tp' in data ? ['prefill_', 'decode_'] : ['']).map(topologyOf);
  const [, precision, hardware] = names;
  // Earlier results name the backend in a string.
  const offloading =
    textAt(data, 'kv_offload_backend', 'name') ?? textAt(data, 'kv_offload_backend');

  return {
    tool: 'InferenceX',
    definitions: 'vLLM',
    model: textAt(data, 'model'),
    forced: true,
    server: [...names, ...topology, offloading].filter((name) => name && name !== 'none').join('-'),
    workload: data.isl && data.osl ? `${data.isl} in, ${data.osl} out` : undefined,
    load: loadFrom(data.conc),
    tokens: {},
    labels: {
      hardware,
      precision,
      gpus,
      ...(isSplit && { 'prefill-gpus': prefillGpus, 'decode-gpus': decodeGpus }),
    },
    metrics: {
      ...latenciesOf(data, true),
      total_tokens_per_s: scaled(totalPerGpu, gpus),
      output_tokens_per_s: scaled(
        numberAt(data, 'output_tput_per_gpu'),
        isSplit ? decodeGpus : gpus,
      ),
    },
    audit: auditOf(data, source),
    ...(totalPerGpu === undefined && 'request_metrics' in data && agenticOf(data)),
  };
}

/** The total includes the warm-up, and so does the count of errors. Neither belongs to the measurement. */
function failuresOf(data: JsonObject, ok: number): number | undefined {
  const total = numberAt(data, 'num_requests_total');
  const warmUps = numberAt(data, 'request_accounting', 'records_warmup_dropped');
  if (total !== undefined && warmUps !== undefined) return Math.max(0, total - warmUps - ok);
  return (
    numberAt(data, 'request_accounting', 'records_error_dropped') ?? (total === ok ? 0 : undefined)
  );
}

/** Agentic jobs are measured by AIPerf, whose ITL is a time per output token. */
function agenticOf({ request_metrics: own, ...data }: JsonObject): Partial<Foreign> {
  const latency = (name: string, factor = 1000): Distribution | undefined =>
    distributionOf((statistic) => scaled(numberAt(own, 'latency', name, statistic), factor));
  const rate = (name: string): number | undefined =>
    numberAt(own, 'throughput', name, 'tokens_per_second');
  const ok = numberAt(data, 'num_requests_successful');
  const tokens = (name: string): number | undefined =>
    totalOf(numberAt(own, 'tokens', name, 'mean'), ok);
  const durationS = numberAt(own, 'throughput', 'duration_seconds');
  const hitPercent = (cache: unknown, name: string): number | undefined =>
    scaled(numberAt(cache, 'cache', `${name}_cache_hit_rate`), 100);
  return {
    definitions: 'AIPerf',
    workload: 'agentic',
    requests: ok === undefined ? undefined : { ok, failed: failuresOf(data, ok) },
    tokens: { input: tokens('input'), output: tokens('output_actual') },
    durationS,
    metrics: {
      ttft_ms: latency('ttft'),
      tpot_ms: latency('tpot'),
      e2e_ms: latency('e2el'),
      e2e_interactivity: latency('e2e_norm_intvty', 1),
      requests_per_s: perSecond(ok, durationS),
      output_tokens_per_s: rate('output'),
      total_tokens_per_s: rate('total'),
      theoretical_cache_hit_percent: hitPercent(own, 'theoretical'),
      server_cache_hit_percent: hitPercent(data.server_metrics, 'overall'),
    },
  };
}
