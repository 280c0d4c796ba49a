import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { compare } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';
import { fake, project } from './support/suites.ts';

const WOBBLE = [0, 8, -6, 11, -9, 3, -12, 5, -2, 7];
const commitOf = (night) => String(night).padStart(10, '0').padEnd(40, 'a');

function storeNights(levels) {
  const out = scratch();
  const runs = levels.map((level, night) =>
    storeRun(out, [cellWith([level + WOBBLE[night % 10]])], night + 1, { commit: commitOf(night) }),
  );
  return { out, runs };
}

test('history follows a cell by name, and ties a step to its commits', async () => {
  const { out } = storeNights([...Array(12).fill(1000), ...Array(8).fill(900)].with(4, 600));
  storeRun(out, [cellWith([5], { labels: { hardware: 'other' } })], 40);
  const { json } = await runCommand(['history', '--out', out, '--json']);

  expect(json.series.map(({ points }) => points.length)).toEqual([20, 1]);
  expect(json.series[0].steps).toMatchObject([
    { change: expect.closeTo(-0.1, 1), regression: true },
  ]);
  expect((await runCommand(['history', '--out', out])).stdout).toContain(
    'between 2026-01-12 and 2026-01-13, in commits 0000000011..0000000012',
  );
});

describe('a stored baseline', () => {
  const maxRegression = { output_tokens_per_s: '5%' };
  const lastAgainst = async (baseline, levels) => {
    const { out, runs } = storeNights(levels);
    return (await compare({ baseline: [baseline], candidate: [runs.at(-1)], out, maxRegression }))
      .gates[0];
  };

  test.each([
    ['steady nights', Array(10).fill(1000)],
    ['one slow night', Array(10).fill(1000).with(7, 500)],
    ['a slow second night', Array(10).fill(1000).with(1, 700)],
    ['two slow nights', Array(10).fill(1000).with(7, 500).with(8, 500)],
  ])('of %s catches a fall of 8%%, and passes none', async (_, nights) => {
    expect((await lastAgainst('history', [...nights, 920])).outcome).toBe('failed');
    expect((await lastAgainst('history', [...nights, 1000])).outcome).toBe('passed');
  });

  test('never takes a lasting regression for the new level, unless it is told to start there', async () => {
    const nights = [...Array(5).fill(1000), ...Array(15).fill(880)];
    expect((await lastAgainst('history', nights)).outcome).toBe('failed');
    expect((await lastAgainst('history:2026-01-06', nights)).outcome).toBe('passed');
  });

  const judgeEachNight = async (levels) => {
    const out = scratch();
    const results = [];
    for (const [night, level] of levels.entries()) {
      const candidate = [storeRun(out, [cellWith([level])], night + 1)];
      results.push(await compare({ baseline: ['history'], candidate, out, maxRegression }));
    }
    return results.map(({ exit_code }) => exit_code);
  };

  test.each([
    [
      [1000, 1010, 990, 800, 805, 800, 795, 800],
      [0, 0, 0, 0, 0, 1, 1, 1],
    ],
    [
      [1000, 500, 505, 498, 502, 500],
      [0, 0, 0, 0, 0, 1],
    ],
    [
      [1000, 1010, 990, 900, 903, 898, 901, 900, 1002],
      [0, 0, 0, 0, 0, 1, 1, 1, 0],
    ],
  ])('of the nights %j exits with %j', async (levels, codes) => {
    expect(await judgeEachNight(levels)).toEqual(codes);
  });

  test('fails a slow drift from the night when it is clearly past the limit', async () => {
    const codes = await judgeEachNight(
      Array.from({ length: 40 }, (_, night) => 1000 * 0.99 ** night),
    );
    expect(codes.slice(15)).toEqual(Array(25).fill(1));
  });

  test('moves up at once with a lasting improvement', async () => {
    expect(
      (await lastAgainst('history', [...Array(10).fill(1000), ...Array(4).fill(1200), 1080]))
        .outcome,
    ).toBe('failed');
  });

  test('leaves out edited trees, and says so if the work has changed or a cell is gone', async () => {
    const { out } = storeNights(Array(5).fill(1000));
    storeRun(out, [cellWith([1000]), cellWith([1], { workload: 'gone' })], 6);
    for (const day of [7, 8, 9]) storeRun(out, [cellWith([2000])], day, { dirty: true });
    const judge = async (cell) =>
      (
        await compare({
          baseline: ['history'],
          candidate: [storeRun(scratch(), [cell], 20)],
          out,
          maxRegression,
        })
      ).gates;

    expect(await judge(cellWith([1000]))).toMatchObject([
      { outcome: 'passed' },
      { workload: 'gone', outcome: 'not-comparable' },
    ]);
    expect(
      (await judge(cellWith([300], { tokens: { input: 500_000, output: 2000 } })))[0].message,
    ).toMatch(/output lengths differ/);
  });

  test('without history is inconclusive, not passed', async () => {
    expect((await lastAgainst('history:5', [1000])).outcome).toBe('inconclusive');
  });

  test('can be a commit', async () => {
    expect(await lastAgainst(`commit:${commitOf(1).slice(0, 12)}`, [700, 992, 500])).toMatchObject({
      baseline: 1000,
      candidate: 494,
    });
  });
});

describe('in a suite', () => {
  const gates = { 'max-regression': { 'e2e_ms.p50': '50%' } };

  test('a slower server fails its gate, in the summary and the JUnit file too', async () => {
    const suite = project({
      servers: { old: fake({ TOKEN_MS: 10 }), new: fake({ TOKEN_MS: 50 }) },
      baseline: 'old',
      gates,
      repeats: '3..8',
      order: 'grouped',
    });
    const { code, json } = await suite.run();

    expect([code, json.gates]).toMatchObject([1, [{ server: 'new', outcome: 'failed' }]]);
    expect(json.cells[0].trials.length).toBeLessThan(8);
    expect(suite.read(`results/${json.id}/summary.md`)).toMatch(
      /## new against old.*## Gates: 1 failed/s,
    );
    expect(suite.read(`results/${json.id}/junit.xml`)).toMatch(/tests="3" failures="1"/);
  });

  test('a range of repeats goes on only for cells that are undecided', async () => {
    const workloads = {
      settled: { scenario: 'D(20,4)', gates: { 'max-regression': { 'e2e_ms.p50': '1e12%' } } },
      open: { scenario: 'D(20,4)', gates },
    };
    // Its launches take turns at being much faster and much slower, so no number of them settles it.
    const command = `[ -e odd ] && rm odd && ms=1 || { touch odd; ms=25; }; TOKEN_MS=$ms exec ${fake().command}`;
    const servers = { old: fake({ TOKEN_MS: 5 }), new: { command } };
    const { json } = await project({
      servers,
      workloads,
      baseline: 'old',
      repeats: '4..5',
    }).run();

    expect(json.cells.map((cell) => `${cell.workload} ${cell.trials.length}`)).toEqual([
      'settled 4',
      'open 5',
      'settled 4',
      'open 5',
    ]);
    expect(json.gates.map(({ outcome }) => outcome)).toEqual(['passed', 'inconclusive']);
  });
});

test('a file whose name only starts with "history" is a file', async () => {
  const cwd = scratch();
  renameSync(storeRun(cwd, [cellWith([1000])], 1), join(cwd, 'history-old'));
  const candidate = storeRun(cwd, [cellWith([500])], 2);
  const { json } = await runCommand(
    ['compare', '--json', '--baseline', 'history-old', '--candidate', candidate],
    { cwd },
  );
  expect(json.comparisons[0].metrics.output_tokens_per_s.change).toBeCloseTo(-0.5);
});
