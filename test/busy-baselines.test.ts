/** What a gate may say when the machine's readings differ between a run and its stored baseline. */

import { expect, test } from 'vitest';
import { compare } from '../src/index.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';

const LIMIT = { output_tokens_per_s: '5%' };
const LEVELS = [1000, 1004, 997, 1002, 998];
const [IDLE, BUSY] = [2, 50];

function cellOf(level, other_cpu_percent) {
  const cell = cellWith([level - 1, level, level + 1]);
  for (const trial of cell.trials) trial.machine = { other_cpu_percent };
  return cell;
}

/** `earlier` has the other processes' CPU use in each of five stored runs, of which the last is the baseline. */
async function gateAfter(earlier, cell, options = {}) {
  const out = scratch();
  const runs = LEVELS.map((level, at) => storeRun(out, [cellOf(level, earlier[at])], at + 1));
  const candidate = [storeRun(out, [cell], 6)];
  const sides = { baseline: runs.slice(-1), candidate, out };
  return (await compare({ ...sides, maxRegression: LIMIT, ...options })).gates.at(-1);
}

const always = (use) => LEVELS.map(() => use);

test.each([
  ['fails a slower run on an equal machine', IDLE, cellOf(700, IDLE), 'failed'],
  ['does not fail a slower run on a busier machine', IDLE, cellOf(700, BUSY), 'inconclusive'],
  ['fails a slower run on a quieter machine', BUSY, cellOf(700, IDLE), 'failed'],
  ['passes an equal run on a busier machine', IDLE, cellOf(1000, BUSY), 'passed'],
  ['does not pass an equal run on a quieter machine', BUSY, cellOf(1000, IDLE), 'inconclusive'],
])('a stored baseline %s', async (_, use, cell, outcome) => {
  expect((await gateAfter(always(use), cell)).outcome).toBe(outcome);
});

test('a busy night is not a regression against a history, and the verdict gives the readings', async () => {
  expect(await gateAfter(always(IDLE), cellOf(700, BUSY), { baseline: ['history'] })).toMatchObject(
    {
      outcome: 'inconclusive',
      message: expect.stringMatching(/2% for the baseline and 50% for the candidate.*--against/),
    },
  );
});

test('one busy night in a history keeps no later night from passing', async () => {
  const earlier = always(IDLE).with(1, 100);
  const gate = await gateAfter(earlier, cellOf(1000, IDLE), { baseline: ['history'] });
  expect(gate.outcome).toBe('passed');
});

test('a threshold fails whatever the machine did', async () => {
  const gate = await gateAfter(always(IDLE), cellOf(700, BUSY), { threshold: LIMIT });
  expect(gate).toMatchObject({ gate: 'threshold', outcome: 'failed' });
});
