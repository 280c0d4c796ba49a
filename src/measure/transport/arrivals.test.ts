import { describe, expect, test } from 'vitest';
import { Arrivals } from './arrivals.ts';

/** Follows a reply on a made-up connection. */
function follow(maxTokens = 1000) {
  const reply = { outputEvents: 0 };
  const connection = { isBatched: false, unstampedMs: 0, onFirstOutput() {} };
  connection.readInBatches = (isBatched) => {
    connection.isBatched = isBatched;
  };
  const arrivals = new Arrivals(connection, maxTokens);

  /** Gives whether the next read may wait. */
  const read = (at, { events = 1, segments = 1, unwatchedMs = 0, unstampedMs = 0 } = {}) => {
    connection.unstampedMs = unstampedMs;
    connection.inspectLastRead = () => ({ segments, unwatchedMs });
    if (events > 0) {
      reply.outputEvents += events;
      reply.firstOutputAt ??= at;
      reply.lastOutputAt = at;
    }
    arrivals.onRead(reply, at);
    return connection.isBatched;
  };
  const stated = () => [arrivals.mergedReads, arrivals.mergedMs, arrivals.firstDelayMs(reply)];
  return { reply, read, stated };
}

describe('the stated error', () => {
  test.each([
    ['one event that is read late', { unwatchedMs: 500 }],
    ['several events in one segment', { events: 8, unwatchedMs: 500 }],
    ['segments without output', { events: 0, segments: 3, unwatchedMs: 500 }],
    ['a burst of segments that is read at once', { events: 4, segments: 4, unwatchedMs: 0.03 }],
  ])('is nothing for %s', (_, first) => {
    const { read, stated } = follow();
    read(1000, first);
    read(1010);
    expect(stated()).toEqual([0, 0, 0]);
  });

  test.each([
    ['one event', 1],
    ['three events', 3],
  ])('is the true delay if the server sends %s at an even pace', (_, events) => {
    // The server writes every 10 ms from 100 ms on, and the client is away from 0 until after the fifth write.
    const { read, stated } = follow();
    read(140, { events: 5 * events, segments: 5, unwatchedMs: 140 });
    for (const at of [150, 160, 170]) read(at, { events });
    expect(stated()).toEqual([1, 140, expect.closeTo(40)]);
  });

  test('is no more than the time for which the client was away', () => {
    const { read, stated } = follow();
    read(100, { events: 5, segments: 5, unwatchedMs: 3 });
    read(200);
    expect(stated()).toEqual([1, 3, 3]);
  });

  test.each([
    ['the whole reply came in one read', { events: 5, segments: 5, unwatchedMs: 80 }],
    ['the first read had no stamp', { unwatchedMs: 80, unstampedMs: 80 }],
  ])('is half of that time if %s', (_, first) => {
    const { read, stated } = follow();
    read(100, first);
    expect(stated()).toEqual([1, 80, 40]);
  });

  test("adds up later merges, which leave the first token's time alone", () => {
    const { read, stated } = follow();
    read(100);
    read(130, { events: 3, segments: 3, unwatchedMs: 25 });
    read(150, { events: 2, segments: 2, unwatchedMs: 15 });
    expect(stated()).toEqual([2, 40, 0]);
  });
});

describe('reads may wait', () => {
  test('only once a slow pace has been seen, and not for the last token', () => {
    const { read } = follow(5);
    expect([100, 120, 140, 160, 180].map((at) => read(at))).toEqual([
      false,
      true,
      true,
      false,
      false,
    ]);
  });

  test('never in a fast stream, even if its events come many to a read', () => {
    const { read } = follow();
    expect([100, 120, 140].map((at) => read(at, { events: 20 }))).not.toContain(true);
  });

  test('not for a while after one short gap', () => {
    const { read } = follow();
    expect([100, 120, 121, 141, 161].map((at) => read(at))).toEqual([
      false,
      true,
      false,
      false,
      false,
    ]);
    expect(Array.from({ length: 50 }, (_, gaps) => read(181 + 20 * gaps)).at(-1)).toBe(true);
  });

  test.each([0, 1])('not after a finish that comes with %d events', (events) => {
    const { reply, read } = follow();
    read(100);
    expect(read(120)).toBe(true);
    reply.finishedAt = 140;
    expect(read(140, { events })).toBe(false);
  });
});
