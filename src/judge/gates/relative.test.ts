import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { cellWith, storeRun } from '../../../test/support/results.ts';
import { compare } from '../../index.ts';

test.each([
  [30, /short side, with 3 trials against 30\. .*measure the baseline again with more repeats/],
  [3, /about \d+ more trials a side/],
])(
  '3 baseline trials against %i get advice for the side that lacks them',
  async (count, advice) => {
    const store = scratch();
    const noisy = (mean, length) => Array.from({ length }, (_, at) => mean + 40 * ((at % 3) - 1));
    const cells = [cellWith(noisy(1000, 3)), cellWith(noisy(980, count), { server: 'b' })];
    const { gates } = await compare({
      baseline: [storeRun(store, cells)],
      baselineServer: 'a',
      candidateServer: 'b',
      maxRegression: { output_tokens_per_s: '5%' },
    });
    expect(gates).toMatchObject([{ outcome: 'inconclusive' }]);
    expect(gates[0].message).toMatch(advice);
    expect(gates[0].message.includes('a side')).toBe(count === 3);
  },
);
