/** Simulates the time that continuous batching with chunked prefill takes. */

import { now, sleepUntil } from '../core/base/clock.ts';
import { type Random, seededRandom } from '../core/base/random.ts';
import { Histogram } from './histogram.ts';
import type { SimOptions } from './options.ts';

export interface Sequence {
  /** The engine counts this down, as it does `outputTokens`. */
  prefillTokens: number;
  outputTokens: number;
  onTokens(count: number, isLast: boolean): void;
}

const PREFILL_TOKENS_PER_STEP = 2048;

/** The engine catches up on late timers by at most this much, so that a long pause is not followed by a burst. */
const MAX_CATCH_UP_MS = 5;

/** Each leak adds this share of a healthy step's cost, so a hundred leaks double it. */
const LEAK = 0.01;

const SECONDS = [0.001, 0.01, 0.1, 1, 10, 100];
const TOKENS = [1, 8, 64, 512, 4096];

/** Advances the batch by a step. Returns its cost and the sequences that produced a token. */
function step(
  batch: Sequence[],
  costs: SimOptions,
): { costMs: number; prefilled: number; producing: Sequence[] } {
  let budget = PREFILL_TOKENS_PER_STEP;
  let costMs = costs.decode;
  for (const sequence of batch) {
    if (sequence.prefillTokens === 0) costMs += costs.decodePerRequest;
    const prefilled = Math.min(sequence.prefillTokens, budget);
    sequence.prefillTokens -= prefilled;
    budget -= prefilled;
    costMs += prefilled * costs.prefill;
  }
  return {
    costMs,
    prefilled: PREFILL_TOKENS_PER_STEP - budget,
    producing: batch.filter((sequence) => sequence.prefillTokens === 0),
  };
}

export class Engine {
  readonly #options: SimOptions;
  /** The sequences are in order of arrival, and the first `maxBatch` of them form the batch. */
  readonly #sequences = new Set<Sequence>();
  readonly #decoding = new WeakSet<Sequence>();
  readonly #totals = { generatedTokens: 0, drafts: 0, acceptedTokens: 0 };
  /** When each sequence entered the phase that it is in. */
  readonly #phaseStarts = new WeakMap<Sequence, number>();
  readonly #scheduled = new WeakSet<Sequence>();
  readonly #phases = {
    queue: new Histogram('request_queue_time_seconds', SECONDS),
    prefill: new Histogram('request_prefill_time_seconds', SECONDS),
    decode: new Histogram('request_decode_time_seconds', SECONDS),
  };
  readonly #stepTokens = new Histogram('iteration_tokens_total', TOKENS);
  readonly #random: Random;
  #slowness = 1;
  #isRunning = false;

  constructor(options: SimOptions) {
    this.#options = options;
    this.#random = seededRandom(options.seed, 'jitter');
  }

  /** Makes every later step slower, as a leak does. */
  leak(): void {
    this.#slowness += LEAK;
  }

  submit(sequence: Sequence): void {
    this.#sequences.add(sequence);
    this.#phaseStarts.set(sequence, now());
    if (!this.#isRunning) void this.#run();
  }

  get size(): number {
    return this.#sequences.size;
  }

  cancel(sequence: Sequence): void {
    this.#sequences.delete(sequence);
  }

  /** Gives the engine's metrics, under the names that vLLM uses. */
  metrics(): Record<string, number> {
    const { generatedTokens, drafts, acceptedTokens } = this.#totals;
    const running = Math.min(this.#sequences.size, this.#options.maxBatch);
    return {
      num_requests_running: running,
      num_requests_waiting: this.#sequences.size - running,
      kv_cache_usage_perc: running / this.#options.maxBatch,
      generation_tokens_total: generatedTokens,
      ...this.#phases.queue.series(),
      ...this.#phases.prefill.series(),
      ...this.#phases.decode.series(),
      ...this.#stepTokens.series(),
      ...(drafts > 0 && {
        spec_decode_num_drafts_total: drafts,
        spec_decode_num_accepted_tokens_total: acceptedTokens,
      }),
    };
  }

  /** Prefill gives one token. Later steps accept as many draft tokens as keeps the mean acceptance length exact. */
  #tokensOfStep(sequence: Sequence): number {
    const { draftTokens, syntheticAcceptanceLength, acceptanceLength } = this.#options;
    const totals = this.#totals;
    if (draftTokens === 0 || !this.#decoding.has(sequence)) {
      this.#decoding.add(sequence);
      return 1;
    }
    const meanLength = syntheticAcceptanceLength ?? acceptanceLength ?? 1 + draftTokens / 2;
    const accepted = Math.round(++totals.drafts * (meanLength - 1)) - totals.acceptedTokens;
    totals.acceptedTokens += accepted;
    return Math.min(1 + accepted, sequence.outputTokens);
  }

  #endPhase(sequence: Sequence, phase: 'queue' | 'prefill' | 'decode'): void {
    const at = now();
    this.#phases[phase].observe((at - (this.#phaseStarts.get(sequence) ?? at)) / 1000);
    this.#phaseStarts.set(sequence, at);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    let dueAt = now();
    while (this.#sequences.size > 0) {
      const batch = [...this.#sequences].slice(0, this.#options.maxBatch);
      for (const sequence of batch.filter((one) => !this.#scheduled.has(one))) {
        this.#scheduled.add(sequence);
        this.#endPhase(sequence, 'queue');
      }
      const { costMs, prefilled, producing } = step(batch, this.#options);
      this.#stepTokens.observe(prefilled + producing.length);
      const jitter = 1 + this.#options.jitter * (2 * this.#random() - 1);
      dueAt = Math.max(dueAt, now() - MAX_CATCH_UP_MS) + costMs * this.#slowness * jitter;
      // Even an overdue step yields to the event loop, so that sockets are served.
      await (dueAt > now() ? sleepUntil(dueAt) : new Promise(setImmediate));

      for (const sequence of producing.filter((live) => this.#sequences.has(live))) {
        if (!this.#decoding.has(sequence)) this.#endPhase(sequence, 'prefill');
        const count = this.#tokensOfStep(sequence);
        this.#totals.generatedTokens += count;
        sequence.outputTokens -= count;
        const isLast = sequence.outputTokens === 0;
        if (isLast) {
          this.#sequences.delete(sequence);
          this.#endPhase(sequence, 'decode');
        }
        sequence.onTokens(count, isLast);
      }
    }
    this.#isRunning = false;
  }
}
