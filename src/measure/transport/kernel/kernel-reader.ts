/**
 * Polls a thread's connections with epoll. The kernel keeps only the time of the last segment that a read
 * takes, so a late read is exact until the socket's next event arrives. Streams with time to spare are therefore
 * read in batches, and all others as soon as they are ready.
 */

import type { Socket } from 'node:net';
import { now, sleep, sleepUntil } from '../../../core/base/clock.ts';
import type { Connection } from '../connection.ts';
import type { Endpoint } from '../endpoint.ts';
import { MIN_STALL_MS, type Reader } from '../reader.ts';
import { openSocket } from '../socket.ts';
import { KernelConnection, type Polling } from './kernel-connection.ts';
import { BATCH, type Linux, loadLinux } from './linux.ts';
import { WallClock } from './wall-clock.ts';
import { watcherFor } from './watcher.ts';

/** Batches are read this often. The thread also waits no longer, since Node's timers and messages wait with it. */
const PERIOD_MS = 2;
/** Node opens the connections, so the thread returns to it this often while one is opening. */
const CONNECTING_PERIOD_MS = 0.1;
/** Urgent sockets go first for this many turns in a row at most, so that the others still move. */
const MAX_PASSED_OVER = 8;
const STARTS_PER_TURN = 8;
/**
 * A watcher costs 10 MB and a thread's start, which a small load is spared. At 100 streams on a shared core,
 * one garbage collection can already keep the load thread from many first tokens.
 */
const UNWATCHED_CONNECTIONS = 64;
/** A sleep leaves Node's timers this long before its end, since they may fire that late. */
const HAND_OVER_MS = 2 * PERIOD_MS;
/** The kernel starts to stamp a moment after the first socket has asked for it. */
const MAX_STAMP_WAIT_MS = 250;

/** Node has no public way to a socket's descriptor. */
const fdOf = (socket: Socket): number => Reflect.get(socket, '_handle').fd;

export class KernelReader implements Reader {
  readonly clock = 'kernel';
  readonly #polling: Polling;
  /** The kernel stamps only while some socket asks for it, so this one stays open. */
  readonly #loop: number;
  readonly #isIdle: () => boolean;
  readonly #starting: (() => void)[] = [];
  #sleepers: { time: number; wake: () => void }[] = [];
  #startsLeft = STARTS_PER_TURN;
  #passedOver = 0;
  #connecting = 0;
  #opened = 0;
  #isClosed = false;
  #idleTimer: NodeJS.Timeout | undefined;
  /** Each set was last found without ready sockets at this time. */
  #urgentEmptyAt = now();
  #batchedEmptyAt = now();
  #turnAt = now();
  #stalledMs = 0;

  private constructor(linux: Linux, loop: number, isIdle: () => boolean) {
    const sets = { urgent: linux.createSet(), batched: linux.createSet() };
    this.#polling = {
      linux,
      sets,
      wallClock: new WallClock(linux.wallMs, now),
      connections: [],
      watcher: undefined,
      sentAt: 0,
    };
    linux.askForShortSlices();
    this.#loop = loop;
    this.#isIdle = isIdle;
    setImmediate(this.#turn);
  }

  /** Resolves to nothing unless this kernel is seen to stamp TCP segments, which sandboxes like gVisor may not. */
  static async start(isIdle: () => boolean): Promise<KernelReader | undefined> {
    const linux = loadLinux();
    let loop: number | undefined;
    try {
      loop = linux?.openLoop();
      if (linux && loop !== undefined && (await isStamping(linux, loop)))
        return new KernelReader(linux, loop, isIdle);
    } catch {
      // A call that this system refuses leaves the load to the other reader.
    }
    if (loop !== undefined) linux?.close(loop);
    return undefined;
  }

  async open(endpoint: Endpoint, signal: AbortSignal): Promise<Connection> {
    const startedAt = now();
    this.#connecting++;
    this.#startWatcherIfBusy();
    const socket = await openSocket(endpoint, signal).finally(() => this.#connecting--);
    try {
      signal.throwIfAborted();
      return new KernelConnection(
        this.#polling.linux.duplicate(fdOf(socket)),
        startedAt,
        this.#polling,
      );
    } finally {
      socket.destroy();
    }
  }

  awaitTurn(): Promise<void> | undefined {
    if (this.#isClosed || this.#startsLeft-- > 0) return undefined;
    this.wake();
    return new Promise((resolve) => this.#starting.push(resolve));
  }

  async sleepUntil(time: number, signal: AbortSignal): Promise<void> {
    if (now() >= time) return;
    await sleepUntil(time - HAND_OVER_MS, signal);
    if (signal.aborted || this.#isClosed) return;
    this.wake();
    await new Promise<void>((wake) => this.#sleepers.push({ time, wake }));
  }

  wake(): void {
    if (!this.#idleTimer) return;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    setImmediate(this.#turn);
  }

  stalledMs(at: number): number {
    const sinceTurnMs = at - this.#turnAt;
    return this.#stalledMs + (sinceTurnMs >= MIN_STALL_MS ? sinceTurnMs : 0);
  }

  close(): void {
    if (this.#isClosed) return;
    const { linux, sets } = this.#polling;
    this.#isClosed = true;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    for (const fd of [sets.urgent, sets.batched, this.#loop]) linux.close(fd);
    for (const resume of [...this.#starting, ...this.#sleepers.map(({ wake }) => wake)]) resume();
  }

  /** Connections are counted only now and then, since an engine may want a new one for each request. */
  #startWatcherIfBusy(): void {
    const polling = this.#polling;
    if (polling.watcher || ++this.#opened % 16 > 0) return;
    if (polling.connections.filter(Boolean).length > UNWATCHED_CONNECTIONS)
      polling.watcher = watcherFor(polling.linux);
  }

  readonly #turn = (): void => {
    if (this.#isClosed) return;
    const startedAt = now();
    this.#idleTimer = undefined;
    this.#stalledMs = this.stalledMs(startedAt);
    this.#turnAt = startedAt;
    const isIdle = this.#isIdle() && this.#starting.length + this.#sleepers.length === 0;

    const isCaughtUp = this.#readUrgent(isIdle ? 0 : this.#spareMs(startedAt));
    if (
      now() >= this.#batchedEmptyAt + PERIOD_MS &&
      (isCaughtUp || ++this.#passedOver > MAX_PASSED_OVER)
    ) {
      this.#passedOver = 0;
      this.#readBatch();
    }
    this.#resumeDue();

    // With no reply on its way, the thread waits in Node, where a message ends the wait at once.
    if (isIdle) this.#idleTimer = setTimeout(this.#turn, PERIOD_MS);
    else setImmediate(this.#turn);
  };

  /** Gives the time for which the thread has nothing to do but wait for urgent sockets. */
  #spareMs(at: number): number {
    if (this.#starting.length > 0) return 0;
    const batchMs = this.#batchedEmptyAt + PERIOD_MS - at;
    let spareMs = batchMs > 0 ? Math.ceil(batchMs) : 0;
    if (this.#connecting > 0) spareMs = Math.min(spareMs, CONNECTING_PERIOD_MS);
    for (const { time } of this.#sleepers) spareMs = Math.min(spareMs, time - at);
    return Math.max(0, spareMs);
  }

  /** Says whether it has read all that were ready. */
  #readUrgent(waitMs: number): boolean {
    const { linux, sets } = this.#polling;
    let askedAt = now();
    let count = linux.wait(sets.urgent, 0);
    let watchedUntil = this.#urgentEmptyAt;
    if (count === 0 && waitMs > 0) {
      count = linux.wait(sets.urgent, waitMs);
      // The first byte ends the wait, so a thread that returns after the wait's limit had no CPU.
      askedAt = watchedUntil = Math.min(now(), askedAt + waitMs);
    }
    if (count >= 0 && count < BATCH) this.#urgentEmptyAt = askedAt;
    this.#read(count, watchedUntil);
    return count < BATCH;
  }

  #readBatch(): void {
    const { linux, sets } = this.#polling;
    const [askedAt, watchedUntil] = [now(), this.#batchedEmptyAt];
    const count = linux.wait(sets.batched, 0);
    if (count >= 0 && count < BATCH) this.#batchedEmptyAt = askedAt;
    this.#read(count, watchedUntil);
  }

  #read(count: number, watchedUntil: number): void {
    const { linux, wallClock, connections } = this.#polling;
    if (count <= 0) wallClock.check();
    for (let index = 0; index < count; index++)
      connections[linux.readyFd(index)]?.onReady(watchedUntil);
  }

  #resumeDue(): void {
    this.#startsLeft = Math.max(0, STARTS_PER_TURN - this.#starting.length);
    if (this.#starting.length > 0)
      for (const resume of this.#starting.splice(0, STARTS_PER_TURN)) resume();
    if (this.#sleepers.length === 0) return;
    const at = now();
    for (const { time, wake } of this.#sleepers) if (time <= at) wake();
    this.#sleepers = this.#sleepers.filter(({ time }) => time > at);
  }
}

async function isStamping(linux: Linux, loop: number): Promise<boolean> {
  for (const limit = now() + MAX_STAMP_WAIT_MS; ; await sleep(1)) {
    const sentMs = linux.wallMs();
    linux.send(loop, Buffer.of(0));
    const length = linux.receive(loop);
    if (length > 0 && linux.stampMs() >= sentMs && linux.segmentsOf(loop).count > 0) return true;
    if (now() > limit) return false;
  }
}
