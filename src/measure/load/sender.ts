import { now } from '../../core/base/clock.ts';
import type { Connection } from '../transport/connection.ts';
import {
  Exchange,
  type ExchangeContext,
  type Outcome,
  type Request,
  unsent,
} from '../transport/exchange.ts';
import type { Reader } from '../transport/reader.ts';
import { ConnectionPool } from './pool.ts';
import type { Wire } from './protocol.ts';

export interface Delivery {
  outcome: Outcome;
  /** Only the first request on a connection reports the time to connect. */
  connectMs?: number;
  wasRetried: boolean;
  /** How long this thread was stalled while the request was in flight. */
  stalledMs?: number;
}

const SWEEP_MS = 50;

/** A busy machine's scheduler delays a close, or the reading of it, by less than this. */
const CLOSE_SLACK_MS = 50;

/**
 * The close of an idle connection can cross a request only within a round trip. After that the
 * server had the request, and dropped it.
 */
export function wasStale({ outcome, stalledMs = 0 }: Delivery, roundTripMs: number): boolean {
  const heldMs = outcome.endedAt - outcome.writtenAt - stalledMs;
  return outcome.mayBeStale && heldMs < roundTripMs + CLOSE_SLACK_MS;
}

/** Sends a thread's requests and checks their timeouts. `signal` cuts off those in flight. */
export class Sender {
  readonly #pool: ConnectionPool;
  readonly #signal: AbortSignal;
  readonly #reusesConnections: boolean;
  readonly #context: ExchangeContext;
  readonly #reader: Reader;
  readonly #inFlight = new Set<Exchange>();

  constructor(wire: Wire, reader: Reader, spares: number, signal: AbortSignal) {
    const sweep = setInterval(() => this.#sweep(), SWEEP_MS);

    this.#reader = reader;
    this.#pool = new ConnectionPool(() => reader.open(wire.endpoint, signal), spares, signal);
    this.#signal = signal;
    this.#reusesConnections = wire.reusesConnections;
    this.#context = {
      timeouts: wire.timeouts,
      secrets: wire.endpoint.secrets,
      estimateDelayMs: reader.estimateDelayMs,
    };

    signal.addEventListener('abort', () => {
      reader.close();
      clearInterval(sweep);
      for (const exchange of this.#inFlight) exchange.cutOff();
    });
  }

  get inFlight(): number {
    return this.#inFlight.size;
  }

  connectAhead(count: number): Promise<void> {
    return this.#pool.fill(count);
  }

  /**
   * Retries once if the server had already closed the connection for being idle. Resolves to
   * undefined if the load was cut off before the request could be written.
   */
  async send(request: Request): Promise<Delivery | undefined> {
    const first = await this.#attempt(request, this.#pool.acquire(), false);
    if (!first || !wasStale(first, this.#pool.roundTripMs)) return first;
    return this.#attempt(request, this.#pool.acquireFresh(), true);
  }

  async #attempt(
    request: Request,
    acquired: Connection | Promise<Connection>,
    wasRetried: boolean,
  ): Promise<Delivery | undefined> {
    let connection: Connection;
    try {
      connection = await acquired;
    } catch (error) {
      if (this.#signal.aborted) return undefined;
      return { outcome: unsent(request, error, this.#context), wasRetried };
    }
    if (this.#signal.aborted) {
      connection.close();
      return undefined;
    }

    const connectMs = connection.requestsWritten === 0 ? connection.connectMs : undefined;
    const exchange = new Exchange(connection, request, this.#context);
    this.#inFlight.add(exchange);
    this.#reader.wake?.();
    const stalledBeforeMs = this.#reader.stalledMs(now());
    const outcome = await exchange.outcome;
    const stalledMs = this.#reader.stalledMs(now()) - stalledBeforeMs;
    this.#inFlight.delete(exchange);

    if (outcome.leavesConnectionUsable && this.#reusesConnections) this.#pool.release(connection);
    else connection.close();
    return { outcome, connectMs, wasRetried, stalledMs };
  }

  #sweep(): void {
    const at = now();
    for (const exchange of this.#inFlight) exchange.checkTimeouts(at);
    this.#pool.retireIdle(at);
  }
}
