/** Writes the result file and the table of `vllm bench serve`, as of its version 0.35. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { omit, pick } from 'es-toolkit';
import { type JsonObject, parseObject, withoutPythonNumbers } from '../../core/base/json.ts';
import { withoutSecrets } from '../../core/base/known-secrets.ts';
import { checkOutput } from '../../core/base/output-file.ts';
import { readTextFile, writeTextFile } from '../../core/base/text-file.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import { tpotMs, waitMs } from '../../measure/metrics/request.ts';
import { localTimeOf, type Measured, stampOf, statisticsOf } from './measure.ts';
import { fileOf } from './serve-files.ts';
import {
  backendOf,
  generates,
  isSelfTimed,
  LATENCIES,
  type Latency,
  type ServeFlags,
} from './serve-flags.ts';
import { rampOf } from './serve-pace.ts';
import { rateAt } from './serve-ramp.ts';
import { speculationOf } from './serve-speculation.ts';

const SAMPLES_MS: Record<Latency, (record: RequestRecord) => number[]> = {
  ttft: (record) => [record.ttft_ms ?? record.e2e_ms],
  tpot: (record) => [tpotMs(record) ?? []].flat(),
  itl: (record) => record.gaps_us.map((gap) => gap / 1000),
  e2el: (record) => [record.e2e_ms],
};

const HEADINGS: Record<Latency, string> = {
  ttft: 'Time to First Token',
  tpot: 'Time per Output Token (excl. 1st token)',
  itl: 'Inter-token Latency',
  e2el: 'End-to-end Latency',
};

/** vLLM's file for embeddings or rerank lacks these keys. */
const OF_GENERATING = [
  ...['failed', 'total_output_tokens', 'request_goodput', 'output_throughput', 'rtfx'],
  ...['max_output_tokens_per_s', 'max_concurrent_requests'],
  ...['output_lens', 'ttfts', 'itls', 'start_times', 'generated_texts'],
];

const TABLE_WIDTH = 50;
const MAX_FILE_MIB = 500;

function percentilesOf({ metricPercentiles, variant }: ServeFlags): number[] {
  return metricPercentiles ?? (variant === 'vllm' ? [99] : [90, 99, 99.9]);
}

/** vLLM reports the latencies of tokens only if it has a tokenizer. */
function latenciesIn(flags: ServeFlags): Latency[] {
  const wanted = flags.percentileMetrics ?? (generates(flags) ? ['ttft', 'tpot', 'itl'] : ['e2el']);
  const hasTokens = generates(flags) && !flags.skipTokenizerInit;
  return LATENCIES.filter((name) => wanted.includes(name) && (hasTokens || name === 'e2el'));
}

/**
 * Like vLLM, this writes 0 for a figure without samples, and leaves the wait for a free slot out of
 * goodput.
 */
export function resultOf(flags: ServeFlags, measured: Measured): JsonObject {
  const { cell, records } = measured;
  const { variant, goodput, requestRate, burstiness } = flags;
  const { requests, tokens, metrics, duration_s: duration = 0 } = cell;
  const [trial] = cell.trials;
  const ok = records.filter(({ status }) => status === 'ok');
  const isGood = (record: RequestRecord): boolean =>
    (['ttft', 'tpot', 'e2el'] as const).every((name) =>
      SAMPLES_MS[name](record).every((ms) => ms <= (goodput?.[name] ?? ms)),
    );
  const requestGoodput = goodput ? ok.filter(isGood).length / (duration || 1) : null;
  const model = flags.model ?? trial?.engine.model;
  const startS = Date.parse(trial?.started_at ?? '') / 1000;

  const latencies = latenciesIn(flags).flatMap((name) => {
    const found = statisticsOf(ok.flatMap(SAMPLES_MS[name]));
    return [
      ['mean', found?.mean],
      ['median', found?.percentile(50)],
      ['std', found?.deviation],
      ...percentilesOf(flags).map((percent) => [`p${percent}`, found?.percentile(percent)]),
    ].map(([statistic, value = 0]) => [`${statistic}_${name}_ms`, value]);
  });
  const own =
    variant === 'vllm'
      ? {
          endpoint_type: backendOf(flags),
          label: flags.label ?? null,
          failed: requests.sent - requests.ok,
          request_goodput: requestGoodput,
          latencies: records.map((record) => record.e2e_ms / 1000),
          queue_times: records.map((record) => waitMs(record) / 1000),
          max_output_tokens_per_s: metrics.peak_output_tokens_per_s ?? tokens.output,
          max_concurrent_requests: requests.peak_in_flight ?? 0,
          rtfx: 0,
          ...speculationOf(metrics),
        }
      : {
          best_of: 1,
          'request_goodput:': requestGoodput,
          benchmark_start_time_unix: startS,
          benchmark_end_time_unix: startS + duration,
        };
  const result: JsonObject = {
    date: stampOf(new Date()),
    backend: backendOf(flags),
    model_id: model,
    tokenizer_id: flags.skipTokenizerInit ? null : (flags.tokenizer ?? model),
    num_prompts: flags.numPrompts,
    ...withoutSecrets({ metadata: flags.metadata }).metadata,
    request_rate: Number.isFinite(requestRate) ? requestRate : 'inf',
    burstiness: Number.isFinite(burstiness) ? burstiness : 'inf',
    max_concurrency: flags.maxConcurrency ?? null,
    ...rampKeysOf(flags, measured),
    duration,
    completed: requests.ok,
    total_input_tokens: tokens.input,
    total_output_tokens: tokens.output,
    request_throughput: metrics.requests_per_s ?? 0,
    output_throughput: metrics.output_tokens_per_s ?? 0,
    total_token_throughput: metrics.total_tokens_per_s ?? 0,
    ...own,
    ...(flags.saveDetailed && detailsOf(records)),
    ...Object.fromEntries(latencies),
  };
  if (generates(flags)) return result;
  return {
    ...omit(result, OF_GENERATING),
    total_input_sequences: cell.inputs?.count ?? 0,
    input_sequence_throughput: metrics.inputs_per_s ?? 0,
    total_token_throughput: metrics.input_tokens_per_s ?? 0,
  };
}

/** Each whole rate has an event, at the time of the first request that reached it. */
function rampKeysOf(flags: ServeFlags, { cell, records }: Measured): JsonObject {
  const ramp = rampOf(flags, cell.requests.sent);
  if (!ramp) return {};
  const startMs = Date.parse(cell.trials[0]?.started_at ?? '');
  const eventAt = (rps: number, ms: number): JsonObject => ({
    rps,
    timestamp: localTimeOf(new Date(startMs + ms)),
  });
  const events = [eventAt(ramp.startRps, 0)];
  for (const [index, { due_ms }] of isSelfTimed(flags) ? [] : records.entries()) {
    while (ramp.startRps + events.length <= rateAt(ramp, index))
      events.push(eventAt(ramp.startRps + events.length, due_ms));
  }
  return {
    ramp_up_strategy: ramp.strategy,
    ramp_up_start_rps: ramp.startRps,
    ramp_up_end_rps: ramp.endRps,
    rps_change_events: events,
  };
}

/**
 * Gives the key that brings the audit to whoever imports the file. A file for vLLM's scripts keeps to vLLM's keys,
 * unless a launcher writes it, which is told its result's name in `RESULT_FILENAME`.
 */
export function auditOf({ variant }: ServeFlags, { cell }: Measured, env: Environment): JsonObject {
  if (variant === 'vllm' && !env.RESULT_FILENAME) return {};
  return { tokendyno: pick(cell, ['verdict', 'findings', 'simulated']) };
}

function detailsOf(records: RequestRecord[]): JsonObject {
  return {
    input_lens: records.map(({ tokens }) => tokens.input),
    output_lens: records.map(({ tokens, status }) => (status === 'ok' ? tokens.output : 0)),
    ttfts: records.map(({ ttft_ms = 0 }) => ttft_ms / 1000),
    itls: records.map(({ gaps_us }) => gaps_us.map((gap) => gap / 1e6)),
    start_times: records.map(({ written_ms }) => written_ms / 1000),
    generated_texts: records.map(() => ''),
    errors: records.map(({ error, status }) => error?.message ?? (status === 'ok' ? '' : status)),
  };
}

export function tableOf(flags: ServeFlags, result: JsonObject, { cell }: Measured): string {
  const isVllm = flags.variant === 'vllm';
  const row = (label: string, value: unknown, decimals = 2): string[] =>
    typeof value === 'number'
      ? [`${`${label}:`.padEnd(40)} ${value.toFixed(decimals).padEnd(10)}`]
      : [];
  const line = (label: string, key: string, decimals?: number): string[] =>
    row(label, result[key], decimals);
  const tokenLine: typeof line = (...words) => (flags.skipTokenizerInit ? [] : line(...words));
  const shares = [result.spec_decode_per_position_acceptance_rates ?? []].flat();
  const centred = (title: string, fill: string): string =>
    title.padStart((TABLE_WIDTH + title.length) >> 1, fill).padEnd(TABLE_WIDTH, fill);

  return [
    centred(' Serving Benchmark Result ', '='),
    line('Successful requests', 'completed', 0),
    isVllm ? row('Failed requests', cell.requests.sent - cell.requests.ok, 0) : [],
    isVllm ? line('Maximum request concurrency', 'max_concurrency', 0) : [],
    isVllm ? line('Request rate configured (RPS)', 'request_rate') : [],
    line('Benchmark duration (s)', 'duration'),
    line('Total input tokens', 'total_input_tokens', 0),
    tokenLine('Total generated tokens', 'total_output_tokens', 0),
    line('Request throughput (req/s)', 'request_throughput'),
    line('Input throughput (inputs/s)', 'input_sequence_throughput'),
    line('Request goodput (req/s)', isVllm ? 'request_goodput' : 'request_goodput:'),
    tokenLine('Output token throughput (tok/s)', 'output_throughput'),
    tokenLine('Peak output token throughput (tok/s)', 'max_output_tokens_per_s'),
    line('Peak concurrent requests', 'max_concurrent_requests'),
    tokenLine(`Total ${isVllm ? 'token' : 'Token'} throughput (tok/s)`, 'total_token_throughput'),
    latenciesIn(flags).flatMap((name) => [
      centred(HEADINGS[name], '-'),
      ...['Mean', 'Median', ...percentilesOf(flags).map((percent) => `P${percent}`)].flatMap(
        (statistic) =>
          line(`${statistic} ${name.toUpperCase()} (ms)`, `${statistic.toLowerCase()}_${name}_ms`),
      ),
    ]),
    result.spec_decode_acceptance_length ? centred('Speculative Decoding', '-') : [],
    line('Acceptance rate (%)', 'spec_decode_acceptance_rate'),
    line('Acceptance length', 'spec_decode_acceptance_length'),
    line('Drafts', 'spec_decode_num_drafts', 0),
    line('Draft tokens', 'spec_decode_draft_tokens', 0),
    line('Accepted tokens', 'spec_decode_accepted_tokens', 0),
    line('Verified tokens', 'spec_decode_verified_tokens', 0),
    shares.length > 0 ? 'Per-position acceptance (%):' : [],
    shares.flatMap((share, position) => row(`  Position ${position}`, 100 * Number(share))),
    centred('', '='),
  ]
    .flat()
    .join('\n');
}

/**
 * vLLM overwrites any file. We overwrite only an earlier result, which is all that scripts rely on.
 */
export function checkResultFile(flags: ServeFlags): void {
  const { resultDir = '.', resultFilename, saveResult, appendResult, force } = flags;
  if (!resultFilename || !(saveResult || appendResult)) return;
  checkOutput(resolve(resultDir, resultFilename), {
    inputs: [fileOf(flags)],
    // Appending loses nothing. Otherwise only one whole result, as a rerun of the script left it, is replaced.
    isEarlierOutput: (text) => (appendResult ? text.trim().split('\n') : [text]).every(isResult),
    force,
  });
}

export function saveResult(flags: ServeFlags, result: JsonObject): void {
  const { requestRate, maxConcurrency, resultDir = '.', appendResult } = flags;
  // The rate is written as Python prints a float.
  const rate = Number.isInteger(requestRate) ? requestRate.toFixed(1) : result.request_rate;
  const parts = [
    flags.label ?? backendOf(flags),
    flags.rampUpStrategy
      ? `ramp-up-${flags.rampUpStrategy}-${flags.rampUpStartRps}qps-${flags.rampUpEndRps}qps`
      : `${rate}qps`,
    maxConcurrency && `concurrency${maxConcurrency}`,
    String(result.model_id).split('/').at(-1),
    result.date,
  ];
  const path = resolve(
    resultDir,
    flags.resultFilename ?? `${parts.filter(Boolean).join('-')}.json`,
  );
  const before = appendResult && existsSync(path) ? readTextFile(path, MAX_FILE_MIB) : '';
  writeTextFile(path, (before && `${before}\n`) + JSON.stringify(result));
}

function isResult(json: string): boolean {
  const fields = parseObject(withoutPythonNumbers(json)) ?? {};
  return (
    ['date', 'num_prompts', 'completed'].every((name) => name in fields) &&
    ('output_throughput' in fields || 'input_sequence_throughput' in fields)
  );
}
