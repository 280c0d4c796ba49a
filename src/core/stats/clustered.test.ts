import { expect, test } from 'vitest';
import { seededRandom } from '../base/random.ts';
import { estimateMean, estimateShare, judgeEstimate } from './clustered.ts';

test('the intervals cover the truth, although the samples of a group go together', () => {
  const random = seededRandom('coverage');
  const covers = ({ interval: [low, high] }, truth) => low <= truth && truth <= high;
  const covered = { mean: 0, share: 0 };
  for (let draw = 0; draw < 500; draw++) {
    // Each group has a level of its own, so the mean of the values is 1 and the share is 0.8.
    const levels = Array.from({ length: 30 }, () => 2 * random());
    const of = (sample) => levels.map((level) => Array.from({ length: 20 }, () => sample(level)));
    covered.mean += covers(estimateMean(of((level) => -level * Math.log(random()))), 1);
    covered.share += covers(
      estimateShare(
        of((level) => random() > 0.2 * level),
        'sample',
      ),
      0.8,
    );
  }
  expect(Math.min(covered.mean, covered.share) / 500).toBeGreaterThan(0.92);
});

test("samples that all agree get Wilson's interval, and one group gets none", () => {
  // With 1,000 degrees of freedom t is 1.962, so the lower end is n / (n + 3.851).
  const { interval } = estimateShare(Array(1001).fill([true, true]), 'group');
  expect(interval).toEqual([expect.closeTo(1001 / 1004.851, 5), 1]);
  expect(estimateMean([[1, 3]])).toEqual({ value: 2, samples: 2 });
});

test.each([
  [0.9, [0.8, 0.95], 'passed'],
  [0.85, [0.7, 0.95], 'inconclusive'],
  [0.5, undefined, 'inconclusive'],
  [0.5, [0.3, 0.7], 'failed'],
])('%d within %j against a floor of 0.9 is %s', (value, interval, outcome) => {
  expect(judgeEstimate({ value, interval, samples: 9 }, 0.9, 'floor')).toBe(outcome);
});
