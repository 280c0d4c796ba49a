/** Keeps a trial's latencies in the order of time, each with the load that it met, in bounded memory. */

import { median } from 'es-toolkit';
import type { Random } from '../../core/base/random.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Sample } from '../../core/stats/rise.ts';
import { Occupancy } from './occupancy.ts';
import { tpotMs } from './request.ts';
import { type Stretch, stretchesOf } from './stretches.ts';

/** A longer trial is represented by a random sample of this many replies. */
const KEPT_REPLIES = 256;

/** The first and last replies are always kept. They show the server's speed at a light load. */
const END_REPLIES = 24;

/** No engine is slowed much by fewer prompt tokens than these. */
const FEW_PREFILL_TOKENS = 32;
const FEW_PREFILL_TOKENS_PER_MS = 0.5;

/** A series is cut into at most this many moments, whose samples share the machine's noise. */
const MAX_MOMENTS = 40;

/** A reply's times count from the trial's start. */
export interface Reply {
  part?: string;
  /** The reply came whole, so `firstTokenMs` is its end. */
  isWhole: boolean;
  writtenMs: number;
  firstTokenMs: number;
  endMs: number;
  tpotMs?: number;
  stretches: Stretch[];
  inputTokens: number;
  prefillTokens: number;
}

/** Each function gives a mean between two times. */
export interface Load {
  decoding(fromMs: number, toMs: number): number;
  /** Counts the tokens that the decoding requests hold halfway through their replies. */
  context(fromMs: number, toMs: number): number;
  /** Counts the requests that had no first token yet. */
  waiting(fromMs: number, toMs: number): number;
  /** Counts the prompt tokens that were read, as if each prompt were spread over its TTFT. */
  prefilledPerMs(fromMs: number, toMs: number): number;
}

export class ReplyLog {
  readonly #decoding = new Occupancy();
  readonly #context = new Occupancy();
  readonly #waiting = new Occupancy();
  readonly #prefilling = new Occupancy();
  readonly #kept: Reply[] = [];
  readonly #latest: RequestRecord[] = [];
  readonly #random: Random;
  #seen = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  /** Every request counts as load, but only one that `isTimed` gives samples. */
  add(record: RequestRecord, isTimed: boolean): void {
    const { written_ms, e2e_ms, ttft_ms = e2e_ms, tokens } = record;
    const firstTokenMs = written_ms + ttft_ms;
    this.#waiting.add(written_ms, firstTokenMs);
    this.#decoding.add(firstTokenMs, written_ms + e2e_ms);
    this.#context.add(firstTokenMs, written_ms + e2e_ms, tokens.input + tokens.output / 2);
    if (!isTimed) return;
    this.#prefilling.add(written_ms, firstTokenMs, prefillTokensOf(record) / (ttft_ms || 1));
    const older = this.#latest.push(record) > END_REPLIES ? this.#latest.shift() : undefined;
    if (!older) return;
    const place =
      ++this.#seen <= KEPT_REPLIES
        ? this.#kept.length
        : END_REPLIES + Math.floor(this.#random() * (this.#seen - END_REPLIES));
    if (place < KEPT_REPLIES) this.#kept[place] = replyOf(older);
  }

  /** The replies are in the order in which their requests were sent. */
  read(): { replies: Reply[]; load: Load } {
    const replies = [...this.#kept, ...this.#latest.map(replyOf)];
    return {
      replies: replies.sort((a, b) => a.writtenMs - b.writtenMs),
      load: {
        decoding: this.#decoding.reader(),
        context: this.#context.reader(),
        waiting: this.#waiting.reader(),
        prefilledPerMs: this.#prefilling.reader(),
      },
    };
  }
}

/** The plan decides what counts as cached, since a cache that stops working is a drift. */
function prefillTokensOf({ planned }: RequestRecord): number {
  return Math.max(1, planned.input - (planned.cached ?? 0));
}

function replyOf(record: RequestRecord): Reply {
  const { written_ms, e2e_ms, unstreamed, ttft_ms = unstreamed ? e2e_ms : 0, tokens } = record;
  return {
    part: record.part,
    isWhole: unstreamed ?? false,
    writtenMs: written_ms,
    firstTokenMs: written_ms + ttft_ms,
    endMs: written_ms + e2e_ms,
    tpotMs: tpotMs(record),
    stretches: stretchesOf(record),
    // The time of a whole reply depends most on how much it generated.
    inputTokens: Math.max(1, (unstreamed && tokens.output) || tokens.input),
    prefillTokens: prefillTokensOf(record),
  };
}

export function ttftByRequest(replies: Reply[], load: Load): Sample[] {
  return replies.map(({ writtenMs, firstTokenMs, inputTokens, prefillTokens }, index) => ({
    value: firstTokenMs - writtenMs,
    at: index,
    source: index,
    moment: Math.floor((MAX_MOMENTS * index) / replies.length),
    causes: [
      inputTokens,
      prefillTokens,
      1 + load.decoding(writtenMs, writtenMs) + load.waiting(writtenMs, writtenMs),
      1 + load.waiting(writtenMs, writtenMs),
      FEW_PREFILL_TOKENS +
        load.prefilledPerMs(writtenMs, firstTokenMs) * (firstTokenMs - writtenMs),
    ],
  }));
}

export function tpotByRequest(replies: Reply[], load: Load): Sample[] {
  return replies.map(({ firstTokenMs, endMs, tpotMs = 0 }, index) => ({
    value: tpotMs,
    at: index,
    source: index,
    moment: Math.floor((MAX_MOMENTS * index) / replies.length),
    causes: decodeCauses(firstTokenMs, endMs, load),
  }));
}

export function stretchesByTime(replies: Reply[], load: Load): Sample[] {
  const all = replies.flatMap(({ stretches }, source) =>
    stretches.map((stretch) => ({ ...stretch, source })),
  );
  const spanMs =
    Math.max(...all.map(({ toMs }) => toMs)) - Math.min(...all.map(({ fromMs }) => fromMs));
  const momentMs = Math.max(
    spanMs / MAX_MOMENTS,
    median(all.map(({ fromMs, toMs }) => toMs - fromMs)),
  );
  return all
    .map(({ fromMs, toMs, tpotMs, source }) => ({
      value: tpotMs,
      at: (fromMs + toMs) / 2,
      source,
      moment: Math.floor((fromMs + toMs) / 2 / momentMs),
      causes: decodeCauses(fromMs, toMs, load),
    }))
    .sort((a, b) => a.at - b.at);
}

/**
 * A token takes longer with more context, in a larger batch, and between other requests' prefills.
 * Prefills count by the millisecond, since a slower server fits more of them between two tokens.
 */
function decodeCauses(fromMs: number, toMs: number, load: Load): number[] {
  const decoding = load.decoding(fromMs, toMs);
  return [
    1 + (load.context(fromMs, toMs) / decoding || 0),
    1 + decoding,
    1 + load.waiting(fromMs, toMs),
    FEW_PREFILL_TOKENS_PER_MS + load.prefilledPerMs(fromMs, toMs),
  ];
}
