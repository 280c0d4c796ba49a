import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { gatherResults } from '../../src/integrations/importers/read.ts';
import { scratch, tokendyno } from '../support/product.ts';
import { shared } from './llama-server.ts';

const FOLDER = shared('results');
const textOf = (name) => readFileSync(join(FOLDER, name), 'utf8');
const sourceOf = (name) => JSON.parse(textOf(name));
const ms = (seconds) => expect.closeTo(1000 * seconds, 6);

let cells = [];
beforeAll(() => {
  cells = gatherResults([FOLDER], expect.fail).flatMap(({ run }) => run.cells);
});
const cellsOf = (name) =>
  gatherResults([join(FOLDER, name)], expect.fail).flatMap(({ run }) => run.cells);

test('every file is imported, once, as not audited', async () => {
  const cwd = scratch();
  const files = readdirSync(FOLDER, { recursive: true }).filter((name) => /\.jsonl?$/.test(name));
  const paths = files.map((name) => join(FOLDER, name));
  const first = await tokendyno(['import', ...paths, '--json'], { cwd });
  expect([first.code, first.json.added.length, files.length]).toEqual([0, 178, 178]);
  expect((await tokendyno(['import', FOLDER, '--json'], { cwd })).json.added).toEqual([]);
  expect(new Set(cells.map(({ verdict }) => verdict))).toEqual(new Set(['unaudited']));
});

test('the 169 H200 results keep their figures', () => {
  const names = readdirSync(FOLDER, { recursive: true }).filter((name) =>
    /^inferencex-h200.*json$/.test(name),
  );
  expect(names).toHaveLength(169);
  for (const name of names) {
    const source = sourceOf(name);
    const latency = (key) => ({ p50: ms(source[`median_${key}`]), p99: ms(source[`p99_${key}`]) });
    expect(cells.find(({ imported }) => imported.file === basename(name))).toMatchObject({
      load: { concurrency: source.max_concurrency },
      tokens: { input: source.total_input_tokens, output: source.total_output_tokens },
      labels: { gpus: 8 },
      metrics: {
        ttft_ms: latency('ttft'),
        tpot_ms: latency('tpot'),
        e2e_ms: latency('e2el'),
        output_tokens_per_s: source.output_throughput,
      },
    });
  }
});

test.each(['vllm_benchmark_serving_2025.json', 'inferencex_benchmark_serving.json'])(
  '%s',
  (name) => {
    const source = sourceOf(name);
    const latency = (key) => ({
      mean: source[`mean_${key}`],
      p50: source[`median_${key}`],
      p99: source[`p99_${key}`],
    });
    expect(cellsOf(name)).toMatchObject([
      {
        requests: { ok: source.completed },
        metrics: {
          ...Object.fromEntries(['ttft_ms', 'tpot_ms', 'itl_ms'].map((key) => [key, latency(key)])),
          output_tokens_per_s: source.output_throughput,
          total_tokens_per_s: source.total_token_throughput,
        },
      },
    ]);
  },
);

test.each([
  'aiperf_2025_profile_export_aiperf.json',
  'aiperf_2026_agentic_profile_export_aiperf.json',
])('%s, whose ITL is our TPOT', (name) => {
  const source = sourceOf(name);
  const latency = (key) => ({ mean: source[key].avg, p99: source[key].p99 });
  expect(cellsOf(name)).toMatchObject([
    {
      requests: { ok: source.request_count.avg },
      tokens: { input: source.total_isl.avg, output: source.total_osl.avg },
      metrics: {
        ttft_ms: latency('time_to_first_token'),
        e2e_ms: latency('request_latency'),
        tpot_ms: latency('inter_token_latency'),
        itl_ms: latency('inter_chunk_latency'),
        output_tokens_per_s: source.output_token_throughput.avg,
      },
    },
  ]);
});

test("AIPerf's agentic export, with the counts of InferenceX's own result for that run", () => {
  const [{ requests, metrics }] = cellsOf('aiperf_2026_agentic_profile_export_aiperf.json');
  expect(requests).toMatchObject({ sent: 547, failed: 0 });
  expect(metrics.theoretical_cache_hit_percent).toBeCloseTo(93.892, 3);
  expect(metrics.e2e_interactivity).toEqual({
    n: 547,
    p50: expect.closeTo(24.197, 3),
    p90: expect.closeTo(4.849, 3),
    p95: expect.closeTo(2.823, 3),
    p99: expect.closeTo(1.298, 3),
  });
});

test("AIPerf's file of requests", () => {
  const name = 'aiperf_2025_profile_export.jsonl';
  const ttfts = textOf(name)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).metrics.time_to_first_token.value);
  expect(cellsOf(name)).toMatchObject([
    {
      load: { concurrency: 1 },
      requests: { ok: 10 },
      tokens: { input: 1000 },
      metrics: {
        ttft_ms: {
          min: Math.min(...ttfts),
          mean: expect.closeTo(ttfts.reduce((a, b) => a + b) / 10, 6),
        },
      },
    },
  ]);
});

test.each(['guidellm_report_v2.json', 'guidellm_report_2025.json'])(
  '%s, whose ITL is our TPOT',
  (name) => {
    expect(cellsOf(name)).toMatchObject(
      sourceOf(name).benchmarks.map(({ metrics }) => {
        const own = (key) => metrics[key].successful;
        return {
          tokens: { output: own('output_token_count').total_sum },
          metrics: {
            ttft_ms: { p50: own('time_to_first_token_ms').median },
            tpot_ms: { mean: own('inter_token_latency_ms').mean },
            e2e_ms: { p99: ms(own('request_latency').percentiles.p99) },
            output_tokens_per_s: own('output_tokens_per_second').mean,
          },
        };
      }),
    );
  },
);

test("GuideLLM's older total counts each prompt once", () => {
  expect(cellsOf('guidellm_report_2025.json')[0].metrics.total_tokens_per_s).toBeCloseTo(
    (11_827 + 5888) / 30,
    -1,
  );
});

test("genai-bench's older file", () => {
  const name = 'genai_bench_run_old.json';
  const { stats, ...source } = sourceOf(name).aggregated_metrics;
  expect(cellsOf(name)).toMatchObject([
    {
      workload: 'D(100,100)',
      requests: { ok: 32 },
      tokens: { input: 2903, output: 3200 },
      metrics: {
        ttft_ms: { p99: ms(stats.ttft.p99) },
        tpot_ms: { mean: ms(stats.tpot.mean) },
        requests_per_s: expect.closeTo(source.requests_per_minute / 60, 9),
        output_tokens_per_s: source.mean_output_throughput_tokens_per_s,
      },
    },
  ]);
});

test("inference-perf's stage", () => {
  const name = 'inference_perf_stage_0_lifecycle_metrics.json';
  const { latency, throughput } = sourceOf(name).successes;
  expect(cellsOf(name)).toMatchObject([
    {
      load: { rate: 1 },
      requests: { ok: 60 },
      metrics: {
        ttft_ms: { p50: ms(latency.time_to_first_token.median) },
        tpot_ms: { p99: ms(latency.time_per_output_token.p99) },
        output_tokens_per_s: throughput.output_tokens_per_sec,
      },
    },
  ]);
});

const moreCellsOf = (name) =>
  gatherResults([join(shared('more-results'), name)], expect.fail).flatMap(({ run }) => run.cells);

test("genai-perf's summary, whose ITL is our TPOT", () => {
  expect(moreCellsOf('genai_perf_shaped.json')).toMatchObject([
    {
      imported: { tool: 'genai-perf', model: 'example-8b', forced: true },
      load: { concurrency: 8 },
      tokens: { input: 80 * 550, output: 80 * 128 },
      metrics: { ttft_ms: { mean: 125 }, tpot_ms: { mean: 15 }, output_tokens_per_s: 499.2 },
    },
  ]);
});

test("SGLang's results of 2024", () => {
  const found = moreCellsOf('sglang_bench_serving_2024.jsonl');
  expect(found.map(({ imported }) => imported.tool)).toEqual(Array(7).fill('SGLang bench_serving'));
  expect(found[0]).toMatchObject({
    load: { rate: 1 },
    metrics: {
      e2e_ms: { mean: expect.closeTo(7840.6, 1), p50: expect.closeTo(7819.0, 1) },
      ttft_ms: { p50: expect.closeTo(85.7, 1) },
    },
  });
});
