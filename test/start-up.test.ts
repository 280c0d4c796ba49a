/** The time in which the client gets ready is charged neither to its users nor to the server. */

import { expect, test } from 'vitest';
import { measure } from './support/product.ts';

test("each staggered user's first request is marked, whichever conversation it takes", async () => {
  const load = { concurrency: 2, stagger: '400ms', requests: undefined, duration: '450ms' };
  const { records } = await measure((call) => call.stream({ ttftMs: 20 }), load);
  // The second of two users starts halfway through the stagger.
  expect(records.filter((record) => record.starts_user).map(({ due_ms }) => due_ms)).toEqual([
    0, 200,
  ]);
});

test('the pause between the rounds of documents counts in no rate', async () => {
  const { cell } = await measure((call) => call.stream(), { documents: 2, requests: undefined });
  const { cold, warm } = cell.parts;
  expect(cell.duration_s).toBeCloseTo(cold.duration_s + warm.duration_s, 5);
});
