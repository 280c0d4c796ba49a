/** Two sides are comparable as far as the token tolerance allows, and no further. */

import { expect, test } from 'vitest';
import { compare } from '../src/index.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun, vllmFile } from './support/results.ts';
import { fake, project } from './support/suites.ts';

const threshold = { output_tokens_per_s: '5%' };
const thresholdIn = ({ gates }) => gates.find(({ gate }) => gate === 'threshold').outcome;
const input = (total_input_tokens) => ({ total_input_tokens });
const WIDE = { tokenTolerance: '2%' };
const EXPECTED = { expectedTokens: { input: 500_000 } };
const HALVED = { num_prompts: 100, completed: 100, total_output_tokens: 10_000 };

test.each([
  [input(500_000), input(506_000), {}, 'not-comparable'],
  [input(500_000), input(506_000), WIDE, 'passed'],
  [input(500_000), input(511_000), WIDE, 'not-comparable'],
  [input(500_000), input(540_000), { tokenTolerance: '10%' }, 'passed'],
  [input(496_000), input(504_000), EXPECTED, 'passed'],
  [input(494_000), input(504_000), EXPECTED, 'not-comparable'],
  [{}, { total_output_tokens: 5080 }, WIDE, 'passed'],
  // Only the input has an expected total, so the output has no tolerance.
  [{}, { total_output_tokens: 5080 }, { ...WIDE, ...EXPECTED }, 'not-comparable'],
  // Equal totals do not make prompts of half the length the same work.
  [{}, HALVED, EXPECTED, 'not-comparable'],
])('%j against %j with %j is %s', async (before, after, gates, outcome) => {
  const out = scratch();
  const side = (more, day) => {
    const { total_input_tokens = 500_000, total_output_tokens = 5000, completed = 50 } = more;
    const cell = cellWith([1000], {
      tokens: { input: total_input_tokens, output: total_output_tokens },
      requests: { sent: completed, ok: completed, failed: 0, unsent: 0 },
    });
    Object.assign(cell.trials[0], { tokens: cell.tokens, requests: cell.requests });
    return [storeRun(out, [cell], day)];
  };
  const sides = { baseline: side(before, 1), candidate: side(after, 2) };
  expect(thresholdIn(await compare({ ...sides, out, threshold, ...gates }))).toBe(outcome);
});

test("another tool's files are compared too, and a note gives the gap", async () => {
  const folder = scratch();
  const result = await compare({
    baseline: [vllmFile(folder, 1000)],
    candidate: [vllmFile(folder, 900, input(506_000))],
    threshold,
    ...WIDE,
  });
  expect([result.exit_code, thresholdIn(result)]).toEqual([1, 'failed']);
  expect(result.comparisons[0].notes.join(' ')).toMatch(/input lengths differ.*tolerance allows/);
});

test('a history keeps the nights that are within the tolerance', async () => {
  const out = scratch();
  const runs = [500_000, 506_000, 500_000, 506_000].map((tokens, day) =>
    storeRun(out, [cellWith([1000], { tokens: { input: tokens, output: 5000 } })], day + 1),
  );
  const options = { baseline: ['history'], candidate: runs.slice(-1), out, threshold };
  const result = await compare({ ...options, ...WIDE });
  expect([thresholdIn(result), result.comparisons[0].trials.baseline]).toEqual(['passed', 3]);
  expect(thresholdIn(await compare(options))).toBe('not-comparable');
});

test("a suite's gate is judged where a server counts 1.5% more than planned", async () => {
  const suite = project({
    servers: { a: fake(), b: fake({ EXTRA_INPUT: 3 }) },
    workloads: { chat: 'D(200,4)' },
    baseline: 'a',
    gates: { threshold: { 'e2e_ms.mean': '10000%' }, 'token-tolerance': '2%' },
  });
  const { code, json } = await suite.run();
  expect(json.cells[1].findings[0].code).toBe('input-drift');
  expect([code, thresholdIn(json)]).toEqual([0, 'passed']);

  const sides = { baseline: [json.id], baselineServer: 'a', candidateServer: 'b' };
  const strict = await compare({ ...sides, out: `${suite.cwd}/results`, threshold });
  expect(thresholdIn(strict)).toBe('not-comparable');
});
