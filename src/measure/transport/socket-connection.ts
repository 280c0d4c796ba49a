import type { Socket } from 'node:net';
import { now } from '../../core/base/clock.ts';
import type { Connection, ConnectionListener, Link } from './connection.ts';
import type { Endpoint } from './endpoint.ts';
import { openSocket } from './socket.ts';

/** All of a thread's connections share this buffer, since each read is parsed before the next. */
const readBuffer = Buffer.allocUnsafe(64 * 1024);

/** A connection over a Node socket. It takes the time of each read before the bytes are parsed. */
export class SocketConnection implements Link {
  readonly stampedBy = 'process';
  listener: ConnectionListener | undefined;
  connectMs = 0;
  openedAt = 0;
  requestsWritten = 0;
  isOpen = true;
  #socket: Socket | undefined;

  static async open(endpoint: Endpoint, signal?: AbortSignal): Promise<Connection> {
    const connection = new SocketConnection();
    const startedAt = now();
    const socket = await openSocket(endpoint, signal, {
      buffer: readBuffer,
      callback: (length) => connection.#onBytes(readBuffer, length),
    });

    connection.openedAt = now();
    connection.connectMs = connection.openedAt - startedAt;
    connection.#socket = socket;
    socket.on('data', (bytes: Buffer) => connection.#onBytes(bytes, bytes.length));
    socket.on('end', () => connection.#onClose(undefined));
    socket.on('error', (error) => connection.#onClose(error));
    return connection;
  }

  write(request: Buffer): number {
    const at = now();
    this.requestsWritten++;
    this.#socket?.write(request);
    return at;
  }

  close(): void {
    this.isOpen = false;
    this.listener = undefined;
    this.#socket?.destroy();
  }

  #onBytes(bytes: Buffer, length: number): boolean {
    const at = now();
    // Bytes that answer no request, such as a 408 after an idle timeout, make the connection unusable.
    if (this.listener) this.listener.onBytes(bytes, length, at);
    else this.close();
    return true;
  }

  #onClose(error: Error | undefined): void {
    const at = now();
    const { listener } = this;
    this.close();
    listener?.onClose(error, at);
  }
}
