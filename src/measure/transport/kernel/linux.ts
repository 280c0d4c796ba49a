/** Calls the few functions of Linux that Node does not expose. The structs are those of x86-64. */

import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import { attempt, once } from 'es-toolkit';
import type Koffi from 'koffi';

const [SOL_SOCKET, SO_TIMESTAMPNS, IPPROTO_TCP, TCP_INFO] = [1, 35, 6, 11];
const [AF_INET, SOCK_STREAM, CLOEXEC, F_DUPFD_CLOEXEC] = [2, 1, 0x80000, 1030];
const [MSG_PEEK, MSG_TRUNC, MSG_DONTWAIT, MSG_NOSIGNAL] = [2, 0x20, 0x40, 0x4000];
const [POLLIN, CLOCK_REALTIME, TCP_ESTABLISHED] = [1, 0, 1];
const EPOLL_OPERATIONS = { add: 1, remove: 2, change: 3 };
/** A set lists a socket while it has bytes, also while it has room, or once for each arrival. */
const EPOLL_EVENTS = { bytes: 1, room: 1 | 4, arrivals: 1 + 2 ** 31 };
const WOULD_BLOCK = 11;
const [SCHED_SETATTR, SCHED_GETATTR] = [314, 315];
/** This is the place of `sched_runtime` in `struct sched_attr`, and the least that it may be. */
const [SLICE_WORD, SHORTEST_SLICE_NS] = [6, 100_000];

/** `struct epoll_event` is packed, and has the events and then 64 bits of our own. */
const EVENT_WORDS = 3;
/** This is the place of `tcpi_data_segs_in` in `struct tcp_info`, which has it since Linux 4.6. */
const DATA_SEGMENTS_WORD = 38;
/** This is the place of `tcpi_snd_mss`. */
const SEGMENT_SIZE_WORD = 4;
/** This is the place of the lower half of `tcpi_bytes_received`. */
const BYTES_RECEIVED_WORD = 32;

/** One call lists this many sockets at most, so that more urgent work is looked for in between. */
export const BATCH = 64;

/** `receive` and `send` give this if the call would have had to wait. */
export const NOT_NOW = -1;

export type Linux = ReturnType<typeof bind>;

/** Gives nothing on another system, or where the optional package koffi is missing or cannot be loaded. */
export const loadLinux = once((): Linux | undefined => {
  if (process.platform !== 'linux' || process.arch !== 'x64') return undefined;
  const [, linux] = attempt(() => bind(createRequire(import.meta.url)('koffi')));
  return linux ?? undefined;
});

function bind(koffi: typeof Koffi) {
  const libc = koffi.load(null);
  const declare = (signature: string): ((...args: unknown[]) => number) => libc.func(signature);
  const recvmsg = declare('int recvmsg(int, void *, int)');
  const send = declare('int send(int, void *, size_t, int)');
  const epollCreate = declare('int epoll_create1(int)');
  const epollControl = declare('int epoll_ctl(int, int, int, void *)');
  const epollWait = declare('int epoll_wait(int, void *, int, int)');
  const ppoll = declare('int ppoll(void *, size_t, void *, void *)');
  const setsockopt = declare('int setsockopt(int, int, int, void *, int)');
  const getsockopt = declare('int getsockopt(int, int, int, void *, void *)');
  const clockGettime = declare('int clock_gettime(int, void *)');
  const fcntl = declare('int fcntl(int, int, int)');
  const close = declare('int close(int)');

  const words = (count: number): Uint32Array => new Uint32Array(new ArrayBuffer(4 * count));
  const pointers = (...values: (bigint | number)[]): BigUint64Array => {
    const array = new BigUint64Array(new ArrayBuffer(8 * values.length));
    array.set(values.map(BigInt));
    return array;
  };

  /** All of a thread's connections share this buffer, since each read is parsed before the next. */
  const bytes = Buffer.allocUnsafeSlow(64 * 1024);
  const control = words(8);
  const vector = pointers(koffi.address(bytes), bytes.length);
  const message = pointers(0, 0, koffi.address(vector), 1, koffi.address(control), 0, 0);
  const messageWords = new Uint32Array(message.buffer);
  const CONTROL_LENGTH_WORD = 10;
  const ready = words(BATCH * EVENT_WORDS);
  const [event, time, pollFd, info, size] = [
    words(EVENT_WORDS),
    words(4),
    words(2),
    words(40),
    words(1),
  ];

  // Wall times count from this second, so that a double keeps their nanoseconds.
  const baseS = Math.floor(Date.now() / 1000);
  const wallMsIn = (struct: Uint32Array, at: number): number =>
    ((struct[at] as number) - baseS) * 1e3 + (struct[at + 2] as number) / 1e6;

  const failure = (call: string): Error => {
    const code = getSystemErrorName(-koffi.errno());
    return Object.assign(new Error(`${call} ${code}`), { code });
  };
  const checked = (call: string, result: number): number => {
    if (result < 0) throw failure(call);
    return result;
  };
  const unlessBlocked = (call: string, result: number): number =>
    result < 0 && koffi.errno() === WOULD_BLOCK ? NOT_NOW : checked(call, result);
  const askForStamps = (fd: number): number =>
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, words(1).fill(1), 4);

  const readInfo = (fd: number): number =>
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, size.fill(info.byteLength));
  const receivedOf = (): number =>
    (info[BYTES_RECEIVED_WORD] as number) + (info[BYTES_RECEIVED_WORD + 1] as number) * 2 ** 32;

  return {
    bytes,
    baseS,
    /** The kernel has only the addresses of these, so they are kept from the garbage collector here. */
    retained: [vector, control],
    close,

    /** Gives another descriptor of the socket, whose reads come with the time of their arrival. */
    duplicate(fd: number): number {
      askForStamps(fd);
      return checked('dup', fcntl(fd, F_DUPFD_CLOEXEC, 0));
    },

    /** Opens a socket that is connected to itself on the loopback address, as TCP allows. */
    openLoop(): number {
      const fd = checked(
        'socket',
        declare('int socket(int, int, int)')(AF_INET, SOCK_STREAM | CLOEXEC, 0),
      );
      const address = Buffer.from(
        new Uint8Array([AF_INET, 0, 0, 0, 127, 0, 0, 1, ...Array(8).fill(0)]),
      );
      try {
        checked('setsockopt', askForStamps(fd));
        checked('setsockopt', setsockopt(fd, IPPROTO_TCP, 1, words(1).fill(1), 4));
        checked('bind', declare('int bind(int, void *, int)')(fd, address, address.length));
        checked(
          'getsockname',
          declare('int getsockname(int, void *, void *)')(fd, address, size.fill(address.length)),
        );
        checked('connect', declare('int connect(int, void *, int)')(fd, address, address.length));
        return fd;
      } catch (error) {
        close(fd);
        throw error;
      }
    },

    /** Reads into `bytes`, and gives their count, which is 0 at the end of the stream. */
    receive(fd: number): number {
      messageWords[CONTROL_LENGTH_WORD] = control.byteLength;
      return unlessBlocked('read', recvmsg(fd, message, MSG_DONTWAIT));
    },

    /**
     * Gives the bytes and the segments that the socket has received in all, and leaves the last one's time for
     * `stampMs`. It reads nothing, and gives nothing unless those three are sure to belong together.
     */
    peek(fd: number): { received: number; segments: number } | undefined {
      // A call on a socket that was reset would take its error away from the thread that reads it.
      if (readInfo(fd) < 0 || ((info[0] as number) & 0xff) !== TCP_ESTABLISHED) return undefined;
      const received = receivedOf();
      messageWords[CONTROL_LENGTH_WORD] = control.byteLength;
      const length = recvmsg(fd, message, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
      const isWhole = length > 0 && length < bytes.length;
      if (!isWhole || readInfo(fd) < 0 || receivedOf() !== received) return undefined;
      return { received, segments: info[DATA_SEGMENTS_WORD] as number };
    },

    /** When the last segment of the last read arrived, on the wall clock. It is NaN if the kernel did not say. */
    stampMs: (): number => (messageWords[CONTROL_LENGTH_WORD] ? wallMsIn(control, 4) : Number.NaN),

    wallMs(): number {
      clockGettime(CLOCK_REALTIME, time);
      return wallMsIn(time, 0);
    },

    send: (fd: number, data: Buffer): number =>
      unlessBlocked('write', send(fd, data, data.length, MSG_DONTWAIT | MSG_NOSIGNAL)),

    /** Counts the segments with data that the socket has received, and gives the most bytes that one can hold. */
    segmentsOf(fd: number): { count: number; maxBytes: number } {
      readInfo(fd);
      return {
        count: info[DATA_SEGMENTS_WORD] as number,
        maxBytes: info[SEGMENT_SIZE_WORD] as number,
      };
    },

    /**
     * Asks for short turns on the CPU, so that this thread runs soon after it wakes, though for no larger share.
     * Linux takes the hint since 6.12, and it needs no privilege.
     */
    askForShortSlices(): void {
      const attributes = words(12);
      const syscall = declare('long syscall(long, long, void *, long, long)');
      if (syscall(SCHED_GETATTR, 0, attributes, attributes.byteLength, 0) < 0) return;
      attributes.set([SHORTEST_SLICE_NS, 0], SLICE_WORD);
      syscall(SCHED_SETATTR, 0, attributes, 0, 0);
    },

    createSet: (): number => checked('epoll_create', epollCreate(CLOEXEC)),

    changeSet(
      set: number,
      operation: keyof typeof EPOLL_OPERATIONS,
      fd: number,
      awaited: keyof typeof EPOLL_EVENTS = 'bytes',
    ): void {
      event[0] = EPOLL_EVENTS[awaited];
      event[1] = fd;
      checked('epoll_ctl', epollControl(set, EPOLL_OPERATIONS[operation], fd, event));
    },

    /** Counts the set's sockets that are ready, or gives -1 if a signal ended the wait. `readyFd` names each. */
    wait(set: number, timeoutMs: number): number {
      if (timeoutMs > 0 && timeoutMs < 1) {
        pollFd.set([set, POLLIN]);
        time.set([0, 0, timeoutMs * 1e6, 0]);
        ppoll(pollFd, 1, time, null);
      }
      return epollWait(set, ready, BATCH, Math.floor(timeoutMs));
    },

    readyFd: (index: number): number => ready[index * EVENT_WORDS + 1] as number,
  };
}
