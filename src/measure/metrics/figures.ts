import { mapValues, sumBy, uniq } from 'es-toolkit';
import {
  type Distribution,
  GROUPINGS,
  type Grouping,
  type Metrics,
} from '../../core/schema/metrics.ts';
import type { Figures } from '../../core/schema/run.ts';
import { type CellSettings, isOpenLoop } from '../../core/schema/settings.ts';
import { summarise, summariseCounts } from '../../core/stats/distribution.ts';
import type { Samples } from './samples.ts';
import { withStagedFigures } from './staged.ts';
import type { Pause } from './timeline.ts';

/** A shorter steady window would be dominated by its start and its end. */
const MIN_STEADY_MS = 100;

/**
 * Computes the figures of one trial, or of several together. Percentiles are taken over all their
 * requests, and rates over the sum of their durations.
 */
export function computeFigures(trials: Samples[], settings: CellSettings): Figures {
  const timelines = trials.map((trial) =>
    trial.timeline.describe(settings.load.stagger_ms, pauseIn(trial, settings)),
  );
  const failures = trials.map((trial) => Object.entries(trial.requests.failed_by_cause));
  const requests: Figures['requests'] = {
    sent: sumBy(trials, (trial) => trial.requests.sent),
    ok: sumBy(trials, (trial) => trial.requests.ok),
    failed: sumBy(trials, (trial) => trial.requests.failed),
    cut_off: sumBy(trials, (trial) => trial.requests.cut_off),
    unsent: sumBy(trials, (trial) => trial.requests.unsent),
    retried: sumBy(trials, (trial) => trial.requests.retried),
    peak_in_flight: Math.max(0, ...timelines.map((timeline) => timeline.peakInFlight)),
    failed_by_cause: Object.fromEntries(addCounts(failures)),
  };
  const hasCached = trials.some((trial) => trial.tokens.cached !== undefined);
  const batch = Math.max(0, ...trials.map((trial) => trial.inputs.batch));
  const generates = batch === 0 || trials.some((trial) => trial.generates);
  const output = sumBy(trials, (trial) => trial.tokens.output);
  const tokens: Figures['tokens'] = {
    input: sumBy(trials, (trial) => trial.tokens.input),
    ...(generates && { output }),
    ...(hasCached && { cached: sumBy(trials, (trial) => trial.tokens.cached ?? 0) }),
  };
  const planned_tokens = {
    input: sumBy(trials, (trial) => trial.planned.input),
    output: generates ? sumBy(trials, (trial) => trial.planned.output) : undefined,
  };
  const inputs =
    batch > 0
      ? {
          count: sumBy(trials, (trial) => trial.inputs.count),
          tokens: sumBy(trials, (trial) => trial.inputs.tokens),
          batch,
        }
      : undefined;
  if (requests.ok === 0) return tidy({ requests, tokens, inputs, metrics: {} });

  const distributions = computeDistributions(trials);
  const durationMs = sumBy(timelines, (timeline) => timeline.durationMs);
  const outputPerS = generates ? perSecond(output, durationMs) : undefined;
  // The rates of a window need the time of each token, which only a stream gives.
  const isTimed = generates && !trials.some((trial) => trial.hasWholeText);

  const minSteadyMs = Math.max(MIN_STEADY_MS, (distributions.e2e_ms?.mean ?? 0) / 2);
  const steady = timelines.filter(
    (timeline) => isTimed && timeline.steadyMs >= minSteadyMs && timeline.steadyTokens > 0,
  );
  const steadyMs = sumBy(steady, (timeline) => timeline.steadyMs);
  const steadyTokens = sumBy(steady, (timeline) => timeline.steadyTokens);

  // If requests were left unsent, sending lasted the whole duration, however early the last write.
  const leastSendingMs = requests.unsent > 0 ? (settings.load.duration_ms ?? 0) : 0;
  const sendingMs = sumBy(timelines, (timeline) => Math.max(timeline.sendingMs, leastSendingMs));
  const longEnough = timelines.filter((timeline) => isTimed && timeline.durationMs >= 1000);
  const metSlo = sumBy(trials, (trial) => trial.metSlo);

  const listed = sumBy(trials, ({ blocks }) => blocks.listed);
  const ideal = sumBy(trials, (trial) => trial.idealCached);
  const groups: Pick<Figures, Grouping> = Object.fromEntries(
    GROUPINGS.map((grouping) => [grouping, computeGroups(trials, grouping, settings)]),
  );
  const judged = requests.sent + requests.unsent - sumBy(trials, (trial) => trial.undecidedSlo);

  const metrics: Metrics = {
    ...distributions,
    cache_hit_percent:
      tokens.cached === undefined ? undefined : (100 * tokens.cached) / tokens.input,
    ideal_cache_hit_percent: ideal > 0 ? (100 * ideal) / tokens.input : undefined,
    theoretical_cache_hit_percent:
      listed > 0 ? (100 * sumBy(trials, ({ blocks }) => blocks.hit)) / listed : undefined,
    ...(settings.workload.documents && cacheGains(groups.parts)),
    requests_per_s: perSecond(requests.ok, durationMs),
    output_tokens_per_s: outputPerS,
    inputs_per_s: inputs && perSecond(inputs.count, durationMs),
    input_tokens_per_s: inputs && perSecond(tokens.input, durationMs),
    total_tokens_per_s: perSecond(tokens.input + output, durationMs),
    steady_output_tokens_per_s: perSecond(steadyTokens, steadyMs),
    ...(longEnough.length > 0 && {
      // One-second windows can miss the ends of a short trial, so the peak is at least the mean.
      peak_output_tokens_per_s: Math.max(
        outputPerS ?? 0,
        ...longEnough.map((timeline) => timeline.busiestSecondTokens),
      ),
    }),
    ...(isOpenLoop(settings.load) && {
      sent_per_s: perSecond(requests.sent - trials.length, sendingMs),
    }),
    ...(settings.slo &&
      judged > 0 && {
        goodput_per_s: perSecond(metSlo, durationMs),
        slo_met_percent: (100 * metSlo) / judged,
      }),
  };

  const figures = tidy({
    requests,
    tokens,
    inputs,
    planned_tokens,
    duration_s: durationMs / 1000,
    steady_s: steadyMs / 1000 || undefined,
    metrics,
    ...groups,
  });
  const staged = trials.flatMap((trial) => trial.staged ?? []);
  return staged.length > 0 ? tidy(withStagedFigures(figures, staged, settings)) : figures;
}

/** The client prepares the warm round of documents once the cold one has ended, and the server is idle meanwhile. */
function pauseIn({ groups: { parts } }: Samples, { workload }: CellSettings): Pause | undefined {
  const [cold, warm] = [parts.get('cold'), parts.get('warm')];
  return cold && warm && workload.documents ? cold.timeline.pauseBefore(warm.timeline) : undefined;
}

function computeGroups(
  trials: Samples[],
  kind: Grouping,
  settings: CellSettings,
): Figures['parts'] {
  const names = uniq(trials.flatMap((trial) => [...trial.groups[kind].keys()]));
  const figures = names.map((name) => {
    const group = trials.flatMap((trial) => trial.groups[kind].get(name) ?? []);
    return [name, computeFigures(group, settings)];
  });
  return names.length > 0 ? Object.fromEntries(figures) : undefined;
}

/** Compares the warm round of the long-document test with its cold round. */
function cacheGains({ cold, warm }: Figures['parts'] = {}): Metrics {
  const ttftOf = (round?: Figures): number | undefined => round?.metrics.ttft_ms?.mean;
  const msPerRequestOf = (round?: Figures): number | undefined =>
    round?.duration_s && (1000 * round.duration_s) / round.requests.ok;
  const gainIn = (figureOf: typeof ttftOf): number | undefined =>
    Number(figureOf(cold)) / Number(figureOf(warm)) || undefined;
  return {
    cold_ttft_ms: ttftOf(cold),
    warm_ttft_ms: ttftOf(warm),
    ttft_speedup: gainIn(ttftOf),
    cold_ms_per_request: msPerRequestOf(cold),
    warm_ms_per_request: msPerRequestOf(warm),
    round_speedup: gainIn(msPerRequestOf),
    warm_cache_hit_percent: warm?.metrics.cache_hit_percent,
  };
}

function computeDistributions(trials: Samples[]): Metrics {
  const names = [...(trials[0]?.values.keys() ?? [])];
  const perRequest = names.map((name): [string, Distribution | undefined] => [
    name,
    summarise(trials.flatMap((trial) => trial.values.get(name) ?? [])),
  ]);

  const gapCountsUs = addCounts(trials.map((trial) => trial.gapsUs.counts()));
  const gapCountsMs = new Map([...gapCountsUs].map(([gapUs, count]) => [gapUs / 1000, count]));
  const { e2e_interactivity: secondsPerToken, ...others } = Object.fromEntries(perRequest);
  return {
    ...others,
    itl_ms: summariseCounts(gapCountsMs),
    e2e_interactivity: secondsPerToken && inverted(secondsPerToken),
  };
}

/** InferenceX inverts each statistic of the time for a token, so that p90 is the slow tail. */
function inverted({ n, min = 0, max = 0, ...statistics }: Distribution): Distribution {
  return { n, ...mapValues(statistics, (seconds = 0) => 1 / seconds), min: 1 / max, max: 1 / min };
}

function addCounts<Key>(tallies: Iterable<[Key, number]>[]): Map<Key, number> {
  const total = new Map<Key, number>();
  for (const tally of tallies) {
    for (const [key, count] of tally) total.set(key, (total.get(key) ?? 0) + count);
  }
  return total;
}

function perSecond(amount: number, durationMs: number): number | undefined {
  return durationMs > 0 ? (1000 * amount) / durationMs : undefined;
}

/** Drops absent figures, and rounds away the digits that are only floating-point error. */
export function tidy<Data>(figures: Data): Data {
  const round = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(9)) : value;
  return JSON.parse(JSON.stringify(figures, round));
}
