/** Follows one thread's load shape: it decides when each conversation starts, and when the load ends. */

import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { now, sleep, sleepUntil } from '../../core/base/clock.ts';
import type { Conversation } from '../../core/schema/conversation.ts';
import type { Clock } from '../../core/schema/record.ts';
import { DEFAULT_DRAIN_MS } from '../../core/schema/settings.ts';
import type { Reader } from '../transport/reader.ts';
import { startReader } from '../transport/readers.ts';
import { SessionPlayer } from './agents/player.ts';
import { backOffMs } from './back-off.ts';
import { Channel } from './channel.ts';
import {
  type ConversationContext,
  type Ending,
  type PreparedConversation,
  playConversation,
  prepare,
  type Start,
} from './conversation.ts';
import { type Assignment, batchSizeOf, type Report } from './protocol.ts';
import { Sender } from './sender.ts';
import { type ClosedLoop, type LoadShape, shapeOf } from './shapes/shape.ts';

const BUSY_REPORT_MS = 50;
const IDLE_REPORT_MS = 100;

/** An arrival that is due just before the duration ends is still sent if it is a little late. */
const LAST_ARRIVAL_GRACE_MS = 100;

/** An open loop polls its sockets after this many arrivals, so that catching up delays no reads. */
const ARRIVALS_PER_POLL = 16;

export class Driver {
  readonly #assignment: Assignment;
  readonly #shape: LoadShape;
  readonly #context: ConversationContext;
  readonly #sessions: SessionPlayer | undefined;
  readonly #onReport: (report: Report) => void;
  readonly #supply = new Channel<PreparedConversation>();
  /** Aborting this stops new requests. */
  readonly #stop = new AbortController();
  /** Aborting this cuts off the requests in flight. */
  readonly #cut = new AbortController();
  #taken = 0;
  /** Counts the conversations, queued or in progress, that have a turn still to send. */
  #unsent = 0;
  #reportedAt = 0;

  static async start(assignment: Assignment, onReport: (report: Report) => void): Promise<Driver> {
    const { endpoint, clock } = assignment.wire;
    let driver: Driver | undefined;
    const reader = await startReader(
      endpoint,
      clock,
      () => !driver || driver.#context.sender.inFlight === 0,
    );
    driver = new Driver(assignment, reader, onReport);
    return driver;
  }

  private constructor(assignment: Assignment, reader: Reader, onReport: (report: Report) => void) {
    const { wire, load, thread, threads } = assignment;
    this.#assignment = assignment;
    this.#shape = shapeOf(load, thread, threads);
    this.#onReport = onReport;
    setMaxListeners(0, this.#stop.signal, this.#cut.signal);
    this.#context = {
      wire,
      sender: new Sender(wire, reader, this.#shape.spareConnections, this.#cut.signal),
      reader,
      stop: this.#stop.signal,
      originAt: 0,
      finished: [],
      onLastTurn: () => this.#onLastTurn(),
    };
    this.#sessions = wire.replay && new SessionPlayer(wire.replay, this.#context);
    this.#stop.signal.addEventListener('abort', () => this.#supply.close());
  }

  /** Resolves to the clock that the load's times will be on. */
  async connectAhead(): Promise<Clock> {
    await this.#context.sender.connectAhead(this.#shape.initialConnections);
    return this.#context.reader.clock;
  }

  supply(conversations: Conversation[], isLast: boolean): void {
    for (const conversation of conversations) {
      this.#supply.put(prepare(conversation, this.#assignment.wire));
      this.#unsent++;
    }
    if (isLast) this.#supply.close();
  }

  async run(originAt: number, startAt: number): Promise<void> {
    const { duration_ms } = this.#assignment.load;
    this.#context.originAt = originAt;
    const reporting = setInterval(() => {
      const hasNews = this.#context.finished.length > 0;
      if (hasNews || now() - this.#reportedAt >= IDLE_REPORT_MS) this.#report(false);
    }, BUSY_REPORT_MS);
    // Sentinels are sent in step with the reports, and a short load could end before the first.
    if (this.#assignment.wire.returnsAnswers) this.#reportSoon();
    if (duration_ms !== undefined) void this.#stopAt(originAt + duration_ms);

    if (this.#shape.loop === 'closed') await this.#runClosedLoop(this.#shape, startAt);
    else await this.#runOpenLoop(this.#shape.maxInFlight);

    clearInterval(reporting);
    this.abort();
    this.#report(true);
  }

  abort(): void {
    this.#stop.abort();
    this.#cut.abort();
  }

  /** Gives the requests in flight the drain's time to finish, and then cuts them off. */
  async drain(): Promise<void> {
    await sleep(this.#assignment.load.drain_ms ?? DEFAULT_DRAIN_MS, this.#cut.signal);
    this.abort();
  }

  async #stopAt(endAt: number): Promise<void> {
    const graceMs = this.#shape.loop === 'open' ? LAST_ARRIVAL_GRACE_MS : 0;
    await sleepUntil(endAt + graceMs, this.#cut.signal);
    this.#stop.abort();
    await this.drain();
  }

  async #runClosedLoop({ users, activeFromMs }: ClosedLoop, startAt: number): Promise<void> {
    const playing: Promise<void>[] = [];
    for (const user of users) {
      const activeFrom = (at: number): number =>
        at + (activeFromMs(user, at - startAt) - (at - startAt));
      if (this.#supply.isClosed && this.#supply.size === 0) break;
      await this.#context.reader.sleepUntil(activeFrom(startAt), this.#stop.signal);
      playing.push(this.#playUser(activeFrom(startAt), activeFrom));
    }
    await Promise.all(playing);
  }

  async #playUser(startAt: number, activeFrom: (at: number) => number): Promise<void> {
    const { reader, stop } = this.#context;
    await reader.awaitTurn();
    let start: Start = { dueAt: startAt, startsUser: true };
    let refusalsInARow = 0;
    for (let next = await this.#supply.take(); next; next = await this.#supply.take()) {
      this.#onTaken();
      // The user waits only once it has another conversation, so that no load ends with a wait.
      if (refusalsInARow > 0) await reader.sleepUntil(start.dueAt, stop);
      if (stop.aborted) return;
      const { freeAt, doneAt, refusal } = await this.#play(next, start);
      refusalsInARow = refusal ? refusalsInARow + 1 : 0;
      const dueAt = refusal ? freeAt + backOffMs(refusal, refusalsInARow) : freeAt;
      const activeAt = activeFrom(dueAt);
      if (activeAt === Number.POSITIVE_INFINITY) return;
      start =
        activeAt > dueAt
          ? { dueAt: activeAt, startsUser: true }
          : { dueAt, previousDoneAt: doneAt };
      if (start.startsUser) await reader.sleepUntil(activeAt, stop);
    }
  }

  #play(next: PreparedConversation, start: Start): Promise<Ending> {
    return (
      this.#sessions?.play(next.conversation, start) ?? playConversation(next, start, this.#context)
    );
  }

  async #runOpenLoop(maxInFlight: number): Promise<void> {
    let active = 0;
    let onFreed = (): void => {};
    const freed = (): Promise<void> =>
      new Promise((resolve) => {
        onFreed = resolve;
      });

    for (let next = await this.#supply.take(); next; next = await this.#supply.take()) {
      const dueAt = this.#context.originAt + (next.conversation.dueMs ?? 0);
      await this.#context.reader.sleepUntil(dueAt, this.#stop.signal);
      while (active >= maxInFlight) await freed();
      if (this.#taken % ARRIVALS_PER_POLL === 0) await this.#context.reader.awaitTurn();
      if (this.#stop.signal.aborted) break;

      active++;
      this.#onTaken();
      void playConversation(next, { dueAt }, this.#context).then(() => {
        active--;
        onFreed();
      });
    }
    while (active > 0) await freed();
  }

  /** Reports early if the queue is running low. */
  #onTaken(): void {
    this.#taken++;
    if (!this.#supply.isClosed && this.#supply.size === this.#assignment.lowWater)
      this.#reportSoon();
  }

  /** The main thread starts the drain, since other threads may still have turns to send. */
  #onLastTurn(): void {
    this.#unsent--;
    if (this.#isAllSent && this.#assignment.load.drain_ms !== undefined) this.#reportSoon();
  }

  get #isAllSent(): boolean {
    return this.#supply.isClosed && this.#unsent === 0;
  }

  #reportSoon(): void {
    void setImmediate().then(() => this.#report(false));
  }

  #report(isLast: boolean): void {
    if (this.#cut.signal.aborted && !isLast) return;
    this.#reportedAt = now();
    const { finished: backlog, sender } = this.#context;
    const finished = backlog.splice(0, isLast ? backlog.length : batchSizeOf(backlog.length));
    const { inFlight } = sender;
    this.#onReport({
      type: 'report',
      finished,
      taken: this.#taken,
      inFlight,
      isAllSent: isLast || this.#isAllSent,
      isLast,
    });
  }
}
