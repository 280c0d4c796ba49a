import { expect, test } from 'vitest';
import { cheapestFirst, failsAt } from './symptoms.ts';

const named = (workload) => ({ server: 's@abc', workload, load: { concurrency: 1 } });
const gateOn = (workload) => ({ ...named(workload), server: 's', kind: 'gate', gate: 'max' });

test('a check is followed first, and then the cell whose trials took the least time together', () => {
  const cellOf = (workload, ...durations) => ({
    ...named(workload),
    trials: durations.map((duration_s) => ({ duration_s })),
  });
  const run = { cells: [cellOf('noisy', 2, 2, 2, 2), cellOf('clear', 3, 3)] };
  const check = { kind: 'parity', server: 's', name: 'reference.json' };
  expect(cheapestFirst([gateOn('noisy'), gateOn('clear'), check], run, 'abc')).toEqual([
    check,
    gateOn('clear'),
    gateOn('noisy'),
  ]);
});

test('a gate that passes on an invalid cell does not make its commit a good one', () => {
  const failsWith = (verdict, outcome) =>
    failsAt('abc', gateOn('chat'), {
      cells: [{ ...named('chat'), verdict }],
      gates: [{ ...named('chat'), gate: 'max', outcome }],
    });
  expect([
    failsWith('valid', 'passed'),
    failsWith('invalid', 'passed'),
    failsWith('invalid', 'failed'),
  ]).toEqual([false, undefined, true]);
});
