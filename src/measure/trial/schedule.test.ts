import { expect, test } from 'vitest';
import { scheduleOf } from './schedule.ts';

test('a closed loop with only a duration ends at 10 million requests', () => {
  const turns = Array(30_000);
  function* outlines() {
    for (let index = 0; index < 400; index++) yield { turns };
  }
  const load = { concurrency: 8, duration_ms: 3_600_000 };
  const schedule = [
    ...scheduleOf({ outlines, kinds: [{ uses: [] }] }, { seed: 1, request: { api: 'chat' } }, load),
  ];
  expect(schedule.reduce((sum, one) => sum + one.turns.length, 0)).toBe(10_000_000);
});
