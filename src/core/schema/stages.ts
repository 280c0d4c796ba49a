/** A load that changes over time, as pure functions of the time since its start. */

export interface Stage {
  /** A stage without a name of its own has its number, from 1. */
  name: string;
  duration_ms: number;
  /** The load goes from one level to the other in a straight line. */
  from: number;
  to: number;
}

export interface TimedStage extends Stage {
  startMs: number;
  endMs: number;
}

export function timed(stages: Stage[]): TimedStage[] {
  let endMs = 0;
  return stages.map((stage) => {
    endMs += stage.duration_ms;
    return { ...stage, startMs: endMs - stage.duration_ms, endMs };
  });
}

/** A time past the end belongs to the last stage. */
export function stageAt(stages: TimedStage[], atMs: number): TimedStage {
  return stages.find(({ endMs }) => atMs < endMs) ?? (stages.at(-1) as TimedStage);
}

export function levelAt(stages: TimedStage[], atMs: number): number {
  const { from, to, startMs, duration_ms } = stageAt(stages, atMs);
  return from + (to - from) * Math.min(1, (atMs - startMs) / duration_ms);
}

export function peakOf(stages: Stage[]): number {
  return Math.max(...stages.flatMap(({ from, to }) => [from, to]));
}

/** Gives the integral of a rate over a stage. */
export function arrivalsIn({ from, to, duration_ms }: Stage): number {
  return ((from + to) * duration_ms) / 2000;
}

/** Gives the time at which the integral of the rate passes `count`, or infinity if it never does. */
export function timeOfArrival(stages: TimedStage[], count: number): number {
  let left = count;
  for (const stage of stages) {
    if (left >= arrivalsIn(stage)) {
      left -= arrivalsIn(stage);
      continue;
    }
    const { from, to, duration_ms, startMs } = stage;
    const slope = (1000 * (to - from)) / duration_ms;
    // This form of the quadratic's root also holds where the slope is 0.
    const seconds =
      left && (2 * left) / (from + Math.sqrt(Math.max(0, from ** 2 + 2 * slope * left)));
    return startMs + 1000 * seconds;
  }
  return Number.POSITIVE_INFINITY;
}

/** Gives the first time from `fromMs` on at which the level is at least `level`, or infinity. */
export function timeOfLevel(stages: TimedStage[], level: number, fromMs: number): number {
  for (const { from, to, startMs, endMs, duration_ms } of stages) {
    if (fromMs >= endMs) continue;
    const atMs = Math.max(fromMs, startMs);
    if (levelAt(stages, atMs) >= level) return atMs;
    if (to >= level) return startMs + (duration_ms * (level - from)) / (to - from);
  }
  return Number.POSITIVE_INFINITY;
}
