/**
 * Reads AIPerf's summary and its file of requests. What AIPerf calls ITL is a time per output
 * token.
 */

import { mapValues, median, sum, sumBy, uniqBy } from 'es-toolkit';
import type { JsonObject } from '../../core/base/json.ts';
import type { Metrics, Statistic } from '../../core/schema/metrics.ts';
import type { Load } from '../../core/schema/settings.ts';
import { summarise } from '../../core/stats/distribution.ts';
import { measuredPhasesIn, PHASE_MANIFEST } from './aiperf-files.ts';
import {
  at,
  dateOf,
  distributionOf,
  loadFrom,
  numberAt,
  objectsAt,
  perSecond,
  scaled,
  sumOf,
  textAt,
} from './fields.ts';
import { type Foreign, type Source, UNKNOWN_TOOL } from './foreign.ts';

const NAMES = {
  ttft_ms: 'time_to_first_token',
  first_answer_ms: 'time_to_first_output_token',
  tpot_ms: 'inter_token_latency',
  itl_ms: 'inter_chunk_latency',
  e2e_ms: 'request_latency',
  user_tokens_per_s: 'output_token_throughput_per_user',
};

const TO_MS = new Map(Object.entries({ ns: 1e-6, us: 1e-3, ms: 1, s: 1000, sec: 1000 }));
const TOOL = { tool: 'AIPerf', definitions: 'AIPerf' };

/** A closed loop's user sends again within this share of a request's mean latency. */
const MAX_TURNAROUND_SHARE = 0.05;

/** A latency in a unit that is not known has no factor, and so is left out. */
function factorOf(metric: unknown, ours: string): number | undefined {
  return ours.endsWith('_ms') ? TO_MS.get(textAt(metric, 'unit') ?? '') : 1;
}

/** AIPerf took these names and this layout from genai-perf. */
export function summaryMetricsOf(data: JsonObject): Metrics {
  const distributions = mapValues(NAMES, (name, ours) =>
    distributionOf(
      (statistic) =>
        scaled(
          numberAt(data, name, statistic === 'mean' ? 'avg' : statistic),
          factorOf(data[name], ours),
        ),
      numberAt(data, name, 'count'),
    ),
  );
  return {
    ...distributions,
    requests_per_s: numberAt(data, 'request_throughput', 'avg'),
    output_tokens_per_s: numberAt(data, 'output_token_throughput', 'avg'),
  };
}

/** `extras` holds the fields that were added to each request, as maps or as lists of pairs. */
export function forcesLengths(...extras: unknown[]): boolean {
  return /"ignore_eos"[:,]"?true|"min_tokens"/i.test(JSON.stringify(extras));
}

/** The summary of several measured phases pools their loads, so each phase's own summary gives a cell. */
export function readAiperf(data: JsonObject, source: Source): Foreign | Foreign[] | undefined {
  const isOfPhase =
    objectsAt(data, 'input_config', 'phases').some(({ name }) => name === source.folder) &&
    source.beside(`../../${PHASE_MANIFEST}`);
  const whole = summaryOf(data, isOfPhase ? source.folder : undefined);
  const names = whole ? measuredPhasesIn(source.beside(PHASE_MANIFEST)) : [];
  if (names.length < 2) return whole;

  const phases = names.flatMap(
    (name) => summaryOf(source.beside(`phases/${name}/${source.name}`) ?? {}, name) ?? [],
  );
  if (phases.length < names.length) return whole;
  // Phases with the same load would be taken for one cell, unless their names tell them apart.
  const areDistinct = uniqBy(phases, ({ load }) => JSON.stringify(load)).length === phases.length;
  return areDistinct
    ? phases
    : phases.map((phase, index) => ({ ...phase, workload: names[index] }));
}

/** Without `phaseName`, the summary is of all measured phases. */
function summaryOf(data: JsonObject, phaseName?: string): Foreign | undefined {
  const mean = (name: string): number | undefined => numberAt(data, name, 'avg');
  const [ok, failed] = [mean('request_count'), mean('error_request_count')];
  if (ok === undefined && failed === undefined) return undefined;

  const config = data.input_config;
  const phases = objectsAt(config, 'phases').filter(({ kind, name }) =>
    phaseName ? name === phaseName : (kind ?? name) === 'profiling',
  );
  // Older versions have one `loadgen` in place of phases.
  const phase = phases[0] ?? at(config, 'loadgen');
  const isOneLoad = uniqBy(phases, (one) => JSON.stringify(loadOf(one))).length <= 1;
  const total = (whole: string, each: string): number | undefined =>
    mean(whole) ?? scaled(mean(each), ok);
  const tokens = {
    input: total('total_isl', 'input_sequence_length'),
    output: total('total_osl', 'output_sequence_length'),
  };
  const durationS = mean('benchmark_duration');
  const isAiperf = Boolean(phase ?? data.aiperf_version ?? at(config, 'cli_command'));
  return {
    ...(isAiperf ? TOOL : UNKNOWN_TOOL),
    model:
      textAt(config, 'models', 'items', 0, 'name') ?? textAt(config, 'endpoint', 'model_names', 0),
    forced: forcesLengths(at(config, 'endpoint', 'extra'), at(config, 'input', 'extra')),
    load: isOneLoad ? loadOf(phase) : undefined,
    date: dateOf(textAt(data, 'start_time')),
    // AIPerf leaves out a count that is 0.
    requests: { ok: ok ?? 0, failed: data.error_request_count ? failed : 0 },
    tokens,
    durationS,
    metrics: {
      ...summaryMetricsOf(data),
      total_tokens_per_s:
        mean('total_token_throughput') ?? perSecond(sumOf(tokens.input, tokens.output), durationS),
      goodput_per_s: mean('goodput'),
      ...agenticMetricsOf(data),
    },
  };
}

/** Our percentiles of interactivity count from the fast end, and AIPerf's of the same rates from the slow one. */
const MIRRORED: Partial<Record<Statistic, string>> = {
  p50: 'p50',
  p90: 'p10',
  p95: 'p5',
  p99: 'p1',
};

/** AIPerf's mean of the rates is left out, since ours is the inverse of the mean time for a token. */
function agenticMetricsOf(data: JsonObject): Metrics {
  const hits = data.theoretical_prefix_cache_hit;
  if (textAt(hits, 'unit') !== '%') return {};
  const rates = data.e2e_output_token_throughput;
  return {
    theoretical_cache_hit_percent: numberAt(hits, 'avg'),
    e2e_interactivity: distributionOf(
      (statistic) => numberAt(rates, MIRRORED[statistic] ?? ''),
      numberAt(rates, 'count'),
    ),
  };
}

function loadOf(phase: unknown): Load | undefined {
  return loadFrom(at(phase, 'concurrency'), at(phase, 'rate') ?? at(phase, 'request_rate'));
}

export function isAiperfRequest(data: unknown): boolean {
  return numberAt(data, 'metadata', 'request_start_ns') !== undefined;
}

/** `data.requests` holds the file's lines. */
export function readAiperfRequests(data: JsonObject): Foreign | undefined {
  const measured = objectsAt(data, 'requests').filter(
    (request) =>
      isAiperfRequest(request) && at(request, 'metadata', 'benchmark_phase') !== 'warmup',
  );
  if (measured.length === 0) return undefined;
  const ok = measured.filter(({ error }) => !error);
  // A value that cannot be read may have been the worst, so the others alone are not used.
  const valuesOf = (name: string, ours = ''): number[] => {
    const values = ok.flatMap((request) => {
      const metric = at(request, 'metrics', name);
      const written = metric ? [at(metric, 'value')].flat() : [];
      return written.map((value) => scaled(numberAt(value), factorOf(metric, ours)));
    });
    return values.every((value) => value !== undefined) ? values : [];
  };

  const edges = measured
    .flatMap((request) =>
      (['start', 'end'] as const).map((edge) => ({
        ns: numberAt(request, 'metadata', `request_${edge}_ns`) ?? 0,
        step: edge === 'start' ? 1 : -1,
      })),
    )
    .filter(({ ns }) => ns > 0)
    .sort((a, b) => a.ns - b.ns || a.step - b.step);
  const isTimed = edges.length === 2 * measured.length;
  const isOnePhase =
    uniqBy(measured, (request) => at(request, 'metadata', 'phase_name')).length === 1;
  const startNs = edges[0]?.ns ?? 0;
  const durationS = isTimed ? ((edges.at(-1)?.ns ?? 0) - startNs) / 1e9 : undefined;
  const [input, output] = ['input', 'output']
    .map((side) => valuesOf(`${side}_sequence_length`))
    .map((lengths) => (lengths.length === ok.length ? sum(lengths) : undefined));
  return {
    ...TOOL,
    forced: false,
    load: isTimed && isOnePhase ? closedLoopOf(edges) : undefined,
    date: new Date(startNs / 1e6),
    requests: { ok: ok.length, failed: measured.length - ok.length },
    tokens: { input, output },
    durationS,
    metrics: {
      ...mapValues(NAMES, (name, ours) => summarise(valuesOf(name, ours))),
      requests_per_s: perSecond(ok.length, durationS),
      output_tokens_per_s: perSecond(output, durationS),
      total_tokens_per_s: perSecond(sumOf(input, output), durationS),
    },
  };
}

/**
 * The file does not say what load was asked for. It is known only if, once the peak was reached,
 * most requests started as soon as another had ended.
 */
function closedLoopOf(edges: { ns: number; step: number }[]): Load | undefined {
  let [inFlight, peak] = [0, 0];
  for (const { step } of edges) {
    inFlight += step;
    peak = Math.max(peak, inFlight);
  }
  const [starts = [], ends = []] = [1, -1].map((wanted) =>
    edges.filter(({ step }) => step === wanted).map(({ ns }) => ns),
  );
  const latencyNs = sumBy(starts, (ns, index) => (ends[index] ?? ns) - ns) / starts.length;
  const turnaroundsNs = starts.slice(peak).map((ns, index) => ns - (ends[index] ?? ns));
  return median(turnaroundsNs) <= MAX_TURNAROUND_SHARE * latencyNs
    ? { concurrency: peak }
    : undefined;
}
