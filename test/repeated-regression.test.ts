/** A regression that the store already holds must not count as the noise between runs. */

import { expect, test } from 'vitest';
import { compare } from '../src/index.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';

const QUIET = [1000, 1004, 997, 1002, 998, 1001];
const NOISY = [1000, 800, 1150, 870, 1200, 1000];

test.each([
  ['fails on its second run', QUIET, [700], 'failed'],
  ['fails on its third run', QUIET, [700, 702], 'failed'],
  ['fails on its fourth run', QUIET, [700, 702, 699], 'failed'],
  ['stays inconclusive where runs vary as much', NOISY, [700], 'inconclusive'],
])('a change from a stored run %s', async (_, before, since, outcome) => {
  const out = scratch();
  const runs = [...before, ...since, 701].map((level, day) =>
    storeRun(out, [cellWith([level - 1, level, level + 1])], day + 1),
  );
  const { gates } = await compare({
    baseline: [runs[before.length - 1]],
    candidate: runs.slice(-1),
    out,
    maxRegression: { output_tokens_per_s: '5%' },
  });
  expect(gates[0].outcome).toBe(outcome);
});
