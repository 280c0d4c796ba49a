import { expect, test } from 'vitest';
import { binomialTail, fisherTail } from './counts.ts';

test("the tails are those of Fisher's tea tasting, and of three coins", () => {
  expect([fisherTail(4, 4, 0, 4), fisherTail(3, 4, 1, 4), binomialTail(2, 3, 0.5)]).toEqual(
    [1 / 70, 17 / 70, 1 / 2].map((chance) => expect.closeTo(chance, 10)),
  );
});
