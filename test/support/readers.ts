/** Starts a reader in the test's own thread, with a bare TCP server to read from. */

import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { resolveEndpoint } from '../../src/measure/transport/endpoint.ts';
import { startReader } from '../../src/measure/transport/readers.ts';

/** This does not ask the product, so a kernel reader that fails to load fails its tests and does not skip them. */
export const HAS_KERNEL_CLOCK = process.platform === 'linux' && process.arch === 'x64';
export const BEST_CLOCK = HAS_KERNEL_CLOCK ? 'kernel' : 'process';
export const CLOCKS = HAS_KERNEL_CLOCK ? ['kernel', 'process'] : ['process'];

export const endpointAt = (url) => resolveEndpoint({ url }, {});

/** Nothing else runs on this thread in the meantime. */
export const block = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Becomes the connection's listener, and keeps what it is told. */
export function listenTo(connection) {
  const heard = { reads: [], closes: [], text: '' };
  heard.closed = new Promise((resolve) => {
    connection.listener = {
      onBytes(bytes, length, at) {
        heard.text += bytes.toString('latin1', 0, length);
        heard.reads.push({ length, at });
      },
      onClose(error, at) {
        heard.closes.push({ error, at });
        resolve(error);
      },
    };
  });
  return heard;
}

/** Everything closes when the test ends, or at `stop`. */
export async function startReading(clock, isIdle = () => false) {
  const server = createServer({ noDelay: true });
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = endpointAt(`http://127.0.0.1:${server.address().port}`);
  const reader = await startReader(endpoint, clock, isIdle);

  const connections = [];
  const ending = new AbortController();
  ending.signal.addEventListener('abort', () => {
    reader.close();
    for (const connection of connections) connection.close();
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const stop = () => ending.abort();
  onTestFinished(stop);
  expect(reader.clock).toBe(clock);

  /** Gives both ends of a new connection. */
  const connect = async () => {
    const [connection, [peer]] = await Promise.all([
      reader.open(endpoint, ending.signal),
      once(server, 'connection'),
    ]);
    connections.push(connection);
    return { connection, peer };
  };
  return { reader, server, endpoint, connect, stop };
}
