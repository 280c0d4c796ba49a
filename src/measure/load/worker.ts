/** The entry point of a load thread. */

import { parentPort } from 'node:worker_threads';
import { Driver } from './driver.ts';
import type { FromThread, ToThread } from './protocol.ts';

let driver: Driver | undefined;
let connecting: Promise<void> | undefined;

function post(message: FromThread): void {
  parentPort?.postMessage(message);
}

parentPort?.on('message', async (message: ToThread) => {
  switch (message.type) {
    case 'assign':
      driver = new Driver(message.assignment, post);
      connecting = driver.connectAhead();
      break;
    case 'get-ready':
      await connecting;
      post({ type: 'ready' });
      break;
    case 'supply':
      driver?.supply(message.conversations, message.isLast);
      break;
    case 'start':
      await driver?.run(message.originAt, message.startAt);
      break;
    case 'drain':
      await driver?.drain();
      break;
    case 'abort':
      driver?.abort();
      break;
  }
});
