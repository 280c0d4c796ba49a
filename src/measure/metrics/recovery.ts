/** Finds how long after a spike a server's latencies were back at what they were before it. */

import type { RequestRecord } from '../../core/schema/record.ts';
import type { TimedStage } from '../../core/schema/stages.ts';
import { summarise } from '../../core/stats/distribution.ts';
import { tpotMs, waitMs } from './request.ts';

export interface Spike {
  /** The stage whose latencies count as usual, and the one in which the load is back at most at its level. */
  before: TimedStage;
  after: TimedStage;
  /** The load stays that low until this time. */
  untilMs: number;
}

/** A request is slow if it takes this many times the p90 of the stage before the spike, and this much more. */
const SLOW = { ratio: 1.5, firstMs: 10, tpotMs: 1 };

/** Recovery is shown by at least this many requests after it, of which at most this share is slow. */
const PROOF = { requests: 5, slowShare: 0.25 };

/** A spike is a stretch of stages above the level of a steady stage, between that one and another. */
export function spikesIn(stages: TimedStage[]): Spike[] {
  return stages.flatMap((before, at) => {
    const level = before.to;
    const isHigher = ({ from, to }: TimedStage): boolean => Math.max(from, to) > level;
    const [next, ...later] = stages.slice(at + 1);
    const back = later.findIndex((stage) => !isHigher(stage));
    const after = later[back];
    if (before.from !== level || level === 0 || !next || !isHigher(next) || !after) return [];
    const untilMs = later.slice(back).find(isHigher)?.startMs ?? Number.POSITIVE_INFINITY;
    return { before, after, untilMs };
  });
}

export class RecoveryLog {
  readonly #duesMs: number[] = [];
  /** A request that failed or was cut off has an infinite wait. */
  readonly #firstsMs: number[] = [];
  readonly #tpotsMs: number[] = [];

  add(record: RequestRecord): void {
    const { status, due_ms, e2e_ms, ttft_ms = e2e_ms } = record;
    this.#duesMs.push(due_ms);
    this.#firstsMs.push(status === 'ok' ? waitMs(record) + ttft_ms : Number.POSITIVE_INFINITY);
    this.#tpotsMs.push(tpotMs(record) ?? 0);
  }

  /** Gives the seconds from the spike's end, or nothing if the server was not seen to recover. */
  secondsAfter({ before, after, untilMs }: Spike): number | undefined {
    const dueAt = (index: number): number => this.#duesMs[index] as number;
    const between = (fromMs: number, toMs: number): number[] =>
      [...this.#duesMs.keys()]
        .filter((index) => dueAt(index) >= fromMs && dueAt(index) < toMs)
        .sort((a, b) => dueAt(a) - dueAt(b));
    // The stage's last requests are still running when the spike begins.
    const usual = between(before.startMs, before.startMs + 0.75 * before.duration_ms);
    const [firstMs, tpot] = [this.#firstsMs, this.#tpotsMs].map(
      (values) =>
        summarise(usual.map((index) => values[index] as number).filter(Number.isFinite))?.p90,
    );
    if (firstMs === undefined || tpot === undefined) return undefined;

    const later = between(after.startMs, untilMs);
    const areSlow = later.map(
      (index) =>
        (this.#firstsMs[index] as number) > SLOW.ratio * firstMs + SLOW.firstMs ||
        (this.#tpotsMs[index] as number) > SLOW.ratio * tpot + SLOW.tpotMs,
    );
    // The slow stretch ends where slow requests lead by the most, so that a stray one after it changes nothing.
    let [lead, most, end] = [0, 0, 0];
    for (const [at, isSlow] of areSlow.entries()) {
      lead += isSlow ? 1 : -1;
      if (lead > most) [most, end] = [lead, at + 1];
    }
    const rest = areSlow.slice(end);
    if (rest.length < PROOF.requests || rest.filter(Boolean).length > PROOF.slowShare * rest.length)
      return undefined;
    return end === 0 ? 0 : (dueAt(later[end] as number) - after.startMs) / 1000;
  }
}
