/** The contract of `Reader` and `Connection`, which the readers of both clocks must keep. */

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { attempt } from 'es-toolkit';
import { describe, expect, test, vi } from 'vitest';
import {
  BEST_CLOCK,
  block,
  CLOCKS,
  endpointAt,
  listenTo,
  startReading,
} from '../../../test/support/readers.ts';
import { now } from '../../core/base/clock.ts';
import { startReader } from './readers.ts';

/** The kernel's buffers for one connection hold much less than this. */
const LARGE = randomBytes(24 * 1024 * 1024);
const ASK = Buffer.from('ask');
const NEVER = new AbortController().signal;

const until = (check) => vi.waitUntil(check, { interval: 2, timeout: 20_000 });
const closeOf = (peer) => new Promise((resolve) => peer.resume().on('close', resolve));
const countDescriptors = () => readdirSync('/dev/fd').length;

describe.each(CLOCKS)("with the %s's clock", (clock) => {
  const connect = async () => {
    const { connection, peer } = await (await startReading(clock)).connect();
    return { connection, peer, heard: listenTo(connection) };
  };

  test('a connection carries one request after another, and times each answer', async () => {
    const startedAt = now();
    const { connection, peer, heard } = await connect();
    expect(connection).toMatchObject({ stampedBy: clock, isOpen: true, requestsWritten: 0 });
    expect(connection.connectMs).toBeGreaterThan(0);
    expect(connection.openedAt - connection.connectMs).toBeGreaterThan(startedAt);

    for (const count of [1, 2, 3]) {
      connection.write(ASK);
      expect(await once(peer, 'data')).toEqual([ASK]);
      const sentAt = now();
      peer.write(String(count));
      await until(() => heard.reads.length === count);
      expect(heard.reads.at(-1).at).toSatisfy((at) => at > sentAt && at < now());
    }
    expect([heard.text, heard.closes, connection.requestsWritten]).toEqual(['123', [], 3]);
  });

  test('the end of the stream is told once, after its bytes, and is no error', async () => {
    const { connection, peer, heard } = await connect();
    const answer = LARGE.toString('latin1', 0, 1_000_000);
    peer.end(answer, 'latin1');
    await heard.closed;
    await closeOf(peer);

    expect(heard.text === answer).toBe(true);
    const times = [...heard.reads, ...heard.closes].map(({ at }) => at);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(heard.closes).toEqual([{ error: undefined, at: expect.any(Number) }]);
    expect(connection).toMatchObject({ isOpen: false, listener: undefined });
  });

  test.each(['', 'half an answer'])('a reset after "%s" is an error', async (answer) => {
    const { connection, peer, heard } = await connect();
    peer.write(answer);
    await until(() => heard.text === answer);
    peer.resetAndDestroy();

    expect(await heard.closed).toMatchObject({ code: 'ECONNRESET' });
    expect([heard.closes.length, connection.isOpen]).toEqual([1, false]);
  });

  test('a request that is written after an unseen reset ends in an error', async () => {
    const { connection, peer, heard } = await connect();
    peer.resetAndDestroy();
    await once(peer, 'close');
    connection.write(ASK);
    expect((await heard.closed).code).toMatch(/^(ECONNRESET|EPIPE)$/);
  });

  test('a large request reaches a slow server whole, and holds up no other connection', async () => {
    const reading = await startReading(clock);
    const [slow, other] = [await reading.connect(), await reading.connect()];
    const [heard, heardOther] = [listenTo(slow.connection), listenTo(other.connection)];
    slow.connection.write(LARGE);
    slow.connection.write(ASK);
    other.peer.write('meanwhile');
    await until(() => heardOther.text === 'meanwhile');

    const chunks = [];
    let length = 0;
    slow.peer.on('data', (chunk) => {
      if (chunks.push(chunk) % 100 === 0) setTimeout(5, slow.peer.pause()).then((p) => p.resume());
      length += chunk.length;
      if (length >= LARGE.length + ASK.length) slow.peer.end('whole');
    });
    expect([await heard.closed, heard.text]).toEqual([undefined, 'whole']);
    expect(Buffer.concat(chunks).equals(Buffer.concat([LARGE, ASK]))).toBe(true);
  });

  test('an answer is heard while the request is still being written', async () => {
    const { connection, peer, heard } = await connect();
    connection.write(LARGE);
    peer.write('413');
    await until(() => heard.text === '413');
    peer.destroy();
    expect((await heard.closed).code).toMatch(/^(ECONNRESET|EPIPE)$/);
  });

  test('an answer is heard if the server closes at once, with the request unread', async () => {
    const { connection, peer, heard } = await connect();
    connection.write(LARGE);
    peer.write('413');
    peer.destroy();
    await heard.closed;
    expect([heard.text, heard.closes.length, connection.isOpen]).toEqual(['413', 1, false]);
  });

  test.each([
    ['bytes that answer no request', (peer) => peer.write('408')],
    ['the end of the stream', (peer) => peer.end()],
    ['a reset', (peer) => peer.resetAndDestroy()],
  ])('an idle connection is closed by %s', async (_, act) => {
    const { connection, peer } = await (await startReading(clock, () => true)).connect();
    act(peer);
    await closeOf(peer);
    await until(() => !connection.isOpen);
    expect(connection.isOpen).toBe(false);
  });

  test('closing tells the server but not the listener, whatever was still unread', async () => {
    const { connection, peer, heard } = await connect();
    peer.write('unread');
    connection.close();
    await closeOf(peer);
    expect([heard.reads, heard.closes, connection.isOpen]).toEqual([[], [], false]);
  });

  test('a listener may close another connection that is ready to be read', async () => {
    const reading = await startReading(clock);
    const pairs = [await reading.connect(), await reading.connect()];
    const onBytes = vi.fn(() => pairs.map(({ connection }) => connection.close()));
    const onClose = vi.fn();
    for (const { connection, peer } of pairs) {
      connection.listener = { onBytes, onClose };
      peer.write('a');
    }
    await Promise.all(pairs.map(({ peer }) => closeOf(peer)));
    expect([onBytes.mock.calls.length, onClose.mock.calls.length]).toEqual([1, 0]);
  });

  test('a closed connection cannot touch the one that has its descriptor now', async () => {
    const reading = await startReading(clock);
    const old = await reading.connect();
    old.connection.close();
    await closeOf(old.peer);
    const { connection, peer } = await reading.connect();

    old.connection.write(Buffer.from('stray'));
    old.connection.close();
    connection.write(ASK);
    expect(await once(peer, 'data')).toEqual([ASK]);
  });

  test('opening fails if it is interrupted or refused', async () => {
    const { reader, server, endpoint } = await startReading(clock);
    const stop = new AbortController();
    const opening = reader.open(endpoint, stop.signal);
    stop.abort();
    await expect(opening).rejects.toThrow(/interrupted/);
    server.close();
    await expect(reader.open(endpoint, NEVER)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('no descriptor is left open, however its connection ends', async () => {
    const endings = [
      ({ connection }) => connection.close(),
      ({ connection }) => [connection.write(LARGE), connection.close()],
      ({ peer }) => peer.end(),
      ({ peer }) => peer.write('unasked'),
      ({ peer }) => peer.resetAndDestroy(),
    ];
    const useReader = async () => {
      const reading = await startReading(clock);
      for (const end of endings) {
        const pair = await reading.connect();
        end(pair);
        await closeOf(pair.peer);
        await until(() => !pair.connection.isOpen);
      }
      reading.stop();
    };
    // Node opens a few descriptors of its own on first use.
    await useReader();
    const before = countDescriptors();
    await useReader();
    expect(countDescriptors()).toBeLessThanOrEqual(before);
  });

  test('closing a reader again leaves the files that were opened since alone', async () => {
    const { reader, stop } = await startReading(clock);
    stop();
    const files = Array.from({ length: 20 }, () => openSync('/dev/null', 'r'));
    reader.close();
    expect(files.filter((file) => attempt(() => closeSync(file))[0])).toEqual([]);
  });

  test.each([true, false])('a sleep never ends early (idle: %s)', async (isIdle) => {
    const { reader } = await startReading(clock, () => isIdle);
    const lateMs = await Promise.all(
      [30, -5, 0, 0.3, 1.5, 4, 11].map(async (ms) => {
        const time = now() + ms;
        await reader.sleepUntil(time, NEVER);
        return now() - time;
      }),
    );
    expect(Math.min(...lateMs)).toBeGreaterThanOrEqual(0);
    expect(Math.max(...lateMs)).toBeLessThan(1000);
  });

  test('a sleep ends when its signal aborts, or has aborted', async () => {
    const { reader } = await startReading(clock);
    const [stop, time] = [new AbortController(), now() + 30_000];
    const sleeping = reader.sleepUntil(time, stop.signal);
    await setTimeout(5);
    stop.abort();
    await Promise.all([sleeping, reader.sleepUntil(time, stop.signal)]);
    expect(now()).toBeLessThan(time);
  });

  test.each(['goes on', 'closes'])('nobody waits for ever if the reader %s', async (what) => {
    const { reader, stop } = await startReading(clock, () => true);
    const order = [];
    const users = Array.from({ length: 50 }, async (_, user) => {
      await reader.awaitTurn();
      order.push(user);
    });
    const sleeping = reader.sleepUntil(now() + 3, NEVER);
    await Promise.resolve();
    if (what === 'closes') stop();
    await Promise.all([...users, sleeping]);
    expect(order).toEqual([...users.keys()]);
  });

  test('a stall counts once, from before the reader runs again', async () => {
    const { reader } = await startReading(clock);
    const [startedAt, beforeMs] = [now(), reader.stalledMs(now())];
    block(70);
    expect(reader.stalledMs(now()) - beforeMs).toBeGreaterThan(55);
    await setTimeout(15);
    expect(reader.stalledMs(now()) - beforeMs).toSatisfy(
      (ms) => ms > 55 && ms < now() - startedAt + 50,
    );
  });
});

test.each([
  ['plain HTTP', 'http', undefined, BEST_CLOCK],
  ['a plain proxy', 'http', { secure: false }, BEST_CLOCK],
  ['TLS', 'https', undefined, 'process'],
  ['a proxy that is reached by TLS', 'http', { secure: true }, 'process'],
])('%s gets the most exact clock that it can have', async (_, scheme, proxy, clock) => {
  // Starting a reader connects to no server.
  const endpoint = { ...endpointAt(`${scheme}://127.0.0.1`), proxy };
  const reader = await startReader(endpoint, undefined, () => true);
  reader.close();
  expect(reader.clock).toBe(clock);
});
