/**
 * Follows the reads of one reply whose times come from the kernel. It tells the connection when reads can wait,
 * and counts those that came so late that the kernel had merged several events under the last one's time.
 */

import type { KernelReads } from './connection.ts';
import type { Reply } from './reply.ts';

/** A stream whose events are this far apart is read in batches, which are a third of that apart. */
const SLOW_GAP_MS = 6;
/** A shorter gap than this ends that, for at least the next few events. */
const FAST_GAP_MS = 3;
const EVENTS_AFTER_FAST_GAP = 16;

/** Segments that come within this time of each other are one burst of the server's. */
const BURST_MS = 0.1;

export class Arrivals {
  /** These count the reads in which an event may have been given a later time, and add up by how much at most. */
  mergedReads = 0;
  mergedMs = 0;

  readonly #reads: KernelReads;
  readonly #maxTokens: number;
  #events = 0;
  #lastAt = 0;
  #urgentUntil = 0;
  /** The first output's time is too late by this at most, and was that of an event so many further on. */
  #first = { unwatchedMs: 0, laterEvents: 0, events: 0 };

  constructor(reads: KernelReads, maxTokens: number) {
    this.#reads = reads;
    this.#maxTokens = maxTokens;
  }

  onRead({ outputEvents, endsWithOutput, finishedAt }: Reply, at: number): void {
    const events = outputEvents - this.#events;
    const isPlain =
      events === 1 && endsWithOutput && this.#events > 0 && this.#reads.unstampedMs === 0;
    if (!isPlain) this.#inspect(events, endsWithOutput);
    if (events === 0) {
      if (finishedAt !== undefined) this.#reads.readInBatches(false);
      return;
    }

    if (this.#events === 0) this.#reads.onFirstOutput();
    const gapMs = this.#events > 0 ? (at - this.#lastAt) / events : Number.NaN;
    this.#events = outputEvents;
    this.#lastAt = at;
    // The last event is read at once, since a closed loop's next request waits for it.
    if (gapMs < FAST_GAP_MS || outputEvents >= this.#maxTokens - 1 || finishedAt !== undefined) {
      this.#urgentUntil = outputEvents + EVENTS_AFTER_FAST_GAP;
      this.#reads.readInBatches(false);
    } else if (gapMs >= SLOW_GAP_MS && outputEvents >= this.#urgentUntil) {
      this.#reads.readInBatches(true);
    }
  }

  /** Takes the read that ends a whole reply. Its time is exact, unless the kernel gave it none. */
  onLastRead(): void {
    this.#first.unwatchedMs = this.#reads.unstampedMs;
  }

  /** Estimates how much too late the first output's time is, from the pace of the rest of the reply. */
  firstDelayMs({ outputEvents, firstOutputAt = 0, lastOutputAt = 0 }: Reply): number {
    const { unwatchedMs, laterEvents, events } = this.#first;
    if (laterEvents === 0 || outputEvents <= events) return unwatchedMs / 2;
    const gapMs = (lastOutputAt - firstOutputAt) / (outputEvents - events);
    return Math.min(unwatchedMs, laterEvents * gapMs);
  }

  /** Reads of the head and the first output are inspected too, so that their segments are not counted as a later read's. */
  #inspect(events: number, endsWithOutput: boolean): void {
    const { segments, unwatchedMs } = this.#reads.inspectLastRead();
    // Events that came in one segment were sent together, however late they were read.
    const pieces = Math.min(events, segments);
    const isInDoubt =
      pieces > 1 || (segments > 1 && !endsWithOutput) || this.#reads.unstampedMs > 0;
    if (events === 0 || !isInDoubt || unwatchedMs < BURST_MS) return;
    this.mergedReads++;
    this.mergedMs += unwatchedMs;
    if (this.#events === 0)
      this.#first = { unwatchedMs, laterEvents: events - events / pieces, events };
  }
}
