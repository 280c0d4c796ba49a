/** The messages between the main thread and a load thread. */

import type { Conversation, Message } from '../../core/schema/conversation.ts';
import type { Clock, RequestRecord } from '../../core/schema/record.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { SessionReplay } from '../../core/schema/session.ts';
import type { LoadSettings, Timeouts } from '../../core/schema/settings.ts';
import type { Witnesses } from '../apis/reconcile.ts';
import type { Endpoint } from '../transport/endpoint.ts';

/** What a load thread needs to connect to a server and to build its requests. */
export interface Wire {
  endpoint: Endpoint;
  shape: RequestShape;
  timeouts: Timeouts;
  reusesConnections: boolean;
  /** Whether to return the text of replies whose count is in doubt, so that a tokenizer can count it. */
  wantsText: boolean;
  /** Whether to return each successful request's messages and reply, so that they can be verified. */
  returnsAnswers?: boolean;
  /** A load of agents' sessions has this, and its conversations only point into it. */
  replay?: SessionReplay;
  /** Without this, the kernel's clock is used where it can be. */
  clock?: Clock;
}

/** One thread's share of a load. */
export interface Assignment {
  wire: Wire;
  load: LoadSettings;
  /** `thread` is this one's index among `threads`, which counts the threads of all hosts. */
  thread: number;
  threads: number;
  /** The thread asks for more conversations when it holds fewer than this. */
  lowWater: number;
}

export interface Finished {
  record: RequestRecord;
  recount?: { text: string; witnesses: Witnesses };
  answered?: { messages: Message[]; text: string } & Pick<Conversation, 'tools' | 'row'>;
}

export type ToThread =
  | { type: 'assign'; assignment: Assignment }
  | { type: 'supply'; conversations: Conversation[]; isLast: boolean }
  /** This follows the first supply, so a thread that answers `ready` has serialised its requests. */
  | { type: 'get-ready' }
  /** Records count from the origin, which is earlier than the start in a load's later rounds. */
  | { type: 'start'; originAt: number; startAt: number }
  | { type: 'drain' }
  | { type: 'abort' }
  | { type: 'exit' };

export interface Report {
  type: 'report';
  finished: Finished[];
  /** How many conversations the thread has begun so far. */
  taken: number;
  inFlight: number;
  /** The thread has no turn left to send. */
  isAllSent: boolean;
  isLast: boolean;
}

export type FromThread = { type: 'ready'; clock: Clock } | Report;

/**
 * Returns how much of a backlog goes into one message. Many requests end together. If the main
 * thread handled them all at once, it would occupy a shared core when the next first tokens arrive.
 */
export function batchSizeOf(backlog: number): number {
  return Math.min(backlog, 32 + Math.floor(backlog / 8));
}
