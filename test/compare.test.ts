import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { compare } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { scratch } from './support/product.ts';
import { cellWith, storeRun, vllmFile } from './support/results.ts';

const GATE = { maxRegression: { output_tokens_per_s: '5%' } };
const STEADY = [1000, 1010, 990];
const SLOW = [900, 910, 890];

function compareFiles(baseline, candidate, gates = GATE, more = {}) {
  const folder = scratch();
  return compare({
    baseline: baseline.map((value) => vllmFile(folder, value)),
    candidate: candidate.map((value) => vllmFile(folder, value, more)),
    ...gates,
  });
}

/** The store holds five runs like the baseline, so the noise between runs is known. */
function compareRuns(baseline, candidate, options = GATE) {
  const out = scratch();
  const history = [1, 2, 3, 4, 5].map((day) => storeRun(out, baseline, day));
  return compare({
    baseline: history.slice(-1),
    candidate: [storeRun(out, candidate, 6)],
    out,
    ...options,
  });
}

const outcomesOf = ({ gates }) => gates.map(({ outcome }) => outcome);

describe('a regression gate', () => {
  test.each([
    ['a sure fall past the limit', SLOW, 'failed'],
    ['no change', [1005, 995, 1000], 'passed'],
    ['a rise', [1300, 1310, 1290], 'passed'],
    ['a sure fall within the limit', [980, 981, 979], 'passed'],
    ['a fall past the limit, in too much noise', [800, 1050, 920], 'inconclusive'],
    ['no change, in too much noise', [880, 1120, 1000], 'inconclusive'],
  ])('on %s', async (_, candidate, outcome) => {
    expect(outcomesOf(await compareFiles(STEADY, candidate))).toEqual([outcome]);
  });

  test('knows that a latency worsens upwards', async () => {
    const gates = { maxRegression: { 'ttft_ms.p99': '10%' } };
    expect(outcomesOf(await compareFiles(STEADY, STEADY, gates, { p99_ttft_ms: 480 }))).toEqual([
      'failed',
    ]);
    expect(outcomesOf(await compareFiles(STEADY, STEADY, gates, { p99_ttft_ms: 200 }))).toEqual([
      'passed',
    ]);
  });

  test('says how many more trials would settle it, and they do', async () => {
    const noisy = [860, 900, 940];
    const [gate] = (
      await compareFiles(
        [960, 1000, 1040],
        noisy.map((value) => value + 25),
      )
    ).gates;
    expect(gate).toMatchObject({
      outcome: 'inconclusive',
      detectable: expect.toSatisfy((share) => share > 0.075),
    });
    expect(gate.message).toMatch(/smallest change.*about \d+ more trials? a side/);

    const grown = (values) =>
      Array.from({ length: 3 + gate.more_trials }, (_, at) => values[at % 3]);
    expect(
      outcomesOf(
        await compareFiles(grown([960, 1000, 1040]), grown(noisy.map((value) => value + 25))),
      ),
    ).toEqual(['failed']);
  });

  test('with one trial a side says that the noise is unknown, unless a plain threshold is chosen', async () => {
    const { gates } = await compareFiles([1000], [500], {
      ...GATE,
      threshold: { output_tokens_per_s: '20%' },
    });
    expect(gates).toMatchObject([
      {
        gate: 'max-regression',
        outcome: 'inconclusive',
        message: expect.stringMatching(/noise is unknown/),
      },
      { gate: 'threshold', outcome: 'failed' },
    ]);
  });

  test('is harder to fail among many', async () => {
    const weak = [925, 945, 905];
    const others = Array.from({ length: 19 }, (_, at) => cellWith(STEADY, { workload: `w${at}` }));
    expect(outcomesOf(await compareRuns([cellWith(STEADY)], [cellWith(weak)]))).toEqual(['failed']);
    expect(
      outcomesOf(await compareRuns([cellWith(STEADY), ...others], [cellWith(weak), ...others]))[0],
    ).toBe('inconclusive');
  });

  test('pairs the alternated trials of one run, once there are enough', async () => {
    const drifting = [1000, 800, 1200, 900, 1100, 700, 1150, 850];
    const within = (rounds) => {
      const values = drifting.slice(0, rounds);
      const run = storeRun(scratch(), [
        cellWith(values),
        cellWith(
          values.map((value, at) => 0.9 * value + at),
          { server: 'b' },
        ),
      ]);
      return compare({
        baseline: [run],
        candidate: [run],
        baselineServer: 'a',
        candidateServer: 'b',
        ...GATE,
      });
    };
    expect(await within(8)).toMatchObject({
      comparisons: [{ paired: true }],
      gates: [{ outcome: 'failed' }],
    });
    expect(await within(7)).toMatchObject({
      comparisons: [{ paired: false }],
      gates: [{ outcome: 'inconclusive' }],
    });
  });
});

describe('not comparable, and never regressed', () => {
  test.each([
    [{ total_input_tokens: 507_000 }, /input lengths differ/],
    [{ total_output_tokens: 4900 }, /output lengths differ/],
    [{ model_id: 'org/other' }, /models differ/],
    [{ max_concurrency: 8 }, /loads differ: c=4 and c=8/],
    [{ num_prompts: 60 }, /candidate is invalid/],
    [{ output_throughput: null }, /no output_tokens_per_s/],
  ])('with %j', async (more, message) => {
    const { passed, gates } = await compareFiles(STEADY, SLOW, GATE, more);
    expect([passed, gates]).toMatchObject([
      false,
      [{ outcome: 'not-comparable', message: expect.stringMatching(message) }],
    ]);
  });

  test('with a baseline of 0', async () => {
    expect(outcomesOf(await compareFiles([0, 0], SLOW))).toEqual(['not-comparable']);
  });

  test("with two tools' latencies, though their throughput is", async () => {
    const folder = scratch();
    const maxRegression = { output_tokens_per_s: '5%', 'ttft_ms.p99': '5%' };
    const baseline = STEADY.map((value) => vllmFile(folder, value));
    const result = await compare({
      baseline,
      candidate: [storeRun(folder, [cellWith([1000])])],
      maxRegression,
    });
    expect(result.gates[0].change).toBeCloseTo(0, 3);
    expect(result.gates[1]).toMatchObject({
      outcome: 'not-comparable',
      message: expect.stringMatching(/different tools/),
    });
  });

  test('with unforced lengths that differ, though their figures are shown', async () => {
    const { comparisons, gates } = await compareFiles(STEADY, STEADY, GATE, {
      total_output_tokens: 4711,
    });
    expect(gates[0].outcome).toBe('not-comparable');
    expect(comparisons[0]).toMatchObject({
      notes: [expect.stringMatching(/not forced/)],
      metrics: { output_tokens_per_s: { change: expect.closeTo(0) } },
    });
  });

  const settingsWith = (api) => ({ workload: {}, seed: 0, load: {}, request: { api } });
  test.each([
    ['API', { settings: settingsWith('chat') }, { settings: settingsWith('completions') }],
    ['hardware', { labels: { hardware: 'A100' } }, { labels: { hardware: 'H200' } }],
    ['acceptance', {}, { synthetic_acceptance: 2.5 }],
  ])('with another %s, though its figures are shown', async (what, before, after) => {
    const gates = { ...GATE, threshold: { output_tokens_per_s: '5%' } };
    const result = await compareRuns([cellWith(STEADY, before)], [cellWith(STEADY, after)], gates);
    const refusal = { outcome: 'not-comparable', message: expect.stringContaining(what) };
    expect(result).toMatchObject({ exit_code: 3, gates: [refusal, refusal] });
    expect(result.comparisons[0].metrics.output_tokens_per_s.change).toBeCloseTo(0);
  });

  test('with a trial that lacks the metric, which may have been the worst', async () => {
    const folder = scratch();
    const side = (...values) =>
      values.map((p99_ttft_ms) => vllmFile(folder, 1000, { p99_ttft_ms }));
    const [baseline, candidate] = [side(584, 586, 585), side(585, 12345, 587)];
    writeFileSync(candidate[1], readFileSync(candidate[1], 'utf8').replace('12345', 'Infinity'));
    const result = await compare({
      baseline,
      candidate,
      maxRegression: { 'ttft_ms.p99': '10%' },
      max: { 'ttft_ms.p99': '700ms' },
    });
    expect([result.exit_code, ...outcomesOf(result)]).toEqual([
      3,
      'not-comparable',
      'not-comparable',
    ]);
  });

  test('a slower server that got through less of the same draws is comparable', async () => {
    const drawn = (values, input) =>
      cellWith(values, {
        settings: { workload: { name: 'N' }, seed: 0, load: {} },
        tokens: { input, output: 15_000 },
        planned_tokens: { input, output: 15_000 },
      });
    expect(
      outcomesOf(await compareRuns([drawn(STEADY, 1_500_000)], [drawn(SLOW, 1_560_000)])),
    ).toEqual(['failed']);
  });

  test('a cell that the candidate lacks is reported', async () => {
    const { gates } = await compareRuns(
      [cellWith(STEADY), cellWith(STEADY, { load: { concurrency: 8 } })],
      [cellWith(STEADY)],
    );
    expect(gates).toMatchObject([
      { outcome: 'passed' },
      { load: { concurrency: 8 }, message: expect.stringMatching(/missing/) },
    ]);
  });
});

test.each([
  [
    { max: { 'ttft_ms.p99': '0.4s' }, min: { output_tokens_per_s: 1001 } },
    {},
    ['passed', 'failed'],
  ],
  [{ allCompleted: true }, {}, ['passed']],
  [{ allCompleted: true }, { num_prompts: 51 }, ['failed']],
  [{ expectedTokens: { input: 500_000 } }, { total_input_tokens: 500_400 }, ['passed']],
  [{ tokenTolerance: '0.05%' }, { total_input_tokens: 500_400 }, ['failed', 'passed']],
  [{ minImprovement: { 'ttft_ms.mean': '60%' } }, { mean_ttft_ms: 79 }, ['passed']],
  [{ minImprovement: { 'ttft_ms.mean': '60%' } }, { mean_ttft_ms: 81 }, ['failed']],
  [{ maxImprovement: { 'ttft_ms.mean': '10%' } }, { mean_ttft_ms: 170 }, ['failed']],
  [{ maxImprovement: { 'ttft_ms.mean': '10%' } }, { mean_ttft_ms: 300 }, ['passed']],
])('the gates %j on %j', async (gates, more, outcomes) => {
  expect(outcomesOf(await compareFiles(STEADY, STEADY, gates, more))).toEqual(outcomes);
  expect(outcomesOf(await compareFiles([1000], [1000], gates, more))).toEqual(outcomes);
});

test('a level must hold in every trial, and not only on average', async () => {
  const folder = scratch();
  const side = (...values) => values.map((p99_ttft_ms) => vllmFile(folder, 1000, { p99_ttft_ms }));
  const { gates } = await compare({
    baseline: side(100, 100, 100),
    candidate: side(100, 100, 1500),
    max: { 'ttft_ms.p99': '600ms' },
  });
  expect(gates).toMatchObject([{ outcome: 'failed', candidate: 1500 }]);
});

test.each([
  ['buffered-stream', 'ttft_ms.p99', 'output_tokens_per_s'],
  ['cache-hits', 'ttft_ms.p99', undefined],
  ['cut-off', 'ttft_ms.p99', undefined],
  ['rate-missed', 'output_tokens_per_s', undefined],
  ['estimated-tokens', 'output_tokens_per_s', 'ttft_ms.p99'],
  ['a-finding-of-a-later-version', 'output_tokens_per_s', undefined],
])('with %s no gate passes on %s, and others are judged as usual', async (code, doubted, sound) => {
  const metrics = [doubted, sound].filter(Boolean);
  const findings = [{ code, severity: 'suspect', message: 'Seen.' }];
  const result = await compareRuns(
    [cellWith(STEADY)],
    [cellWith(STEADY, { verdict: 'suspect', findings })],
    {
      maxRegression: Object.fromEntries(metrics.map((metric) => [metric, '5%'])),
      max: Object.fromEntries(metrics.map((metric) => [metric, 1e6])),
    },
  );
  const expected = ['not-comparable', 'passed'].slice(0, metrics.length);
  expect([result.exit_code, ...outcomesOf(result)]).toEqual([3, ...expected, ...expected]);
});

test('the library does not call an inconclusive gate passed, even an advisory one', async () => {
  const undecided = { outcome: 'inconclusive', passed: false };
  expect(await compareFiles([220], [110])).toMatchObject({ ...undecided, exit_code: 3 });
  expect(await compareFiles([220], [110], { ...GATE, failOn: 'none' })).toMatchObject({
    ...undecided,
    exit_code: 0,
  });
});

test('an inconclusive gate names a limit that the same trials pass', async () => {
  const [before, after] = [
    [940, 1060, 1000],
    [1050, 950, 1000],
  ];
  const [gate] = (await compareFiles(before, after)).gates;
  const [, limit] = /a limit of ([\d.]+%), which this machine can resolve/.exec(gate.message);
  const wider = { maxRegression: { output_tokens_per_s: limit } };
  expect(outcomesOf(await compareFiles(before, after, wider))).toEqual(['passed']);
});

describe('the command', () => {
  const run = (baseline, candidate, flags = [], more = {}) => {
    const cwd = scratch();
    const sides = [
      '--baseline',
      ...baseline.map((value) => vllmFile(cwd, value, more)),
      '--candidate',
      ...candidate.map((value) => vllmFile(cwd, value, more)),
    ];
    return runCommand(
      ['compare', ...sides, '--max-regression', 'output_tokens_per_s=5%', ...flags],
      { cwd },
    );
  };

  test('says what moved, by how much and how surely, in every form', async () => {
    const { code, stdout, cwd } = await run(
      STEADY,
      SLOW,
      ['--junit', 'j.xml', '--summary', 's.md'],
      { model_id: '<b>|m&"' },
    );
    const said =
      /output_tokens_per_s went from 1,000 to 900 tok\/s: -10.0%, between -12.\d% and -7.\d%.*Noise alone/s;

    expect(code).toBe(1);
    expect(stdout.replace(/\s+/g, ' ')).toMatch(said);
    expect(readFileSync(join(cwd, 's.md'), 'utf8')).toContain(
      'Server: \\<b\\>\\|m\\&"; Workload: 10,000 in',
    );
    expect(readFileSync(join(cwd, 'j.xml'), 'utf8')).toMatch(
      /failures="1".*name="&lt;b>\|m&amp;&quot; .*<failure/s,
    );
  });

  test('exits 3 on an inconclusive gate, unless the list of --fail-on leaves it out', async () => {
    const codes = await Promise.all(
      [[], ['--strict'], ['--fail-on', 'suspect,inconclusive'], ['--fail-on', 'none']].map(
        async (flags) => (await run([1000], [900], flags)).code,
      ),
    );
    expect(codes).toEqual([3, 3, 3, 0]);
  });

  test('exits 3 on a suspect side if asked to', async () => {
    const out = scratch();
    const sides = [
      '--baseline',
      storeRun(out, [cellWith(STEADY)]),
      '--candidate',
      storeRun(out, [cellWith(STEADY, { verdict: 'suspect' })]),
    ];
    expect([
      (await runCommand(['compare', ...sides])).code,
      (await runCommand(['compare', ...sides, '--strict'])).code,
    ]).toEqual([0, 3]);
  });

  test('names a wrong metric, and a file that is no result', async () => {
    const folder = scratch();
    writeFileSync(join(folder, 'cut.json'), '{"completed": 5');
    await expect(compareFiles(STEADY, SLOW, { maxRegression: { ttft_ms: '5%' } })).rejects.toThrow(
      /Write ttft_ms.p99/,
    );
    await expect(
      compare({ baseline: [join(folder, 'cut.json')], candidate: [vllmFile(folder, 1)] }),
    ).rejects.toThrow(/cut.json is damaged/);
    const file = vllmFile(folder, 1000);
    await expect(
      compare({ baseline: [file, file], candidate: [vllmFile(folder, 1000)] }),
    ).rejects.toThrow(/given twice/);
    await expect(compare({ baseline: [file], candidate: [file] })).rejects.toThrow(/both sides/);
    await expect(
      compare({
        baseline: ['published'],
        candidate: [file],
        out: join(folder, 'mistyped'),
        ...GATE,
      }),
    ).rejects.toThrow(/mistyped/);
  });
});
