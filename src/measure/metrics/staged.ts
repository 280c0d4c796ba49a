/** Computes the figures that only a load with stages has: its slices, each stage's rates, the knee and the recovery. */

import { chunk, mapValues, meanBy, sumBy } from 'es-toolkit';
import type { Metrics } from '../../core/schema/metrics.ts';
import type { Figures, Slice } from '../../core/schema/run.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { peakOf, type TimedStage, timed } from '../../core/schema/stages.ts';
import { findKnee, type KneeResult } from '../../core/stats/knee.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { type RecoveryLog, spikesIn } from './recovery.ts';
import type { Slices, Totals } from './slices.ts';

export interface StagedSamples {
  slices: Slices;
  recovery: RecoveryLog;
}

/** A single slice has too few requests to show a throughput, so a ramp is judged in this many steps. */
const RAMP_STEPS = 15;

export function withStagedFigures(
  figures: Figures,
  trials: StagedSamples[],
  settings: CellSettings,
): Figures {
  const { load } = settings;
  const stages = timed(load.stages ?? []);
  const [first, ...others] = trials.map((trial) => trial.slices);
  const slices = first?.figures(others) ?? [];
  const knee = kneeOfRamp(slices, settings);

  // A figure stands only if the server recovered in every trial.
  const recoveries = spikesIn(stages).map((spike) => {
    const each = trials.map(({ recovery }) => recovery.secondsAfter(spike) ?? Number.NaN);
    return { stage: spike.after.name, seconds: meanOf(each) };
  });
  const slowest = (all: typeof recoveries): number | undefined => {
    const seconds = Math.max(...all.map((one) => one.seconds));
    return Number.isFinite(seconds) ? seconds : undefined;
  };

  const ofStage = (own: Figures, name: string): Figures => {
    const stage = stages.find((one) => one.name === name) as TimedStage;
    const recovery_s = slowest(recoveries.filter((one) => one.stage === name));
    return {
      ...own,
      duration_s: (trials.length * stage.duration_ms) / 1000,
      steady_s: undefined,
      metrics: { ...own.metrics, ...ratesIn(stage, trials, own.metrics), recovery_s },
    };
  };
  return {
    ...figures,
    metrics: {
      ...figures.metrics,
      // The load is meant to change, so it has no steady rate.
      steady_output_tokens_per_s: undefined,
      recovery_s: slowest(recoveries),
      [load.stage_unit === 'rate' ? 'knee_rate_per_s' : 'knee_concurrency']:
        knee?.where === 'at' ? knee.load : undefined,
    },
    steady_s: undefined,
    stages: figures.stages && mapValues(figures.stages, ofStage),
    slices,
  };
}

/** In an overload, a stage's requests end long after it, so its rates count what was done in its own time. */
function ratesIn({ startMs, endMs }: TimedStage, trials: StagedSamples[], had: Metrics): Metrics {
  const all = trials.flatMap(({ slices }) => slices.totals);
  const own = all.filter(({ fromMs, toMs }) => fromMs >= startMs && toMs <= endMs);
  const rateOf = (amountOf: (totals: Totals) => number): number =>
    (1000 * sumBy(own, amountOf)) / trials.length / (endMs - startMs);
  const rates = {
    sent_per_s: rateOf(({ sent }) => sent),
    requests_per_s: rateOf(({ ok }) => ok),
    goodput_per_s: rateOf(({ metSlo }) => metSlo),
    inputs_per_s: rateOf(({ inputs }) => inputs),
    input_tokens_per_s: rateOf(({ inputTokens }) => inputTokens),
    output_tokens_per_s: rateOf(({ outputTokens }) => outputTokens),
    total_tokens_per_s: rateOf(({ inputTokens, outputTokens }) => inputTokens + outputTokens),
  };
  return {
    ...mapValues(rates, (rate, name) => (name in had ? rate : undefined)),
    steady_output_tokens_per_s: undefined,
    peak_output_tokens_per_s: undefined,
  };
}

/** Only the rise to the highest level counts, since a queue from there would be in all that follows. */
export function kneeOfRamp(
  slices: Slice[],
  { load: { stages = [], stage_unit = 'rate' }, multi_turn }: CellSettings,
): KneeResult | undefined {
  const all = timed(stages);
  const peak = all.find(({ from, to }) => Math.max(from, to) === peakOf(all));
  const untilMs = peak && (peak.to < peak.from ? peak.startMs : peak.endMs);
  const rising = slices.filter(({ to_s }) => 1000 * to_s <= (untilMs ?? 0) + 1e-3);
  const size = Math.ceil(rising.length / RAMP_STEPS);
  const steps = all.flatMap(({ startMs, endMs }) => {
    const own = rising.filter(
      ({ from_s, to_s }) => 500 * (from_s + to_s) > startMs && 500 * (from_s + to_s) < endMs,
    );
    return own.length > 0 ? chunk(own, size) : [];
  });
  // Tokens come more evenly than the ends of requests.
  const countsTokens =
    stage_unit === 'concurrency' && slices.some(({ ttft_ms_p50 }) => ttft_ms_p50);
  const points = steps.map((step) => {
    const mean = (figureOf: (slice: Slice) => number | undefined): number =>
      meanBy(step, (slice) => figureOf(slice) ?? 0);
    const latencies = step.flatMap(({ e2e_ms_p50 }) => e2e_ms_p50 ?? []);
    const sent = mean((slice) => slice.sent_per_s);
    return {
      load: mean(({ load }) => load),
      throughput: mean((slice) =>
        countsTokens ? slice.output_tokens_per_s : slice.requests_per_s,
      ),
      sent,
      hasTurns: multi_turn,
      latencyMs: latencies.length > 0 ? meanOf(latencies) : undefined,
      failedShare: mean(({ failed, from_s, to_s }) => failed / (to_s - from_s)) / sent,
    };
  });
  return findKnee(points, stage_unit);
}
