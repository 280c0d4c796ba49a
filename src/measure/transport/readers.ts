/** Chooses the most exact reader that this system and endpoint allow. */

import { sleepUntil } from '../../core/base/clock.ts';
import type { Clock } from '../../core/schema/record.ts';
import type { Endpoint } from './endpoint.ts';
import { Heartbeat } from './heartbeat.ts';
import { KernelReader } from './kernel/kernel-reader.ts';
import { OnePerPoll } from './one-per-poll.ts';
import type { Reader } from './reader.ts';
import { SocketConnection } from './socket-connection.ts';

/** `isIdle` says whether the thread has no request in flight. */
export async function startReader(
  endpoint: Endpoint,
  wanted: Clock | undefined,
  isIdle: () => boolean,
): Promise<Reader> {
  // Node decrypts TLS as it reads, so it has to do the reading.
  const isPlain = !endpoint.secure && !endpoint.proxy?.secure;
  const kernel = isPlain && wanted !== 'process' && (await KernelReader.start(isIdle));
  return kernel || processReader();
}

/** Node reads the sockets, and the time of each read stands for that of its bytes. */
function processReader(): Reader {
  const heartbeat = new Heartbeat();
  const onePerPoll = new OnePerPoll();
  return {
    clock: 'process',
    open: SocketConnection.open,
    awaitTurn: () => onePerPoll.wait(),
    sleepUntil,
    estimateDelayMs: (readAt, writtenAt) => heartbeat.estimateDelayMs(readAt, writtenAt),
    stalledMs: (at) => heartbeat.stalledMs(at),
    close: () => heartbeat.stop(),
  };
}
