import { expect, test } from 'vitest';
import { fake, project } from './support/suites.ts';

test("a trial of a launched server stores others' CPU use, and its cell does not", async () => {
  const suite = project({
    servers: { s: fake({ TOKEN_MS: 150 }) },
    load: { requests: 1, warmup: 0 },
  });
  const [cell] = (await suite.run()).json.cells;
  expect(cell.trials[0].machine.other_cpu_percent).toBeLessThanOrEqual(100);
  expect([cell.verdict, cell.machine]).toEqual(['valid', undefined]);
});
