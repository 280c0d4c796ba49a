import { expect, test } from 'vitest';
import { seededRandom } from '../../core/base/random.ts';
import { writeTag } from './writer.ts';

test('500 laps through a dataset get 500 tags', () => {
  const tags = Array.from({ length: 500 }, (_, lap) => writeTag(seededRandom('s', 'tag', lap)));
  expect(new Set(tags).size).toBe(500);
});
