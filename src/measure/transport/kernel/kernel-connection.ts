import { now } from '../../../core/base/clock.ts';
import type { ConnectionListener, KernelReads, Link } from '../connection.ts';
import { type Linux, NOT_NOW } from './linux.ts';
import type { WallClock } from './wall-clock.ts';
import type { Watcher } from './watcher.ts';

/** What a connection needs of the reader that polls it. */
export interface Polling {
  linux: Linux;
  wallClock: WallClock;
  /** These are the epoll sets of the sockets that are read at once, and of those that are read in batches. */
  sets: { urgent: number; batched: number };
  connections: (KernelConnection | undefined)[];
  watcher: Watcher | undefined;
  /** The thread last wrote a request at this time. */
  sentAt: number;
}

const COLD_AFTER_MS = 1;
const NOTHING = Buffer.alloc(0);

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
  #isWatched = false;
  #bytesRead = 0;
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
  /** If the last read was split at a mark, the socket had received this many segments by then. */
  #segmentsAtMark: number | undefined;

  /** The connection owns `fd` from here on. */
  constructor(fd: number, startedAt: number, polling: Polling) {
    this.#fd = fd;
    this.#polling = polling;
    this.connectMs = this.openedAt - startedAt;
    polling.linux.changeSet(polling.sets.urgent, 'add', fd);
    polling.connections[fd] = this;
  }

  write(request: Buffer): number {
    this.requestsWritten++;
    if (!this.isOpen) return now();
    if (this.#unsent) {
      this.#unsent = Buffer.concat([this.#unsent, request]);
      this.#earliestAt = now();
    } else {
      // After a pause, the first call takes tens of microseconds to reach the kernel, so an empty one goes first.
      if (now() - this.#polling.sentAt > COLD_AFTER_MS) this.#send(NOTHING);
      this.#earliestAt = now();
      this.#send(request);
    }
    this.#polling.sentAt = this.#earliestAt;
    this.#readAt = this.#earliestAt;
    this.readInBatches(false);
    this.#isWatched ||= this.#polling.watcher?.watch(this.#fd) ?? false;
    return this.#earliestAt;
  }

  onFirstOutput(): void {
    if (this.#isWatched && this.isOpen) this.#polling.watcher?.unwatch(this.#fd);
    this.#isWatched = false;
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
    const { count: all, maxBytes } = this.#polling.linux.segmentsOf(this.#fd);
    const count = this.#segmentsAtMark ?? all;
    // The network splits a long write, and those pieces were still sent together.
    const splits = Math.floor(this.#length / maxBytes);
    const segments = Math.max(1, count - this.#segmentsBefore - splits);
    this.#segmentsBefore = count - 1;
    return { segments, unwatchedMs: this.#unwatchedMs };
  }

  /** The reader calls this when the socket is ready. It had nothing to read at `watchedUntil`. */
  onReady(watchedUntil: number): void {
    const { linux } = this.#polling;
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
    const stampMs = linux.stampMs();
    const start = this.#isWatched ? this.#passMarked(length, emptyAt) : 0;
    this.#bytesRead += length;
    if (start === 0) this.#pass(linux.bytes, length, stampMs, emptyAt);
    else if (this.isOpen)
      this.#pass(linux.bytes.subarray(start), length - start, stampMs, this.#earliestAt);
  }

  /** Passes on the parts of a read that the watcher saw arrive before its end, and gives the place of the rest. */
  #passMarked(length: number, emptyAt: number): number {
    const { linux, watcher } = this.#polling;
    let start = 0;
    for (const { received, segments, stampMs } of watcher?.take(this.#fd) ?? []) {
      const end = received - this.#bytesRead;
      if (end <= start || end >= length || !this.isOpen) continue;
      this.#segmentsAtMark = segments;
      this.#pass(
        linux.bytes.subarray(start),
        end - start,
        stampMs,
        start > 0 ? this.#earliestAt : emptyAt,
      );
      start = end;
    }
    this.#segmentsAtMark = undefined;
    return start;
  }

  #pass(bytes: Buffer, length: number, stampMs: number, emptyAt: number): void {
    const { wallClock } = this.#polling;
    const stampedAt = wallClock.timeOf(stampMs, this.#earliestAt);
    const isStamped = !Number.isNaN(stampedAt);
    const at = isStamped ? stampedAt : now();
    this.#unwatchedMs = Math.max(0, at - emptyAt);
    this.unstampedMs = isStamped ? 0 : this.#unwatchedMs;
    this.#length = length;
    this.#earliestAt = at;
    this.#readAt = wallClock.checkedAt;
    this.#segmentsBefore++;
    // Bytes that answer no request, such as a 408 after an idle timeout, make the connection unusable.
    if (this.listener) this.listener.onBytes(bytes, length, at);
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
    linux.changeSet(sets.urgent, 'change', this.#fd, awaitsRoom ? 'room' : 'bytes');
  }

  #onClose(error: Error | undefined): void {
    const { listener } = this;
    this.close();
    listener?.onClose(error, now());
  }
}
