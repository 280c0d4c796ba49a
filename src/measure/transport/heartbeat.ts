import { now } from '../../core/base/clock.ts';
import { MIN_STALL_MS } from './reader.ts';

const PERIOD_MS = 2;

/** Node's timers count whole milliseconds, so a beat this late is still on time. */
const TIMER_SLACK_MS = 1;

/**
 * Estimates how long bytes waited to be read, because this thread was busy or had no CPU.
 *
 * A timer fires every 2 ms, and the socket poll that follows each beat reads all that has arrived.
 * So if a beat is late, the bytes arrived at some moment since it was due: halfway, on average.
 */
export class Heartbeat {
  #dueAt = now() + PERIOD_MS + TIMER_SLACK_MS;
  #lastBeatAt = now();
  #stalledMs = 0;
  /** This is set from a beat until the poll that follows it has been handled. */
  #beatAt: number | undefined;
  readonly #timer = setTimeout(() => this.#beat(), PERIOD_MS);

  estimateDelayMs(readAt: number, writtenAt: number): number {
    const polledAt = Math.max(this.#beatAt ?? readAt, writtenAt);
    const unwatchedMs = Math.max(0, polledAt - Math.max(this.#dueAt, writtenAt));
    return unwatchedMs / 2 + (readAt - polledAt);
  }

  /** How long this thread has been stalled in all, including a stall that is only now ending. */
  stalledMs(at: number): number {
    const sinceBeatMs = at - this.#lastBeatAt;
    return this.#stalledMs + (sinceBeatMs >= MIN_STALL_MS ? sinceBeatMs : 0);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #beat(): void {
    const beatAt = now();
    this.#stalledMs = this.stalledMs(beatAt);
    this.#lastBeatAt = beatAt;
    this.#beatAt = beatAt;
    this.#timer.refresh();
    setImmediate(() => {
      this.#beatAt = undefined;
      this.#dueAt = beatAt + PERIOD_MS + TIMER_SLACK_MS;
    });
  }
}
