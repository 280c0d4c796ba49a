import { expect, test } from 'vitest';
import { findKnee } from './knee.ts';

/** A step takes 5 ms and 0.1 ms for each request, and at most `batch` requests share it. */
const users = (batch, loads) =>
  loads.map((load) => ({
    load,
    throughput: (1000 * Math.min(load, batch)) / (5 + 0.1 * Math.min(load, batch)),
  }));

test.each([6, 24, 40])('a batch of %d is found between the loads of a doubling sweep', (batch) => {
  const knee = findKnee(users(batch, [1, 2, 4, 8, 16, 32, 64, 128]), 'concurrency');
  expect(knee.where).toBe('at');
  expect(knee.load).toBeCloseTo(batch);
});

test('a sweep that ends before the knee, or starts after it, says so', () => {
  expect(findKnee(users(64, [4, 16, 32, 60]), 'concurrency')).toMatchObject({
    where: 'above',
    load: 60,
  });
  expect(findKnee(users(4, [8, 16, 32]), 'concurrency')).toMatchObject({ where: 'below', load: 8 });
  expect(findKnee(users(4, [1, 16]), 'concurrency')).toBeUndefined();
});

const rates = (capacity, loads) =>
  loads.map((load) => ({
    load,
    sent: load,
    throughput: Math.min(load, capacity),
    latencyMs: load > capacity ? 5000 : 100,
  }));

test('the knee of rates is what an overloaded server serves', () => {
  expect(findKnee(rates(30, [10, 20, 40]), 'rate')).toMatchObject({ where: 'at', load: 30 });
  expect(findKnee(rates(50, [10, 20, 40]), 'rate')).toMatchObject({ where: 'above', load: 40 });
  expect(findKnee(rates(5, [10, 20, 40]), 'rate')).toMatchObject({ where: 'below', load: 10 });
});

test('a collapse does not lower the knee, and conversations count once', () => {
  const collapsing = [...rates(50, [10, 20, 40]), ...rates(5, [80, 160])];
  expect(findKnee(collapsing, 'rate').load).toBe(40);
  const turns = rates(70, [14, 28, 56, 112]).map((point) => ({
    ...point,
    load: point.load / 1.4,
    hasTurns: true,
  }));
  expect(findKnee(turns, 'rate').load).toBeCloseTo(50);
});

test('long requests in a short load are not taken for an overload', () => {
  const points = [1, 2, 4].map((load) => ({
    load,
    sent: load,
    throughput: 0.6 * load,
    latencyMs: 20_000,
  }));
  expect(findKnee(points, 'rate').where).toBe('above');
});
