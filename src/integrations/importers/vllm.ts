/**
 * Reads the results of `vllm bench serve`, and of the clients that descend from it: InferenceX's
 * and SGLang's `bench_serving`.
 */

import * as z from 'zod';
import { UsageError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import { VERDICTS } from '../../core/schema/run.ts';
import type { Load } from '../../core/schema/settings.ts';
import {
  dateOf,
  distributionOf,
  loadFrom,
  numberAt,
  perSecond,
  scaled,
  sumOf,
  textAt,
} from './fields.ts';
import { type Foreign, type Source, UNKNOWN_TOOL } from './foreign.ts';

const NAMES = {
  ttft_ms: ['ttft'],
  tpot_ms: ['tpot'],
  itl_ms: ['itl'],
  e2e_ms: ['e2el', 'e2e_latency'],
};

/** A key that ends in `_ms` holds milliseconds. Without that ending, only InferenceX's unit is known. */
export function latenciesOf(data: JsonObject, isInferenceX: boolean): Metrics {
  const entries = Object.entries(NAMES).map(([ours, theirs]) => [
    ours,
    distributionOf((statistic) =>
      (statistic === 'p50' ? ['median', 'p50'] : [statistic])
        .flatMap((prefix) => theirs.map((name) => `${prefix}_${name}`))
        .map(
          (key) =>
            numberAt(data, `${key}_ms`) ??
            (isInferenceX ? scaled(numberAt(data, key), 1000) : undefined),
        )
        .find((value) => value !== undefined),
    ),
  ]);
  return Object.fromEntries(entries);
}

/**
 * Reads from a name like `glm5_fp8_vllm_tp8_isl1024_osl128_conc4.json` what the file's content does
 * not say.
 */
function factsInName(fileName: string): Pick<Foreign, 'server' | 'workload' | 'labels'> {
  const [, server, input, output] = /^(.+)_isl(\d+)_osl(\d+)_conc\d+\.json$/.exec(fileName) ?? [];
  if (!server) return {};
  const gpus = /(?:^|_)(?:tp|tep|dep)(\d+)(?:_|$)/.exec(server)?.[1];
  const precision = /(?:^|_)((?:fp|int|bf)\d+)_/.exec(server)?.[1];
  return {
    server,
    workload: `D(${input},${output})`,
    labels: { gpus: gpus ? Number(gpus) : undefined, precision },
  };
}

function toolOf(data: JsonObject): Pick<Foreign, 'tool' | 'definitions'> {
  const has = (...keys: string[]): boolean => keys.every((key) => key in data);
  if (has('total_output_tokens_retokenized', 'backend', 'dataset_name'))
    return { tool: 'SGLang bench_serving', definitions: 'SGLang' };
  if (!has('model_id', 'num_prompts')) return UNKNOWN_TOOL;
  const isInferenceX =
    has('benchmark_start_time_unix') || has('median_ttft') || has('best_of', 'p99.9_ttft_ms');
  return { tool: isInferenceX ? 'InferenceX' : 'vllm bench serve', definitions: 'vLLM' };
}

/** A ramp, and SGLang's rate of "trace", have no single load. */
function loadOf({ request_rate, max_concurrency, ramp_up_strategy }: JsonObject): Load | undefined {
  if (ramp_up_strategy) return undefined;
  // SGLang writes an endless rate as Infinity, which is read as null.
  if (request_rate === 'inf' || request_rate === null)
    return (max_concurrency ?? null) === null ? {} : loadFrom(max_concurrency);
  return loadFrom(
    max_concurrency,
    typeof request_rate === 'string' ? Number(request_rate) : request_rate,
  );
}

/** SGLang lists each request's error only with `--output-details`, and has no count of them. */
function failuresOf(data: JsonObject, ok: number): number | undefined {
  const sent = numberAt(data, 'num_prompts') ?? numberAt(data, 'errors', 'length');
  return numberAt(data, 'failed') ?? (sent !== undefined && sent >= ok ? sent - ok : undefined);
}

const AUDIT = z.object({
  verdict: z.enum(VERDICTS),
  findings: z.array(
    z.object({
      code: z.string(),
      severity: z.enum(['note', 'suspect', 'invalid', 'failed', 'skipped']),
      message: z.string(),
    }),
  ),
  simulated: z.boolean(),
});

export function auditOf({ tokendyno }: JsonObject, { name }: Source): Foreign['audit'] {
  const { data, success } = AUDIT.optional().safeParse(tokendyno);
  if (!success) throw new UsageError(`${name} is damaged: its "tokendyno" is not an audit.`);
  return data;
}

export function readVllm(data: JsonObject, source: Source): Foreign | undefined {
  const ok = numberAt(data, 'completed');
  if (ok === undefined || !('output_throughput' in data)) return undefined;

  const [input, output, durationS] = ['total_input_tokens', 'total_output_tokens', 'duration'].map(
    (key) => numberAt(data, key),
  );
  const outputPerS = numberAt(data, 'output_throughput');
  const tool = toolOf(data);
  const isInferenceX = tool.tool === 'InferenceX';
  // SGLang's older results have no rate of requests or of all tokens.
  const isOlderSglang = tool.definitions === 'SGLang' && !('request_throughput' in data);
  return {
    ...tool,
    model: textAt(data, 'model_id') ?? textAt(data, 'server_info', 'model_path'),
    // The file does not say whether lengths were forced. Replies that ended by themselves would
    // hardly all have one length.
    forced: isInferenceX || (output !== undefined && output % ok === 0),
    load: loadOf(data),
    date: dateOf(textAt(data, 'date')),
    requests: { ok, failed: failuresOf(data, ok) },
    tokens: { input, output },
    durationS,
    metrics: {
      ...latenciesOf(data, isInferenceX),
      requests_per_s: isOlderSglang
        ? perSecond(ok, durationS)
        : numberAt(data, 'request_throughput'),
      output_tokens_per_s: outputPerS,
      total_tokens_per_s: isOlderSglang
        ? perSecond(sumOf(input, output), durationS)
        : (numberAt(data, 'total_token_throughput') ??
          sumOf(numberAt(data, 'input_throughput'), outputPerS)),
      goodput_per_s: numberAt(data, 'request_goodput') ?? numberAt(data, 'request_goodput:'),
    },
    audit: auditOf(data, source),
    ...factsInName(source.name),
  };
}
