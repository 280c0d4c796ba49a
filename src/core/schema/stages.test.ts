import { expect, test } from 'vitest';
import { dueTimesMs } from '../../measure/load/shapes/arrivals.ts';
import { shapeOf } from '../../measure/load/shapes/shape.ts';
import { stagedLoadOf, stages } from '../options/stages.ts';

const loadOf = (written, unit = 'rate', more = {}) => ({
  ...stagedLoadOf(stages.parse(written), unit),
  ...more,
});

/** The integral of 10 a second for 30 s, a ramp from 10 to 1,000 in 120 s, and 10 a second again. */
const integralTo = (s) => {
  const ramp = Math.min(120, Math.max(0, s - 30));
  return 10 * s + (990 * ramp ** 2) / 240;
};

test.each([
  ['constant', 0.001],
  ['poisson', 0.02],
])('%s arrivals follow the integral of a ramp', (arrivals, tolerance) => {
  const times = [...dueTimesMs(loadOf('30s:10,2m:10..1000,30s:10', 'rate', { arrivals }), 0)];
  for (const s of [90, 120, 150, 180]) {
    const sent = times.filter((ms) => ms < 1000 * s).length;
    expect(Math.abs(sent / integralTo(s) - 1), `at ${s} s`).toBeLessThan(tolerance);
  }
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

test('the seed decides the arrivals, and a stage at 0 has none', () => {
  const load = loadOf('1s:0,2s:0..50,1s:0,1s:50..0', 'rate', { arrivals: 'poisson' });
  const times = [...dueTimesMs(load, 7)];
  expect(times).toEqual([...dueTimesMs(load, 7)]);
  expect(times).not.toEqual([...dueTimesMs(load, 8)]);
  expect(times.filter((ms) => ms < 1000 || (ms >= 3000 && ms < 4000) || ms >= 5000)).toEqual([]);
});

test('users join and leave with the level', () => {
  const { activeFromMs } = shapeOf(loadOf('10s:2,10s:2..12,10s:1,10s:4', 'concurrency'), 0, 1);
  const usersAt = (ms) =>
    [...Array(12).keys()].filter((user) => activeFromMs(user, ms) === ms).length;
  expect([0, 9999, 15_000, 19_900, 25_000, 35_000, 40_000].map(usersAt)).toEqual([
    2, 2, 7, 12, 1, 4, 0,
  ]);
  expect([activeFromMs(3, 21_000), activeFromMs(4, 21_000)]).toEqual([30_000, Infinity]);
});

test.each([
  ['30:10', /has no unit/],
  ['30s', /is not a stage/],
  ['30s:1..2..3', /is not a stage/],
  ['0s:5', /takes no time/],
  ['5s:0', /no stage has any load/],
  ['a=1s:1,a=1s:2', /two stages are called "a"/],
])('the stages %s are refused', (written, message) => {
  expect(stages.safeParse(written).error.issues[0].message).toMatch(message);
});
