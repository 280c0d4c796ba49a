/** Turns a load's settings into the part of the load that one thread plays. */

import { range } from 'es-toolkit';
import type { LoadSettings } from '../../../core/schema/settings.ts';
import { timed, timeOfLevel } from '../../../core/schema/stages.ts';

export type LoadShape = ClosedLoop | OpenLoop;

/** Each user takes a new conversation as soon as it ends one, while it is active. */
export interface ClosedLoop extends Reserves {
  loop: 'closed';
  /** A user with a higher number never starts earlier. */
  users: number[];
  /** Gives the first time from `elapsedMs` on at which the user is active, or infinity. */
  activeFromMs(user: number, elapsedMs: number): number;
}

/** Each conversation starts at its `dueMs`, or later if `maxInFlight` are in progress. */
interface OpenLoop extends Reserves {
  loop: 'open';
  maxInFlight: number;
}

/** What a thread keeps ready, so that a request can be written as soon as it is due. */
interface Reserves {
  /** These are opened before the load starts, in addition to the spares. */
  initialConnections: number;
  /** The spares cover the requests that fall due while one more connection is being opened. */
  spareConnections: number;
  /** How many conversations can fall due at once. */
  burst: number;
  /** How many conversations are worth queueing in the thread, unless a burst needs more. */
  maxQueued: number;
}

const MAX_QUEUED = 2048;

/** No connection is freed in an open loop's first moments, when opening one is also slowest. */
const MAX_OPENED_AHEAD = 512;

export function shapeOf(load: LoadSettings, thread: number, threads: number): LoadShape {
  const { concurrency = 0, replay_per_s, rate = replay_per_s, stagger_ms } = load;
  const users = range(thread, concurrency, threads);
  if (rate !== undefined) return openLoop(rate / threads, users.length || Number.POSITIVE_INFINITY);
  const stages = load.stages && timed(load.stages);
  // A level between two whole numbers is rounded.
  return closedLoop(users, (user, elapsedMs) =>
    stages
      ? timeOfLevel(stages, user + 0.5, elapsedMs)
      : Math.max(elapsedMs, (stagger_ms * user) / concurrency),
  );
}

/** Picks the thread that plays a conversation. Each thread gets work in proportion to its users. */
export function threadOf(index: number, { concurrency }: LoadSettings, threads: number): number {
  return (index % (concurrency ?? threads)) % threads;
}

function closedLoop(users: number[], activeFromMs: ClosedLoop['activeFromMs']): ClosedLoop {
  return {
    loop: 'closed',
    users,
    activeFromMs,
    initialConnections: users.filter((user) => activeFromMs(user, 0) < 1000).length,
    spareConnections: Math.min(users.length, 8),
    burst: users.length,
    maxQueued: MAX_QUEUED,
  };
}

function openLoop(rate: number, maxInFlight: number): OpenLoop {
  return {
    loop: 'open',
    maxInFlight,
    initialConnections: Math.min(maxInFlight, Math.floor(rate / 4), MAX_OPENED_AHEAD),
    spareConnections: Math.min(maxInFlight, 2 + Math.ceil(rate * 0.05), 256),
    burst: Math.min(rate / 4, MAX_QUEUED),
    // Each garbage collection copies the queued conversations, and delays the arrivals meanwhile.
    maxQueued: MAX_QUEUED / 8,
  };
}
