import fc from 'fast-check';
import { expect, test } from 'vitest';
import { WallClock } from './wall-clock.ts';

const READING_MS = 0.0001;
const TIE_MS = 0.003;

/** Two made-up clocks, where each reading takes time. `pauses` lengthens the readings with those numbers. */
function machine({ slew = 0, pauses = {} } = {}) {
  let [time, offsetMs, readings] = [5000, 123_456.789, 0];
  const pass = (ms) => {
    time += ms;
    offsetMs += ms * slew;
    return time;
  };
  const now = () => pass(READING_MS + (pauses[readings++] ?? 0));
  const clock = new WallClock(() => now() + offsetMs, now);
  return {
    clock,
    pass,
    step: (ms) => {
      offsetMs += ms;
    },
    /** A segment arrives now. The result gives the error in the time that it gets when it is read. */
    arrive() {
      const [trueAt, stampMs] = [time, time + offsetMs];
      return (earliest) => Math.abs(clock.timeOf(stampMs, earliest) - trueAt);
    },
  };
}

/** Plays what happens after a request is written, a millisecond apart, and then reads the segment. */
function errorAfter(...happenings) {
  const { clock, pass, step, arrive } = machine();
  const writtenAt = pass(1);
  let errorOf: (earliest: number) => number;
  for (const what of happenings) {
    pass(1);
    if (what === 'arrive') errorOf = arrive();
    else if (what === 'check') clock.check();
    else step(what);
  }
  return errorOf(writtenAt);
}

const isRightOrUnknown = (errorMs) => Number.isNaN(errorMs) || errorMs < TIE_MS;
const SMALL_STEPS = [0.03, -0.03, 0.5, -0.5, 1.5, -1.5];
const LARGE_STEPS = [128, -128, 1000, -1000, 3_600_000, -3_600_000];

test('a stamp gives its time to microseconds, however late it is read', () => {
  const { clock, pass, arrive } = machine();
  const writtenAt = pass(1);
  pass(20);
  const errorOf = arrive();
  pass(60_000);
  clock.check();
  expect(errorOf(writtenAt)).toBeLessThan(TIE_MS);
});

test('a pause in any one reading does not move the tie', () => {
  for (let reading = 0; reading < 30; reading++) {
    const { clock, pass, arrive } = machine({ pauses: { [reading]: 7 } });
    const writtenAt = pass(1);
    pass(1);
    const errorOf = arrive();
    clock.check();
    expect(errorOf(writtenAt)).toBeLessThan(TIE_MS);
  }
});

test.each([500e-6, -500e-6])("the tie follows NTP's fastest slewing, of %d", (slew) => {
  const { clock, pass, arrive } = machine({ slew });
  const errorsMs = Array.from({ length: 5000 }, () => {
    const writtenAt = pass(0);
    pass(1);
    const errorOf = arrive();
    pass(1);
    clock.check();
    return errorOf(writtenAt);
  });
  expect(Math.max(...errorsMs)).toBeLessThan(TIE_MS);
});

test('a segment that comes between the check and its read has its time', () => {
  expect(errorAfter('check', 'arrive')).toBeLessThan(TIE_MS);
});

test('a stamp that is missing, older than the request or in the future gives no time', () => {
  const { clock, pass, step, arrive } = machine();
  const early = arrive();
  const writtenAt = pass(1);
  step(50);
  const future = arrive();
  step(-50);
  clock.check();
  expect([clock.timeOf(Number.NaN, writtenAt), early(writtenAt), future(writtenAt)]).toEqual(
    Array(3).fill(Number.NaN),
  );
});

test.each(LARGE_STEPS)('a step of %d ms costs no stamp, before it or after', (stepMs) => {
  expect(errorAfter('arrive', stepMs, 'check')).toBeLessThan(TIE_MS);
  expect(errorAfter(stepMs, 'arrive', 'check')).toBeLessThan(TIE_MS);
  expect(errorAfter(stepMs, 'check', 'arrive', 'check')).toBeLessThan(TIE_MS);
  expect(errorAfter('arrive', 'check', stepMs, 'check', 'check')).toBeLessThan(TIE_MS);
});

test.each([0.03, -0.03, 0.5, -0.5])(
  'a stamp that fits both sides of a step of %d ms gives no time',
  (stepMs) => {
    expect(errorAfter('arrive', stepMs, 'check')).toBeNaN();
    expect(errorAfter(stepMs, 'arrive', 'check')).toBeNaN();
  },
);

test.each(SMALL_STEPS)('stamps well after a step of %d ms have their times again', (stepMs) => {
  expect(errorAfter(stepMs, 'check', 'check', 'arrive', 'check')).toBeLessThan(TIE_MS);
});

test('no step gives a wrong time, wherever it falls among the checks and the arrival', () => {
  const sizes = fc.oneof(
    fc.constantFrom(...SMALL_STEPS, ...LARGE_STEPS),
    fc.integer({ min: 25, max: 9000 }).chain((us) => fc.constantFrom(us / 1000, -us / 1000)),
  );
  const orders = sizes.chain((stepMs) =>
    fc.shuffledSubarray([stepMs, 'arrive', 'check', 'check', 'check'], { minLength: 5 }),
  );
  fc.assert(
    fc.property(orders, (order) => isRightOrUnknown(errorAfter(...order, 'check'))),
    { numRuns: 2000 },
  );
});

test('a step too small to tell from slewing is wrong by no more than its size', () => {
  expect(errorAfter('arrive', 0.015, 'check')).toBeLessThan(0.016);
  expect(errorAfter(0.015, 'arrive', 'check')).toBeLessThan(TIE_MS);
});

test.each([0.5, -0.5])(
  'a step of %d ms between a check and its reads gives no wrong time',
  (stepMs) => {
    const { clock, pass, step, arrive } = machine();
    const writtenAt = pass(1);
    pass(5);
    clock.check();
    step(stepMs);
    const errorOf = arrive();
    // Other sockets are read first.
    pass(1);
    expect(errorOf(writtenAt)).toSatisfy(isRightOrUnknown);
  },
);

test('two steps while a segment is unread give no wrong time', () => {
  expect(errorAfter('arrive', 0.5, 'check', 1000, 'check')).toSatisfy(isRightOrUnknown);
});
