/** The main thread's side of a load: it feeds the load threads and gathers what they finish. */

import { on } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { now } from '../../core/base/clock.ts';
import type { Conversation } from '../../core/schema/conversation.ts';
import type { Clock } from '../../core/schema/record.ts';
import type { LoadSettings } from '../../core/schema/settings.ts';
import {
  batchSizeOf,
  type Finished,
  type FromThread,
  type ToThread,
  type Wire,
} from './protocol.ts';
import { type LoadShape, shapeOf, threadOf } from './shapes/shape.ts';

interface Play {
  wire: Wire;
  load: LoadSettings;
  conversations: Iterator<Conversation>;
  /** Longer prompts mean that fewer conversations are held in memory. */
  usualInputTokens: number;
  /** Called several times a second, also when nothing has finished. */
  onFinished(finished: Finished[], inFlight: number, elapsedMs: number): void;
  /** Called with each thread's clock, before the load starts. */
  onClock(clock: Clock): void;
  /** Aborting cuts off the requests in flight. They are still reported. */
  signal: AbortSignal;
  /** A trial's later rounds pass the first round's origin, so that all records count from it. */
  originAt?: number;
  share?: Share;
}

/** This host's part of a load that several hosts play. `play` gets only its conversations. */
export interface Share {
  /** Where this host's threads lie among the threads of all hosts. */
  lanes: { first: number; count: number; total: number };
  /** Called once this host's threads are ready. It resolves when all hosts can start. */
  awaitStart(): Promise<{ originAt: number; startAt: number }>;
}

/** What the main thread knows about one load thread. */
interface Lane {
  worker: Worker;
  /** How many conversations the thread should have queued. */
  lookahead: number;
  supplied: number;
  taken: number;
  inFlight: number;
}

const LOOKAHEAD_TOKENS = 500_000;

/** Plays a load to its end, and resolves to the time that its records count from. */
export async function play(workers: Worker[], plan: Play): Promise<number | undefined> {
  const { wire, load, signal } = plan;
  if (signal.aborted) return plan.originAt;

  const { first = 0, total = workers.length } = plan.share?.lanes ?? {};
  const lanes = workers.map((worker, index): Lane => {
    const lookahead = lookaheadFor(shapeOf(load, first + index, total), plan.usualInputTokens);
    return { worker, lookahead, supplied: 0, taken: 0, inFlight: 0 };
  });
  const post = (lane: Lane, message: ToThread): void => lane.worker.postMessage(message);
  const broadcast = (message: ToThread): void => {
    for (const lane of lanes) post(lane, message);
  };

  let isExhausted = false;
  const feed = (): void => {
    if (isExhausted) return;
    const batches = lanes.map((): Conversation[] => []);
    const goals = lanes.map((lane) => ({ lane, goal: lane.supplied + toSupply(lane) }));
    while (!isExhausted && goals.some(({ lane, goal }) => lane.supplied < goal)) {
      const next = plan.conversations.next();
      if (next.done) {
        isExhausted = true;
      } else {
        const thread = threadOf(next.value.index, load, total) - first;
        const lane = lanes[thread] as Lane;
        // At a low stage some threads have no user, and their queues would grow without end.
        if (load.stage_unit === 'concurrency' && lane.supplied - lane.taken > 2 * lane.lookahead)
          continue;
        batches[thread]?.push(next.value);
        lane.supplied++;
      }
    }
    lanes.forEach((lane, thread) => {
      const conversations = batches[thread] ?? [];
      if (conversations.length === 0 && !isExhausted) return;
      post(lane, { type: 'supply', conversations, isLast: isExhausted });
    });
  };

  let readyLanes = 0;
  let originAt = 0;
  const sending = new Set(lanes);
  const follow = async (lane: Lane): Promise<void> => {
    for await (const [message] of on(lane.worker, 'message') as AsyncIterable<[FromThread]>) {
      if (message.type === 'ready') {
        plan.onClock(message.clock);
        if (++readyLanes < lanes.length) continue;
        const common = await plan.share?.awaitStart();
        const startAt = common?.startAt ?? now();
        originAt = common?.originAt ?? plan.originAt ?? startAt;
        broadcast({ type: 'start', originAt, startAt });
        continue;
      }
      lane.taken = message.taken;
      lane.inFlight = message.inFlight;
      const isLastToSend = message.isAllSent && sending.delete(lane) && sending.size === 0;
      if (isLastToSend && load.drain_ms !== undefined) broadcast({ type: 'drain' });
      if (!message.isLast) feed();
      const inFlight = lanes.reduce((sum, other) => sum + other.inFlight, 0);
      plan.onFinished(message.finished, inFlight, now() - originAt);
      if (message.isLast) return;
    }
  };

  const abort = (): void => broadcast({ type: 'abort' });
  for (const [index, lane] of lanes.entries()) {
    const lowWater = Math.floor(lane.lookahead / 2);
    const assignment = { wire, load, thread: first + index, threads: total, lowWater };
    post(lane, { type: 'assign', assignment });
  }
  signal.addEventListener('abort', abort);
  try {
    feed();
    broadcast({ type: 'get-ready' });
    await Promise.all(lanes.map(follow));
    return originAt;
  } finally {
    signal.removeEventListener('abort', abort);
    abort();
  }
}

/** A thread's queue is refilled in small batches, unless it is half empty. */
function toSupply({ lookahead, supplied, taken }: Lane): number {
  const shortfall = lookahead - (supplied - taken);
  return shortfall >= lookahead / 2 ? shortfall : batchSizeOf(shortfall);
}

/** A thread asks for more when its queue is half empty, so the queue holds at least two bursts. */
function lookaheadFor({ burst, maxQueued }: LoadShape, usualInputTokens: number): number {
  const affordable = Math.min(LOOKAHEAD_TOKENS / usualInputTokens, maxQueued);
  return Math.ceil(Math.max(2 * burst, affordable, 8));
}
