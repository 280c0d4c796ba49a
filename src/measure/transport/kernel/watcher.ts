/**
 * A load thread that is busy, or waits for its turn on the CPU, may find a first token merged with the next one.
 * So under a large load, a second thread notes each arrival on the sockets that await a first token. It does
 * nothing else, and the scheduler therefore runs it at once. Its marks let the load thread split its reads.
 */

import { Worker } from 'node:worker_threads';
import { memoize } from 'es-toolkit';
import { packagePath } from '../../../core/base/package.ts';
import type { Linux } from './linux.ts';
import { MAX_FD, type Mark, newSharedMarks, type SharedMarks, stop, takeMarks } from './marks.ts';

export interface WatcherData {
  set: number;
  marks: SharedMarks;
  /** The load thread's wall times count from this second. */
  baseS: number;
}

export class Watcher {
  readonly #linux: Linux;
  readonly #data: WatcherData;

  constructor(linux: Linux) {
    this.#linux = linux;
    this.#data = { set: linux.createSet(), marks: newSharedMarks(), baseS: linux.baseS };
    const entry = packagePath('dist/measure/transport/kernel/watcher-main.js');
    // Without the thread there are no marks, and merged reads are counted as they are under a small load.
    new Worker(entry, { workerData: this.#data, execArgv: [] }).on('error', () => {}).unref();
    process.once('exit', () => {
      stop(this.#data.marks);
      linux.close(this.#data.set);
    });
  }

  /** Says whether the socket can be watched. Closing it ends that too. */
  watch(fd: number): boolean {
    if (fd >= MAX_FD) return false;
    takeMarks(this.#data.marks, fd);
    this.#linux.changeSet(this.#data.set, 'add', fd, 'arrivals');
    return true;
  }

  unwatch(fd: number): void {
    this.#linux.changeSet(this.#data.set, 'remove', fd);
  }

  take(fd: number): Mark[] {
    return takeMarks(this.#data.marks, fd);
  }
}

/** A load thread keeps its watcher for all of its loads. */
export const watcherFor = memoize((linux: Linux): Watcher => new Watcher(linux));
