import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_SEARCH_LOADS, nextLoad, resultOf } from './search.ts';

function search(by, start, meets, bounds = {}) {
  const range = { by, start, ...bounds };
  const points = [];
  for (let value = nextLoad(range, points); value !== undefined; value = nextLoad(range, points)) {
    const seen = meets(value, points);
    const point = typeof seen === 'boolean' ? { passed: seen } : seen;
    if (points.push({ value, ...point }) > 50) throw new Error('It does not end.');
  }
  const result = resultOf(range, points);
  const loads = points.map(({ value }) => value);
  return { ...result, loads, trials: points.length, isConfirmed: result.confirmed };
}

test('a rate within a factor of 1.7 of its start is found within 5% in ten loads', () => {
  const property = fc.property(fc.double({ min: 60, max: 170, noNaN: true }), (capacity) => {
    const { low, trials, isConfirmed } = search('rate', 100, (rate) => rate <= capacity);
    expect([isConfirmed, low <= capacity && low >= capacity / 1.05, trials <= 10]).toEqual([
      true,
      true,
      true,
    ]);
  });
  fc.assert(property, { seed: 1 });
});

test('any concurrency up to 1,000 is found within 5% in eleven loads', () => {
  for (let capacity = 1; capacity <= 1000; capacity++) {
    const { low, trials, isConfirmed } = search('concurrency', 16, (users) => users <= capacity);
    expect([isConfirmed, low <= capacity && low >= capacity / 1.05, trials <= 11]).toEqual([
      true,
      true,
      true,
    ]);
  }
});

test('a load that passes only by luck is not the answer', () => {
  const { low, high } = search(
    'concurrency',
    16,
    (users, points) => users <= 9 || (users === 10 && !points.some(({ value }) => value === 10)),
  );
  expect([low, high]).toEqual([9, 10]);
});

test('a load that fails only its first trial, as on a cold server, does not cap the answer', () => {
  for (const capacity of [1, 3, 16, 40, 300]) {
    for (const unlucky of [1, 4, 16, 32, 64]) {
      const meets = (users, points) =>
        users <= capacity && (users !== unlucky || points.some(({ value }) => value === users));
      const { low, trials, isConfirmed } = search('concurrency', 16, meets);
      expect([isConfirmed, low >= capacity / 1.05, trials <= MAX_SEARCH_LOADS]).toEqual([
        true,
        true,
        true,
      ]);
    }
  }
});

test('it ends when nothing passes, and when everything does', () => {
  expect(search('rate', 10, () => false).low).toBeUndefined();
  expect(search('concurrency', 16, () => true)).toMatchObject({ low: 4096, high: undefined });
});

test('no load leaves its range, and the ending says which bound was reached', () => {
  const load = fc.integer({ min: 1, max: 5000 });
  fc.assert(
    fc.property(fc.constantFrom('rate', 'concurrency'), load, load, load, (by, a, b, capacity) => {
      const [floor, ceiling] = [Math.min(a, b), Math.max(a, b)];
      const found = search(by, floor, (value) => value <= capacity, { floor, ceiling });
      expect(found.loads.filter((value) => value < floor || value > ceiling)).toEqual([]);
      expect(found.ending).toBe(
        capacity >= ceiling ? 'ceiling' : capacity < floor ? 'floor' : 'bracketed',
      );
    }),
  );
});

const BUSY_CLIENT = { passed: false, doubts: ['rate-missed'], client_bound: true };

test('a load that the client never holds is no answer, and neither is the one below it', () => {
  const found = search('concurrency', 16, (users) => (users === 4 ? BUSY_CLIENT : users < 4));
  expect(found).toMatchObject({ ending: 'client', unsettled_at: 4, confirmed: false });
});

test('a client that is busy once does not lower the answer', () => {
  const found = search('concurrency', 16, (users, points) =>
    users === 4 && !points.some(({ value }) => value === 4) ? BUSY_CLIENT : users <= 4,
  );
  expect(found).toMatchObject({ ending: 'bracketed', low: 4, high: 5, confirmed: true });
});
