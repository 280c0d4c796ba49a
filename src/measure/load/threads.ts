import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { packagePath } from '../../core/base/package.ts';
import type { LoadSettings } from '../../core/schema/settings.ts';
import type { ToThread } from './protocol.ts';

const EXIT_MS = 1000;

const WORKER = packagePath('dist/measure/load/worker.js');

/** At 100 tokens a second each, this many streams keep a quarter of a core busy. */
const STREAMS_PER_THREAD = 256;

/** This guess at a request's duration estimates how many streams an open loop will hold. */
const USUAL_REQUEST_S = 5;

export function chooseThreadCount(
  { concurrency, replay_per_s, rate = replay_per_s }: LoadSettings,
  asked: number | undefined,
  hosts = 1,
): number {
  const maxStreams = concurrency ?? Number.POSITIVE_INFINITY;
  const streams = rate === undefined ? maxStreams : Math.min(maxStreams, rate * USUAL_REQUEST_S);
  // One core is left to the main thread.
  const needed = Math.min(
    Math.ceil(streams / hosts / STREAMS_PER_THREAD),
    availableParallelism() - 1,
  );
  return Math.max(1, Math.min(asked ?? needed, maxStreams));
}

/** Load threads live for a whole run, so that later cells get code that is already compiled. */
export class Threads {
  readonly #workers: Worker[] = [];

  take(count: number): Worker[] {
    // Flags such as --input-type suit only the program that started this process.
    while (this.#workers.length < count) this.#workers.push(new Worker(WORKER, { execArgv: [] }));
    return this.#workers.slice(0, count);
  }

  async close(): Promise<void> {
    await Promise.all(this.#workers.splice(0).map(end));
  }
}

/** A thread closes its own sockets first, since Node does not know those that the kernel's reader holds. */
async function end(worker: Worker): Promise<void> {
  worker.postMessage({ type: 'exit' } satisfies ToThread);
  // A thread that has crashed has no id.
  if (worker.threadId >= 0)
    await once(worker, 'exit', { signal: AbortSignal.timeout(EXIT_MS) }).catch(() => {});
  await worker.terminate();
}
