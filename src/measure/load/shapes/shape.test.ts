import { expect, test } from 'vitest';
import { shapeOf } from './shape.ts';

test('staggered users are dealt to the threads in turn', () => {
  const load = { concurrency: 5, stagger_ms: 500 };
  const startsMs = (shape) => shape.users.map((user) => shape.activeFromMs(user, 0));
  expect([0, 1].map((thread) => startsMs(shapeOf(load, thread, 2)))).toEqual([
    [0, 200, 400],
    [100, 300],
  ]);
});

test.each([
  [{ rate: 10, concurrency: 3 }, [2, 1]],
  [{ rate: 10 }, [Infinity, Infinity]],
  [{ replay_per_s: 10 }, [Infinity, Infinity]],
])('two threads share the cap of the open loop %j as %j', (load, caps) => {
  expect([0, 1].map((thread) => shapeOf(load, thread, 2).maxInFlight)).toEqual(caps);
});
