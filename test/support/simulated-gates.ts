/** Puts trials of a simulated machine through the product's own judging, with its looks and repeats. */

import { type Random, seededRandom } from '../../src/core/base/random.ts';
import type { MachineReadings } from '../../src/core/schema/machine.ts';
import type { Cell, Run } from '../../src/core/schema/run.ts';
import type { Repeats } from '../../src/core/schema/run-plan.ts';
import { drawNormal } from '../../src/core/stats/draws.ts';
import { meanOf } from '../../src/core/stats/moments.ts';
import { judgePairs } from '../../src/judge/gates/judge.ts';
import { looksOf } from '../../src/judge/gates/rounds.ts';
import { type Entry, type Pair, seriesFrom } from '../../src/judge/gates/series.ts';

/** Every size is a standard deviation of the logarithm, unless it is a chance. */
export interface Machine {
  /** This is drawn for each trial. */
  noise: number;
  /** The noise has Student's t distribution with three degrees of freedom, which makes it 1.7 times as large. */
  hasHeavyTails?: boolean;
  /** This is drawn for each run. */
  drift?: number;
  /** The step of a random walk from each trial to the next. */
  wander?: number;
  /** The chance that a trial is 10% to 50% slower. */
  spikes?: number;
  /** The chance that a whole run is 30% slower. */
  busyRuns?: number;
  /** A busy run shows in the machine's readings, as 30 points more of other processes' CPU use. */
  hasReadings?: boolean;
}

export interface World extends Machine {
  regression?: number;
  limit?: number;
}

export interface Played {
  outcome?: string;
  rounds?: number;
}

/** Starts a run on the machine. Each call of `measure` gives one trial. */
function startRun(machine: Machine, random: Random): { measure(): number; isBusy: boolean } {
  const { noise, drift = 0, wander = 0, spikes = 0, busyRuns = 0 } = machine;
  const normal = (): number => drawNormal(random);
  let level = drift * normal();
  const isBusy = random() < busyRuns;
  if (isBusy) level += Math.log(0.7);
  const measure = (): number => {
    level += wander * normal();
    const tail = machine.hasHeavyTails
      ? Math.hypot(normal(), normal(), normal()) / Math.sqrt(3)
      : 1;
    const spike = random() < spikes ? 0.9 - 0.4 * random() : 1;
    return 1000 * Math.exp(level + (noise * normal()) / tail) * spike;
  };
  return { measure, isBusy };
}

/** Draws the trials of two servers that take turns as a suite's do: A B, then B A. */
export function drawRounds(world: World, count: number, random: Random): [number[], number[]] {
  const { measure } = startRun(world, random);
  const rounds = Array.from({ length: count }, (_, at) =>
    at % 2 === 0 ? [measure(), measure()] : [measure(), measure()].reverse(),
  );
  const kept = 1 - (world.regression ?? 0);
  return [rounds.map(([a = 0]) => a), rounds.map(([, b = 0]) => kept * b)];
}

function entryOf(id: string, server: string, values: number[], machine?: MachineReadings): Entry {
  const measured = (value: number): object => ({
    verdict: 'valid',
    findings: [],
    metrics: { output_tokens_per_s: value },
    requests: { sent: 1, ok: 1, failed: 0, unsent: 0 },
    tokens: { input: 100, output: 100 },
  });
  const trials = values.map((value, at) => ({
    ...measured(value),
    round: at + 1,
    engine: {},
    machine,
  }));
  const cell = { server, workload: 'w', load: { concurrency: 1 }, trials };
  const provenance = { started_at: '2026-01-01', suite: { order: 'alternate' } };
  return {
    run: { id, provenance } as Run,
    cell: { ...cell, ...measured(meanOf(values)) } as Cell,
  };
}

function judge(pair: Pair, { limit = 0.05 }: World, repeats?: Repeats) {
  return judgePairs([pair], () => ({ maxRegression: { output_tokens_per_s: limit } }), repeats);
}

/** Plays one run whose sides take turns, as with `--against`, until its gate wants no more rounds. */
export function playAlternated(
  world: World,
  random: Random,
  repeats = { min: 3, max: 30 },
): Played {
  const [before, after] = drawRounds(world, repeats.max, random);
  let played: Played = {};
  for (const rounds of looksOf(repeats)) {
    const baseline = seriesFrom([entryOf('run', 'a', before.slice(0, rounds))]);
    const candidate = seriesFrom([entryOf('run', 'b', after.slice(0, rounds))]);
    const { gates, undecided } = judge({ baseline, candidate, baselineName: 'a' }, world, repeats);
    played = { outcome: gates[0]?.outcome, rounds };
    if (undecided.length === 0) break;
  }
  return played;
}

/** Plays `count` stored runs of three trials and then a candidate. Unless the baseline is `history`, it is the last of them. */
export function playStored(
  world: World,
  random: Random,
  source: Pair['source'],
  count: number,
): Played {
  const runOf = (id: string, kept = 1): Entry => {
    const { measure, isBusy } = startRun(world, random);
    const readings = world.hasReadings
      ? { other_cpu_percent: (isBusy ? 30 : 0) + 8 * random() }
      : undefined;
    return entryOf(id, 'a', [kept * measure(), kept * measure(), kept * measure()], readings);
  };
  const history = Array.from({ length: count }, (_, at) => runOf(`run ${at}`));
  const candidate = seriesFrom([runOf('candidate', 1 - (world.regression ?? 0))]);
  const stored =
    source === 'history'
      ? { baseline: seriesFrom(history as [Entry]), nights: 10 }
      : { baseline: seriesFrom(history.slice(-1) as [Entry]), history };
  const pair = { ...stored, candidate, source, baselineName: 'stored' };
  return { outcome: judge(pair, world).gates[0]?.outcome };
}

/** Gives the results of this many plays, whose seed is the label. */
export function playMany(
  label: unknown,
  count: number,
  play: (random: Random) => Played,
): Played[] {
  const random = seededRandom(JSON.stringify(label));
  return Array.from({ length: count }, () => play(random));
}

export function shareOf(
  played: Played[],
  outcome: string,
  maxRounds = Number.POSITIVE_INFINITY,
): number {
  const own = played.filter((one) => one.outcome === outcome && (one.rounds ?? 0) <= maxRounds);
  return own.length / played.length;
}
