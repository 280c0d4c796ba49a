import type { RequestRecord } from '../../core/schema/record.ts';

const BIN_MS = 10;
const BINS_PER_SECOND = 1000 / BIN_MS;

/** When output tokens arrived, and when requests were in flight, over one trial. */
export class Timeline {
  readonly #writtenMs: number[] = [];
  readonly #endedMs: number[] = [];
  #tokenBins = new Float64Array(1024);
  #firstReplyEndMs = Number.POSITIVE_INFINITY;

  add(record: RequestRecord): void {
    const endMs = record.written_ms + record.e2e_ms;
    this.#writtenMs.push(record.written_ms);
    this.#endedMs.push(endMs);
    // A request that was cut off still counts, because it made tokens inside the steady window.
    if (record.status === 'failed') return;

    if (record.status === 'ok') this.#firstReplyEndMs = Math.min(this.#firstReplyEndMs, endMs);
    this.#makeRoomUntil(endMs);

    // How many tokens each event held is seldom known, so they are spread evenly.
    const tokensPerEvent = record.tokens.output / (record.gaps_us.length + 1);
    let atMs = record.written_ms + (record.ttft_ms ?? record.e2e_ms);
    this.#count(atMs, tokensPerEvent);
    for (const gapUs of record.gaps_us) {
      atMs += gapUs / 1000;
      this.#count(Math.min(atMs, endMs), tokensPerEvent);
    }
  }

  /** Gives the time in which this round had ended and the next had not begun. */
  pauseBefore(next: Timeline): Pause {
    return {
      fromMs: this.#endedMs.reduce((last, ms) => Math.max(last, ms)),
      toMs: next.#writtenMs.reduce((first, ms) => Math.min(first, ms)),
    };
  }

  /** `rampMs` is how long the load took to start all its users. No rate counts the time of `pause`. */
  describe(rampMs: number, pause: Pause = { fromMs: 0, toMs: 0 }): TimelineFigures {
    const writes = Float64Array.from(this.#writtenMs).sort();
    const ends = Float64Array.from(this.#endedMs).sort();
    const [firstWriteMs = 0] = writes;
    const lastWriteMs = writes.at(-1) ?? 0;

    // The steady window starts once the first reply is complete, when the server is fully loaded.
    // It ends at the last write, after which the load drains.
    const steadyFromBin = Math.ceil(Math.max(this.#firstReplyEndMs, rampMs) / BIN_MS);
    const steadyBins = this.#tokenBins.subarray(steadyFromBin, Math.floor(lastWriteMs / BIN_MS));
    const playedMs = (fromMs: number, toMs: number): number =>
      toMs - fromMs - Math.max(0, Math.min(toMs, pause.toMs) - Math.max(fromMs, pause.fromMs));

    return {
      durationMs: playedMs(firstWriteMs, ends.at(-1) ?? 0),
      sendingMs: lastWriteMs - firstWriteMs,
      peakInFlight: peakOverlap(writes, ends),
      steadyMs:
        steadyBins.length > 0
          ? playedMs(steadyFromBin * BIN_MS, (steadyFromBin + steadyBins.length) * BIN_MS)
          : 0,
      steadyTokens: steadyBins.reduce((sum, tokens) => sum + tokens, 0),
      busiestSecondTokens: busiestSecond(this.#tokenBins),
    };
  }

  #count(atMs: number, tokens: number): void {
    const bin = Math.floor(atMs / BIN_MS);
    this.#tokenBins[bin] = (this.#tokenBins[bin] ?? 0) + tokens;
  }

  #makeRoomUntil(endMs: number): void {
    const needed = Math.floor(endMs / BIN_MS) + 1;
    if (needed <= this.#tokenBins.length) return;
    const grown = new Float64Array(2 * needed);
    grown.set(this.#tokenBins);
    this.#tokenBins = grown;
  }
}

export interface Pause {
  fromMs: number;
  toMs: number;
}

interface TimelineFigures {
  durationMs: number;
  /** The time from the first write to the last. */
  sendingMs: number;
  peakInFlight: number;
  steadyMs: number;
  steadyTokens: number;
  busiestSecondTokens: number;
}

/** Records round times to a microsecond, which must not make neighbours overlap. */
const ROUNDING_MS = 0.002;

function peakOverlap(sortedStarts: Float64Array, sortedEnds: Float64Array): number {
  let peak = 0;
  let ended = 0;
  sortedStarts.forEach((start, index) => {
    while (ended < index && (sortedEnds[ended] as number) <= start + ROUNDING_MS) ended++;
    peak = Math.max(peak, index + 1 - ended);
  });
  return peak;
}

function busiestSecond(bins: Float64Array): number {
  let peak = 0;
  let inWindow = 0;
  bins.forEach((tokens, bin) => {
    inWindow += tokens - (bins[bin - BINS_PER_SECOND] ?? 0);
    peak = Math.max(peak, inWindow);
  });
  return peak;
}
