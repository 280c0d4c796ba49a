import type { Clock } from '../../core/schema/record.ts';
import type { Connection } from './connection.ts';
import type { Endpoint } from './endpoint.ts';

/** A busy machine's scheduler delays a thread by less than this. */
export const MIN_STALL_MS = 50;

/** Opens and reads a load thread's connections, and decides when the thread is free to send. */
export interface Reader {
  readonly clock: Clock;
  open(endpoint: Endpoint, signal: AbortSignal): Promise<Connection>;
  /** Many requests end together, so each user awaits this before its next, and replies are read in between. */
  awaitTurn(): Promise<void> | undefined;
  /** Resolves when a request is due, or when the signal aborts. */
  sleepUntil(time: number, signal: AbortSignal): Promise<void>;
  /** A request has been written. */
  wake?(): void;
  /** How long bytes that were read at `readAt` had probably been waiting, if that is counted in their time. */
  estimateDelayMs?: (readAt: number, writtenAt: number) => number;
  /** How long this thread has been stalled in all, including a stall that is only now ending. */
  stalledMs(at: number): number;
  close(): void;
}
