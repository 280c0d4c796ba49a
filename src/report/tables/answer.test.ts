import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch, tokendyno } from '../../../test/support/product.ts';
import { cellWith, storeRun } from '../../../test/support/results.ts';

const STEADY = [1000, 1010, 990];
const SLOW = [900, 909, 891];
const FAST = [1200, 1212, 1188];

test.each([
  [[STEADY, STEADY], /^## No change stands out in 2 cells\.$/],
  [[STEADY, SLOW], /^## Output throughput at 2 users fell by 10% against \S+\.$/],
  [[FAST, SLOW], /^## Output throughput at 2 users fell by 10% .*, and 1 more cell changed/],
])('the summary of a comparison without gates is headed by what changed', async (after, title) => {
  const cwd = scratch();
  const runOf = (side, day) =>
    storeRun(
      join(cwd, 'results'),
      side.map((values, at) => cellWith(values, { load: { concurrency: at + 1 } })),
      day,
    );
  const history = [1, 2, 3, 4, 5].map((day) => runOf([STEADY, STEADY], day));
  const sides = ['--baseline', history[4], '--candidate', runOf(after, 6)];
  await tokendyno(['compare', ...sides, '--summary', 's.md'], { cwd });
  expect(readFileSync(join(cwd, 's.md'), 'utf8').split('\n')[1]).toMatch(title);
});
