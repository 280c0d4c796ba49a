/** The bounds are the manual's promises. `npm run benchmark -- gates` measures the same rates with more draws. */

import { expect, test } from 'vitest';
import {
  playAlternated,
  playMany,
  playStored,
  shareOf,
} from '../../../test/support/simulated-gates.ts';

const MACHINE = { noise: 0.01, drift: 0.3, wander: 0.005, spikes: 0.05 };
const DRAWS = 80;

test('alternated sides show a 2% regression within 20 rounds, despite drift and spikes', () => {
  const world = { ...MACHINE, regression: 0.02, limit: 0.01 };
  const played = playMany(1, 2 * DRAWS, (random) => playAlternated(world, random));
  expect(shareOf(played, 'failed', 20)).toBeGreaterThanOrEqual(0.9);
});

test.each([
  ['alternated sides', (random) => playAlternated({ ...MACHINE, limit: 0.02 }, random)],
  ['a commit', (random) => playStored(MACHINE, random, 'commit', 5)],
  ['a history', (random) => playStored(MACHINE, random, 'history', 5)],
])('unchanged code seldom fails against %s, despite drift and spikes', (_, play) => {
  expect(shareOf(playMany(1, DRAWS, play), 'failed')).toBeLessThanOrEqual(0.025);
});
