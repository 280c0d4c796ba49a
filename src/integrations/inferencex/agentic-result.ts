/** Writes a replay's result in InferenceX's agentic format, whose times are seconds. */

import { mapValues, pick, sumBy } from 'es-toolkit';
import type { JsonObject } from '../../core/base/json.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import { tpotMs } from '../../measure/metrics/request.ts';
import { type Measured, statisticsOf } from '../drop-ins/measure.ts';

type Statistics = Partial<Record<'mean' | 'p50' | 'p75' | 'p90' | 'p95' | 'std', number>>;

function distributionOf(values: number[]): Statistics {
  const found = statisticsOf(values);
  if (!found) return {};
  const percentiles = mapValues({ p50: 50, p75: 75, p90: 90, p95: 95 }, found.percentile);
  return { mean: found.mean, ...percentiles, std: found.deviation };
}

/** Each statistic is that of the seconds for a token, inverted, so p90 is the slow tail. */
function interactivityOf(secondsPerToken: number[]): Statistics {
  return {
    ...mapValues(distributionOf(secondsPerToken), (seconds) => seconds && 1 / seconds),
    std: distributionOf(secondsPerToken.map((seconds) => 1 / seconds)).std,
  };
}

function fractionOf(percent: number | undefined): number | null {
  return percent === undefined ? null : percent / 100;
}

/** Describes the deployment from the variables that a launcher is given. */
function deploymentOf(env: Environment): { fields: JsonObject; gpus: number } {
  const size = (name: string, otherwise = 1): number => Number(env[name] || otherwise);
  const sizesOf = (role: string) => ({
    tp: size(`${role}TP`),
    pp: size(`${role}PP_SIZE`),
    dcp_size: size(`${role}DCP_SIZE`),
    pcp_size: size(`${role}PCP_SIZE`),
    ep: size(role ? `${role}EP` : 'EP_SIZE'),
    dp_attention: env[role ? `${role}DP_ATTN` : 'DP_ATTENTION'] || 'false',
  });
  const replicaGpus = (role: string): number =>
    size(`${role}TP`, 0) *
    size(`${role}PP_SIZE`) *
    size(`${role}PCP_SIZE`) *
    size(`${role}DWDP_SIZE`);
  if (env.IS_MULTINODE !== 'true')
    return { fields: env.TP ? sizesOf('') : {}, gpus: replicaGpus('') };

  const roles = ['prefill', 'decode'].map((name) => {
    const role = `${name.toUpperCase()}_`;
    const workers = size(`${role}NUM_WORKERS`, 0);
    const gpus = workers * replicaGpus(role);
    const own = Object.entries({ num_workers: workers, ...sizesOf(role) });
    const fields = own.map(([key, value]) => [`${name}_${key}`, value]);
    return { gpus, fields: [...fields, [`num_${name}_gpu`, gpus]] };
  });
  return {
    fields: Object.fromEntries(roles.flatMap(({ fields }) => fields)),
    gpus: sumBy(roles, ({ gpus }) => gpus),
  };
}

function throughputOf(ok: RequestRecord[], gpus: number): JsonObject {
  const startMs = ok.reduce((ms, { written_ms }) => Math.min(ms, written_ms), Infinity);
  const endMs = ok.reduce((ms, { written_ms, e2e_ms }) => Math.max(ms, written_ms + e2e_ms), 0);
  const seconds = (endMs - startMs) / 1000;
  if (seconds <= 0) return {};

  const input = sumBy(ok, ({ tokens }) => tokens.input ?? 0) / seconds;
  const output = sumBy(ok, ({ tokens }) => tokens.output ?? 0) / seconds;
  const rates = { input, output, total: input + output };
  const perGpu = Object.entries(rates).map(([side, rate]) => [`${side}_tput_tps`, rate / gpus]);
  return {
    ...mapValues(rates, (rate) => ({ tokens_per_second: rate })),
    duration_seconds: seconds,
    per_gpu: gpus > 0 ? Object.fromEntries(perGpu) : {},
  };
}

export function agenticResultOf(
  { cell, records }: Measured,
  dataset: JsonObject,
  env: Environment,
): JsonObject {
  const { metrics, requests } = cell;
  const ok = records.filter(({ status }) => status === 'ok');
  const secondsOf = (msOf: (record: RequestRecord) => number | undefined): number[] =>
    ok.flatMap((record) => msOf(record) || []).map((ms) => ms / 1000);
  const tpots = secondsOf(tpotMs);
  const lengthsOf = (side: 'input' | 'output'): Statistics =>
    distributionOf(ok.flatMap(({ tokens }) => tokens[side] ?? []));
  const { fields, gpus } = deploymentOf(env);
  const total = requests.ok + requests.failed;

  return {
    hw: env.RUNNER_TYPE ?? '',
    conc: cell.load.concurrency,
    image: env.IMAGE ?? '',
    recipe_fingerprint: env.RECIPE_FINGERPRINT ?? '',
    model: env.MODEL || cell.trials[0]?.engine.model,
    infmax_model_prefix: env.MODEL_PREFIX ?? '',
    framework: env.FRAMEWORK ?? '',
    precision: env.PRECISION ?? '',
    spec_decoding: env.SPEC_DECODING || 'none',
    disagg: env.DISAGG === 'true',
    scenario_type: 'agentic-coding',
    is_multinode: env.IS_MULTINODE === 'true',
    ...fields,
    num_gpus: gpus || undefined,
    kv_offloading: env.KV_OFFLOADING || 'none',
    kv_offload_backend: env.KV_OFFLOAD_BACKEND ? { name: env.KV_OFFLOAD_BACKEND } : null,
    allocated_cpu_dram_gb: Number(env.TOTAL_CPU_DRAM_GB || 0),
    dataset,
    // Our warm-up leaves no records, so the totals have none to drop.
    num_requests_total: total,
    num_requests_successful: requests.ok,
    request_accounting: {
      records_total: total,
      records_profiled: requests.ok,
      records_dropped_total: requests.failed,
      records_warmup_dropped: 0,
      records_error_dropped: requests.failed,
      error_categories: requests.failed_by_cause,
    },
    request_metrics: {
      latency: {
        ttft: distributionOf(secondsOf(({ ttft_ms }) => ttft_ms)),
        e2el: distributionOf(secondsOf(({ e2e_ms }) => e2e_ms)),
        itl: distributionOf(tpots),
        tpot: distributionOf(tpots),
        intvty: interactivityOf(tpots),
        e2e_norm_intvty: interactivityOf(
          secondsOf(({ e2e_ms, tokens }) => tokens.output && e2e_ms / tokens.output),
        ),
      },
      tokens: { input: lengthsOf('input'), output_actual: lengthsOf('output') },
      throughput: throughputOf(ok, gpus),
      cache: { theoretical_cache_hit_rate: fractionOf(metrics.theoretical_cache_hit_percent) },
    },
    server_metrics: {
      cache: {
        overall_cache_hit_rate: fractionOf(
          metrics.server_cache_hit_percent ?? metrics.cache_hit_percent,
        ),
      },
    },
    tokendyno: pick(cell, ['verdict', 'findings', 'simulated']),
  };
}
