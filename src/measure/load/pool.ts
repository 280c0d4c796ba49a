import { now } from '../../core/base/clock.ts';
import type { Connection } from '../transport/connection.ts';

/** vLLM and llama.cpp close a connection that has been idle for 5 s. */
const MAX_IDLE_MS = 3000;

/** A server with a short listen queue drops connections that come all at once. */
const PARALLEL_CONNECTS = 16;

interface Waiter {
  resolve(connection: Connection): void;
  reject(error: unknown): void;
}

/** Keeps connections open ahead of need, so that a request that is due can be written at once. */
export class ConnectionPool {
  /** Connecting takes at least a round trip, and the fastest connection waited least for anything else. */
  roundTripMs = Number.POSITIVE_INFINITY;

  readonly #connect: () => Promise<Connection>;
  readonly #spares: number;
  readonly #signal: AbortSignal;
  #idle: { connection: Connection; since: number }[] = [];
  readonly #waiters: Waiter[] = [];
  #opening = 0;

  /** The pool closes when `signal` aborts. */
  constructor(connect: () => Promise<Connection>, spares: number, signal: AbortSignal) {
    this.#connect = connect;
    this.#spares = spares;
    this.#signal = signal;
    signal.addEventListener('abort', () => {
      for (const { connection } of this.#idle.splice(0)) connection.close();
    });
  }

  /** Opens `count` connections plus the spares. It stops at a failure, which a request will report. */
  async fill(count: number): Promise<void> {
    let toOpen = count + this.#spares;
    const openInTurn = async (): Promise<void> => {
      while (toOpen-- > 0) if (!(await this.#open())) toOpen = 0;
    };
    await Promise.all(Array.from({ length: PARALLEL_CONNECTS }, openInTurn));
  }

  acquire(): Connection | Promise<Connection> {
    let connection = this.#idle.shift()?.connection;
    while (connection && !connection.isOpen) connection = this.#idle.shift()?.connection;

    const acquired =
      connection ??
      new Promise<Connection>((resolve, reject) => this.#waiters.push({ resolve, reject }));
    // The pool is refilled later, so that the caller's request is written first.
    if (this.#isShort()) setImmediate(() => this.#topUp());
    return acquired;
  }

  /** Opens a new connection, which the server cannot have closed for being idle. */
  async acquireFresh(): Promise<Connection> {
    const connection = await this.#connect();
    this.roundTripMs = Math.min(this.roundTripMs, connection.connectMs);
    return connection;
  }

  /**
   * Used connections are handed out first, then new ones in the order they were opened. A server
   * with a thread per connection then never gets a request on one that it has not yet accepted.
   */
  release(connection: Connection): void {
    const waiter = this.#waiters.shift();
    if (waiter) waiter.resolve(connection);
    else if (this.#signal.aborted) connection.close();
    else if (connection.requestsWritten > 0) this.#idle.unshift({ connection, since: now() });
    else this.#idle.push({ connection, since: now() });
  }

  /** Replaces the connections that the server may be about to close. */
  retireIdle(at: number): void {
    const before = this.#idle.length;
    for (const { connection, since } of this.#idle) {
      if (at - since > MAX_IDLE_MS) connection.close();
    }
    this.#idle = this.#idle.filter(({ connection }) => connection.isOpen);
    if (this.#idle.length < before) this.#topUp();
  }

  #isShort(): boolean {
    const spares = this.#signal.aborted ? 0 : this.#spares;
    return this.#idle.length + this.#opening < this.#waiters.length + spares;
  }

  #topUp(): void {
    while (this.#isShort()) void this.#open();
  }

  async #open(): Promise<boolean> {
    this.#opening++;
    try {
      this.release(await this.acquireFresh());
      return true;
    } catch (error) {
      this.#waiters.shift()?.reject(error);
      return false;
    } finally {
      this.#opening--;
    }
  }
}
