/** The entry point of a load thread. */

import { parentPort } from 'node:worker_threads';
import type { Clock } from '../../core/schema/record.ts';
import { loadLinux } from '../transport/kernel/linux.ts';
import { Driver } from './driver.ts';
import type { FromThread, ToThread } from './protocol.ts';

let starting: Promise<Driver> | undefined;
let connecting: Promise<Clock>;

// The thread starts while the server is being probed, so the load need not wait for this.
loadLinux();

function post(message: FromThread): void {
  parentPort?.postMessage(message);
}

parentPort?.on('message', async (message: ToThread) => {
  if (message.type === 'assign') {
    starting = Driver.start(message.assignment, post);
    connecting = starting.then((driver) => driver.connectAhead());
  }
  // Each message awaits the same promise, so they keep their order.
  const driver = await starting;
  if (message.type === 'exit') {
    driver?.abort();
    process.exit();
  }
  if (!driver) return;
  switch (message.type) {
    case 'get-ready':
      post({ type: 'ready', clock: await connecting });
      break;
    case 'supply':
      driver.supply(message.conversations, message.isLast);
      break;
    case 'start':
      await driver.run(message.originAt, message.startAt);
      break;
    case 'drain':
      await driver.drain();
      break;
    case 'abort':
      driver.abort();
      break;
  }
});
