/** The entry point of a watching thread. */

import { workerData } from 'node:worker_threads';
import { type Linux, loadLinux } from './linux.ts';
import { addMark, isStopped } from './marks.ts';
import type { WatcherData } from './watcher.ts';

/** A thread cannot be ended while it waits in the kernel. */
const WAIT_MS = 50;

const { set, marks, baseS } = workerData as WatcherData;
const linux = loadLinux() as Linux;
const shiftMs = 1000 * (linux.baseS - baseS);

linux.askForShortSlices();
while (!isStopped(marks)) {
  const count = linux.wait(set, WAIT_MS);
  for (let index = 0; index < count; index++) {
    const fd = linux.readyFd(index);
    const arrived = linux.peek(fd);
    if (!arrived) continue;
    const { received, segments } = arrived;
    addMark(marks, fd, { received, segments, stampMs: linux.stampMs() + shiftMs });
  }
}
