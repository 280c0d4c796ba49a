import { now } from '../../../core/base/clock.ts';
import type { ConnectionListener, KernelReads, Link } from '../connection.ts';
import { type Linux, NOT_NOW } from './linux.ts';
import type { WallClock } from './wall-clock.ts';

/** What a connection needs of the reader that polls it. */
export interface Polling {
  linux: Linux;
  wallClock: WallClock;
  /** These are the epoll sets of the sockets that are read at once, and of those that are read in batches. */
  sets: { urgent: number; batched: number };
  connections: (KernelConnection | undefined)[];
}

/** A connection whose reads carry the time at which the kernel received their last segment. */
export class KernelConnection implements Link, KernelReads {
  readonly stampedBy = 'kernel';
  readonly connectMs: number;
  readonly openedAt = now();
  listener: ConnectionListener | undefined;
  requestsWritten = 0;
  isOpen = true;
  unstampedMs = 0;

  readonly #fd: number;
  readonly #polling: Polling;
  #isBatched = false;
  #unsent: Buffer | undefined;
  #writeError: Error | undefined;
  /** No unread byte can have arrived before this time. */
  #earliestAt = this.openedAt;
  /** The socket was last read at this time. */
  #readAt = this.openedAt;
  #length = 0;
  #unwatchedMs = 0;
  /** The socket had received this many segments before the last read, or more if some went uncounted. */
  #segmentsBefore = -1;

  /** The connection owns `fd` from here on. */
  constructor(fd: number, startedAt: number, polling: Polling) {
    this.#fd = fd;
    this.#polling = polling;
    this.connectMs = this.openedAt - startedAt;
    polling.linux.changeSet(polling.sets.urgent, 'add', fd);
    polling.connections[fd] = this;
  }

  write(request: Buffer): void {
    this.requestsWritten++;
    if (!this.isOpen) return;
    this.#earliestAt = now();
    if (this.#unsent) this.#unsent = Buffer.concat([this.#unsent, request]);
    else this.#send(request);
    this.#readAt = this.#earliestAt;
    this.readInBatches(false);
  }

  close(): void {
    if (this.isOpen) {
      this.#polling.connections[this.#fd] = undefined;
      this.#polling.linux.close(this.#fd);
    }
    this.isOpen = false;
    this.listener = undefined;
  }

  readInBatches(isBatched: boolean): void {
    if (isBatched === this.#isBatched || !this.isOpen || (isBatched && this.#unsent)) return;
    const { linux, sets } = this.#polling;
    linux.changeSet(isBatched ? sets.urgent : sets.batched, 'remove', this.#fd);
    linux.changeSet(isBatched ? sets.batched : sets.urgent, 'add', this.#fd);
    this.#isBatched = isBatched;
  }

  inspectLastRead(): { segments: number; unwatchedMs: number } {
    const { count, maxBytes } = this.#polling.linux.segmentsOf(this.#fd);
    // The network splits a long write, and those pieces were still sent together.
    const splits = Math.floor(this.#length / maxBytes);
    const segments = Math.max(1, count - this.#segmentsBefore - splits);
    this.#segmentsBefore = count - 1;
    return { segments, unwatchedMs: this.#unwatchedMs };
  }

  /** The reader calls this when the socket is ready. It had nothing to read at `watchedUntil`. */
  onReady(watchedUntil: number): void {
    const { linux, wallClock } = this.#polling;
    if (this.#unsent) this.#send(this.#unsent);
    let length: number;
    try {
      length = linux.receive(this.#fd);
    } catch (error) {
      this.#onClose(error as Error);
      return;
    }
    if (length === NOT_NOW) return;
    if (length === 0) {
      this.#onClose(this.#writeError);
      return;
    }

    const emptyAt = Math.max(watchedUntil, this.#readAt);
    const stampedAt = wallClock.timeOf(linux.stampMs(), this.#earliestAt);
    const isStamped = !Number.isNaN(stampedAt);
    const at = isStamped ? stampedAt : now();
    this.#unwatchedMs = Math.max(0, at - emptyAt);
    this.unstampedMs = isStamped ? 0 : this.#unwatchedMs;
    this.#length = length;
    this.#earliestAt = at;
    this.#readAt = wallClock.checkedAt;
    this.#segmentsBefore++;
    // Bytes that answer no request, such as a 408 after an idle timeout, make the connection unusable.
    if (this.listener) this.listener.onBytes(linux.bytes, length, at);
    else this.close();
  }

  /** An error waits for the next read, since the server may have answered before it closed the connection. */
  #send(data: Buffer): void {
    const { linux, sets } = this.#polling;
    let sent = data.length;
    try {
      sent = Math.max(0, linux.send(this.#fd, data));
    } catch (error) {
      this.#writeError ??= error as Error;
    }
    const awaitedRoom = this.#unsent !== undefined;
    const awaitsRoom = sent < data.length;
    this.#unsent = awaitsRoom ? data.subarray(sent) : undefined;
    if (awaitsRoom === awaitedRoom) return;
    this.readInBatches(false);
    linux.changeSet(sets.urgent, 'change', this.#fd, awaitsRoom);
  }

  #onClose(error: Error | undefined): void {
    const { listener } = this;
    this.close();
    listener?.onClose(error, now());
  }
}
