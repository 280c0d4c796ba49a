/** Sends sentinels in step with a load, and keeps count of how they were answered. */

import { sum } from 'es-toolkit';
import { sleep } from '../../core/base/clock.ts';
import { ServerError } from '../../core/base/errors.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import { isOverloadStatus } from '../../measure/load/back-off.ts';
import type { Traffic } from '../../measure/trial/observer.ts';
import { askOnce, questionOf } from '../parity/ask-once.ts';
import { type Client, RequestError } from '../parity/client.ts';
import { Walk } from '../parity/walk.ts';
import { collapseIn } from './collapse.ts';
import type { Sentinel, Sentinels } from './sentinels.ts';

/** Once the load has ended, a sentinel that is still on its way gets this long. */
const LAST_ANSWER_MS = 30_000;

/** A reference may have thousands of prompts, whose first use then fills the cache. */
const MAX_FILLED = 8;

export interface SentinelReply {
  sentinel: Sentinel;
  answer: Answer;
  mayBeCached: boolean;
  /** It is absent if the answer is right, or within a tie. */
  fault?: string;
  inFlight: number;
}

function isExplainedByLoad(error: ServerError): boolean {
  if (!(error instanceof RequestError)) return false;
  const { http_status } = error.failure;
  return http_status === undefined || isOverloadStatus(http_status);
}

export class SentinelSender {
  readonly counts = { sent: 0, judged: 0, swapped: 0, wrong: 0, cache_hits: 0 };
  readonly positions = { checked: 0, drifted: 0, drift: 0 };
  /** The sentinels that were swapped at least once, and those of them that had no logprobs and differed at once. */
  readonly swapped = new Set<Sentinel>();
  readonly unexplained = new Set<Sentinel>();
  isByText = false;
  /** This many got an error that no overload explains, as NaN in the logits can cause. */
  broken = 0;
  lastError: string | undefined;

  readonly #sentinels: Sentinels;
  readonly #client: Client;
  readonly #cacheKey: string;
  readonly #traffic: Traffic;
  readonly #onReply: (reply: SentinelReply) => void;
  /** Each sentinel on its way has the most requests that the load has had in flight meanwhile. */
  readonly #flying = new Map<Promise<void>, { inFlight: number }>();
  #finished = 0;

  constructor(
    sentinels: Sentinels,
    client: Client,
    cacheKey: string,
    traffic: Traffic,
    onReply: (reply: SentinelReply) => void,
  ) {
    this.#sentinels = sentinels;
    this.#client = client;
    this.#cacheKey = cacheKey;
    this.#traffic = traffic;
    this.#onReply = onReply;
  }

  /** The sentinels that may use the cache should find their prompts there from the start. */
  async fillCache(): Promise<void> {
    for (const { recorded } of this.#sentinels.all.slice(0, MAX_FILLED)) {
      const question = questionOf(recorded, 1, this.#client);
      await this.#client.answer({ ...question, isStreamed: true, cacheKey: this.#cacheKey });
    }
  }

  /** Requests begin and end in waves, so those that are due are spread over several calls. */
  keepPace(share: number, finished: number, inFlight: number): void {
    this.#finished += finished;
    for (const load of this.#flying.values()) load.inFlight = Math.max(load.inFlight, inFlight);
    const due = Math.ceil(share * (this.#finished + inFlight)) - this.counts.sent;
    const room = Math.ceil(2 * share * Math.max(inFlight, finished)) + 1 - this.#flying.size;
    for (let left = Math.min(due, room, 1 + Math.ceil(share * finished)); left > 0; left--) {
      const load = { inFlight };
      const flight: Promise<void> = this.#send(load).finally(() => this.#flying.delete(flight));
      this.#flying.set(flight, load);
      this.#traffic.peakInFlight = Math.max(this.#traffic.peakInFlight, this.#flying.size);
    }
  }

  /** Resolves when all have been answered, or else calls `cutOff` after a while. */
  async settle(cutOff: () => void): Promise<void> {
    const timer = new AbortController();
    void sleep(LAST_ANSWER_MS, timer.signal).then(() => timer.signal.aborted || cutOff());
    await Promise.all(this.#flying.keys()).finally(() => timer.abort());
  }

  async #send(load: { inFlight: number }): Promise<void> {
    const { all, maxTokens, rule } = this.#sentinels;
    const nth = this.counts.sent++;
    const sentinel = all[nth % all.length] as Sentinel;
    const mayBeCached = ((nth % all.length) + Math.floor(nth / all.length)) % 2 === 1;
    const walk = new Walk(sentinel.recorded, rule, this.#client.dialect.parity);
    const manner = { isStreamed: true, cacheKey: mayBeCached ? this.#cacheKey : undefined };
    this.#traffic.sent++;
    let answer: Answer;
    try {
      answer = await askOnce(this.#client, walk, maxTokens, manner);
    } catch (error) {
      // An error that is not the server's is the abort that ends the wait.
      const isBroken = error instanceof ServerError && !isExplainedByLoad(error);
      if (isBroken) this.broken++;
      if (isBroken || this.broken === 0)
        this.lastError = error instanceof ServerError ? error.message : 'It got no answer in time.';
      return;
    }
    this.#count(answer, mayBeCached);
    this.#onReply({
      sentinel,
      answer,
      mayBeCached,
      fault: this.#judge(walk, sentinel, answer),
      ...load,
    });
  }

  #count({ usage }: Answer, mayBeCached: boolean): void {
    if (!usage) return;
    const { input = 0, output, cached } = usage;
    this.#traffic.ok++;
    this.#traffic.input += input;
    this.#traffic.output += output;
    const { takesCacheSalt, uncachedFields } = this.#client.dialect.parity;
    const isUncached = !mayBeCached && (takesCacheSalt || uncachedFields);
    this.#traffic.cached += cached ?? (isUncached ? 0 : input);
    if (cached && cached >= input / 2) this.counts.cache_hits++;
  }

  #judge(walk: Walk, sentinel: Sentinel, answer: Answer): string | undefined {
    if (walk.checked === 0 && walk.verdict === 'EXACT') return undefined;
    const difference = walk.differences.at(-1);
    this.counts.judged++;
    this.isByText ||= walk.isBlind;
    this.positions.checked += walk.checked;
    this.positions.drifted += walk.drifts.length;
    this.positions.drift += sum(walk.drifts);
    if (!difference) return undefined;

    const fault =
      walk.verdict === 'FAIL'
        ? `At position ${difference.position}, ${difference.reason}.`
        : walk.isBlind && this.#faultInText(sentinel, answer.text, difference.position);
    if (fault) {
      this.counts.wrong++;
      return fault;
    }
    this.counts.swapped++;
    this.swapped.add(sentinel);
    if (walk.isBlind && difference.position === 0) this.unexplained.add(sentinel);
    return undefined;
  }

  /** Without logprobs, only these differences are known to be no ties. */
  #faultInText(own: Sentinel, text: string, position: number): string | undefined {
    const isAnothers = ({ recorded }: Sentinel): boolean => recorded.text.trim() === text.trim();
    // Sentinels of one kind may get nearly the same answer, so that a tie turns one into the other.
    if (
      position === 0 &&
      this.#sentinels.all.some((other) => other.name !== own.name && isAnothers(other))
    )
      return 'It is the answer to another sentinel.';
    return collapseIn(text) && !collapseIn(own.recorded.text) ? 'It has collapsed.' : undefined;
  }
}
