import { expect, test } from 'vitest';
import { cellWith } from '../../../test/support/results.ts';
import { judgePairs } from './judge.ts';
import { seriesFrom } from './series.ts';

const QUIET = { other_cpu_percent: 2, steal_percent: 0 };
const BUSY = { other_cpu_percent: 50, steal_percent: 0 };
const DRIFT = { code: 'drift', severity: 'suspect', message: 'It drifted.' };

/** A trial is its throughput on a quiet machine, or `[throughput, machine, ...findings]`. */
function sideOf(trials, id, order) {
  const rows = trials.map((trial) => (Array.isArray(trial) ? trial : [trial, QUIET]));
  const cell = cellWith(rows.map(([value]) => value));
  for (const [at, [, machine, ...findings]] of rows.entries())
    Object.assign(cell.trials[at], { machine, findings });
  return seriesFrom([
    { run: { id, provenance: { started_at: '2026-01-01', suite: { order } } }, cell },
  ]);
}

function judge(before, after, { baselineRun = 'now', order = 'alternate', gates } = {}) {
  const baseline = sideOf(before, baselineRun, order);
  const candidate = sideOf(after, 'now', order);
  candidate.entries[0].cell.server = 'b';
  const judged = judgePairs(
    [{ baseline, candidate, baselineName: 'a' }],
    () => gates ?? { maxRegression: { output_tokens_per_s: 0.05 } },
    { min: 3, max: 30 },
  );
  return {
    ...judged.gates[0],
    note: judged.comparisons[0].notes.find((note) => note.startsWith('The machine')),
    goesOn: judged.undecided.length > 0,
  };
}

const times = (count, trial) => Array(count).fill(trial);

test('a round in which the machine differed is left out on both sides', () => {
  expect(judge([100, 130, 100, 100], [100, [50, BUSY], 100, 100])).toMatchObject({
    outcome: 'passed',
    baseline: 100,
    candidate: 100,
    goesOn: false,
    note: "The machine differed between the sides in 1 of 4 rounds (2). In round 2, other processes' CPU use was 2% for the baseline and 50% for the candidate. Such rounds count as trials, but the changes and gates leave them out on both sides.",
  });
});

test('a round that was left out is made up for, even if the rest decide the gate', () => {
  const gates = { threshold: { output_tokens_per_s: 0.05 } };
  expect(judge(times(3, 100), [100, [50, BUSY], 100], { gates })).toMatchObject({
    outcome: 'passed',
    goesOn: true,
  });
});

test('a busy machine during the baseline does not hide a regression', () => {
  expect(judge([100, [40, BUSY], 100, 100], times(4, 80))).toMatchObject({
    outcome: 'failed',
    change: -0.2,
  });
});

test.each([
  ['an equally busy machine', BUSY, { ...BUSY, other_cpu_percent: 58 }],
  ['a reading that one side lacks', { steal_percent: 0 }, BUSY],
  ['no readings', undefined, undefined],
])('a slow trial counts with %s', (_, before, after) => {
  const { change, note } = judge([100, 100, 100, [100, before]], [100, 100, 100, [6.25, after]]);
  expect([change, note]).toEqual([-0.5, undefined]);
});

test.each([
  [{ steal_percent: 1 }, { steal_percent: 9 }, 'steal time was 1% for the baseline and 9%'],
  [{ gpu_clock_mhz: 1980 }, { gpu_clock_mhz: 1700 }, '1,980 MHz for the baseline and 1,700 MHz'],
  [{ gpu_throttled_percent: 0 }, { gpu_throttled_percent: 80 }, '80% of the time'],
])('the sides differ at %j and %j', (before, after, words) => {
  const { change, note } = judge([100, 100, 100, [100, before]], [100, 100, 100, [50, after]]);
  expect([change, note]).toEqual([0, expect.stringContaining(words)]);
});

test('if most rounds differ they all count, and more are measured', () => {
  expect(judge(times(3, 100), [[50, BUSY], [50, BUSY], 50])).toMatchObject({
    outcome: 'failed',
    goesOn: true,
    note: expect.stringContaining('All rounds count, since most differed'),
  });
});

test('a candidate that always throttles its own GPU fails, without using up the rounds', () => {
  const before = times(6, [100, { gpu_clock_mhz: 1980 }]);
  expect(judge(before, times(6, [80, { gpu_clock_mhz: 1500 }]))).toMatchObject({
    outcome: 'failed',
    goesOn: false,
  });
});

test('a minority of rounds counts if it is always the same side that has the worse machine', () => {
  const { change, note } = judge(times(10, 100), [...times(5, 100), ...times(5, [25, BUSY])]);
  expect([change, note]).toEqual([-0.5, expect.stringContaining('its server is the likely cause')]);
});

test('rounds that are left out do not put the rest in doubt', () => {
  const after = [100, 100, [100, QUIET, DRIFT], ...times(3, [50, BUSY, DRIFT])];
  expect(judge(times(6, 100), after)).toMatchObject({ outcome: 'passed', change: 0 });
});

test('a busy machine does not excuse failed requests', () => {
  const failures = { code: 'failed-requests', severity: 'suspect', message: 'Some failed.' };
  const { outcome } = judge(times(4, 100), [100, 100, 100, [100, BUSY, failures]]);
  expect(outcome).toBe('not-comparable');
});

// A stored run counts as its pooled figure, and trials of one run as their geometric mean.
test.each([
  [{ baselineRun: 'earlier' }, 306.25 / 400 - 1],
  [{ order: 'grouped' }, -0.5],
])(
  'sides that did not take turns (%j) keep every trial, and get a note on their means',
  (options, expected) => {
    const { change, note } = judge(times(4, 100), [100, 100, 100, [6.25, BUSY]], options);
    expect([change, note]).toEqual([
      expected,
      expect.stringContaining(
        "on average, other processes' CPU use was 2% for the baseline and 14%",
      ),
    ]);
  },
);
