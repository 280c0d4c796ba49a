import type { Clock } from '../../core/schema/record.ts';

/** An open connection to a server. The pool opens it, and one `Exchange` at a time listens to it. */
export type Connection = Link & ({ readonly stampedBy: 'process' } | KernelReads);

export interface Link {
  /** Who takes the time of each read: this process when it reads, or the kernel on arrival. */
  readonly stampedBy: Clock;
  readonly connectMs: number;
  readonly openedAt: number;
  readonly requestsWritten: number;
  readonly isOpen: boolean;
  listener?: ConnectionListener;
  /** Gives the time just before the request was handed to the kernel. */
  write(request: Buffer): number;
  /** Closes the connection without telling the listener. */
  close(): void;
}

/** What a connection can tell, and be told, if the kernel takes its times. */
export interface KernelReads {
  readonly stampedBy: 'kernel';
  /** If the last read had no usable stamp, its time is that of the read, and too late by this at most. */
  readonly unstampedMs: number;
  /** Gives the segments that the last read may have merged, and how long before the last one the first may have come. */
  inspectLastRead(): { segments: number; unwatchedMs: number };
  /** The reply's first output has been read. */
  onFirstOutput(): void;
  /** Lets the next reads wait a few milliseconds, or ends that. */
  readInBatches(isBatched: boolean): void;
}

/** `at` is when the bytes or the close arrived, on the clock of `core/base/clock.ts`. */
export interface ConnectionListener {
  /** `bytes` is valid only during the call, since the next read on any connection overwrites it. */
  onBytes(bytes: Buffer, length: number, at: number): void;
  onClose(error: Error | undefined, at: number): void;
}
