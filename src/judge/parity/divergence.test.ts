import fc from 'fast-check';
import { expect, test } from 'vitest';
import { comparable, divergenceOf } from './divergence.ts';

const topOf = (weights, count) => {
  const total = weights.reduce((a, b) => a + b);
  return weights
    .map((weight, id) => ({ id, logprob: Math.log(weight / total) }))
    .sort((a, b) => b.logprob - a.logprob)
    .slice(0, count);
};

test('whole lists give the textbook value', () => {
  // 0.5 ln(0.5 / 0.9) + 0.5 ln(0.5 / 0.1) = ln(5 / 3)
  expect(divergenceOf(topOf([1, 1], 2), topOf([9, 1], 2))).toBeCloseTo(Math.log(5 / 3), 5);
});

test('a likely token that the server does not list is not hidden in the remainder', () => {
  const [reference, server] = [
    [97, 1, 1, 1, ...Array(50).fill(0.001)],
    [0.1, 5, 5, 5, ...Array(50).fill(2)],
  ];
  expect(divergenceOf(topOf(reference, 2), topOf(server, 2))).toBeGreaterThan(2);
});

test('the pieces of a character are matched only by their ids', () => {
  const [word, piece] = [
    { text: ' a', logprob: -1 },
    { text: '\ufffd', logprob: -2 },
  ];
  expect(comparable([word, piece], [word, piece])).toEqual({ ours: [word], theirs: [word] });
  expect(comparable([piece, word], [word])).toBeUndefined();
  expect(comparable([{ ...piece, id: 7 }], [{ id: 7, logprob: -2 }]).ours).toHaveLength(1);
});

test('short lists never give more than the true divergence', () => {
  const weights = fc.array(
    fc.integer({ min: 1, max: 12 }).map((power) => 2 ** power),
    { minLength: 12, maxLength: 12 },
  );
  const count = fc.integer({ min: 1, max: 12 });
  fc.assert(
    fc.property(weights, weights, count, count, (p, q, ours, theirs) => {
      const logQ = new Map(topOf(q, 12).map(({ id, logprob }) => [id, logprob]));
      const truth = topOf(p, 12).reduce(
        (sum, { id, logprob }) => sum + Math.exp(logprob) * (logprob - logQ.get(id)),
        0,
      );
      expect(divergenceOf(topOf(p, ours), topOf(q, theirs))).toBeLessThanOrEqual(truth + 1e-4);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
