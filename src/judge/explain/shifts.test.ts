import { expect, test } from 'vitest';
import { seededRandom } from '../../core/base/random.ts';
import { shiftsOf } from './shifts.ts';

/** Gives the share of explanations that name the first of five figures, and that name any. */
function simulate(factor: number): { first: number; any: number } {
  const random = seededRandom('shifts');
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const trials = (level: number) => [1, 2, 3].map(() => level * Math.exp(0.1 * normal()));
  const named = Array.from({ length: 400 }, () =>
    shiftsOf(
      [factor, 1, 1, 1, 1].map((own) => ({
        before: trials(50),
        after: trials(50 * own),
        least: 0.1,
      })),
      true,
    ).map(({ beyond_noise }) => beyond_noise),
  );
  return {
    first: named.filter(([first]) => first).length / named.length,
    any: named.filter((all) => all.includes(true)).length / named.length,
  };
}

test('noise alone names a figure in about one explanation of twenty at most', () => {
  // The standard error of 400 draws at 5% is 1.1%.
  expect(simulate(1).any).toBeLessThan(0.07);
});

test('three rounds with 10% noise show a figure that doubled nine times in ten', () => {
  expect(simulate(2).first).toBeGreaterThan(0.9);
});
