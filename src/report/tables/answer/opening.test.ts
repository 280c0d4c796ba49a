import { expect, test } from 'vitest';
import { cellWith } from '../../../../test/support/results.ts';
import { answerOf } from '../answer.ts';

const suite = { file: 'suite.yaml', profiles: [], set: [], order: 'alternate' };
const provenance = { started_at: '', host: { name: 'h', cpu: 'cpu', cores: 1 }, suite };
const at = (concurrency) => ({ load: { concurrency } });
const gateWith = (more) => ({
  server: 'new',
  workload: 'chat',
  ...at(16),
  gate: 'max-regression',
  metric: 'output_tokens_per_s',
  limit: 0.05,
  against: 'old',
  message: '',
  ...more,
});
const explanation = {
  differences: [],
  omitted: { differences: 0 },
  phase: 'prefill',
  phases: [
    { phase: 'prefill', baseline: 10, candidate: 40 },
    { phase: 'decode', baseline: 50, candidate: 55 },
  ],
};

test('a regression is told by its worst load, with the phase that grew', () => {
  const gates = [
    gateWith({ outcome: 'failed', change: -0.1, ...at(4) }),
    gateWith({ outcome: 'failed', change: -0.23, explanation }),
  ];
  expect(answerOf({ cells: [], gates })).toMatchObject({
    tone: 'bad',
    headline:
      'Do not merge: output throughput at 16 users fell by 23% against old (limit 5%), and most of the time was added in prefill.',
    tally: '2 gates failed',
    also: [],
  });
});

test('a gain that was required is told by the load that is furthest from it', () => {
  const gate = { outcome: 'failed', gate: 'min-improvement', limit: 0.1 };
  const gates = [
    gateWith({ ...gate, change: 0.09 }),
    gateWith({ ...gate, change: -0.05, ...at(4) }),
  ];
  expect(answerOf({ cells: [], gates }).headline).toContain('at 4 users fell by 5%');
});

test('a mixed change opens with what got worse', () => {
  const metrics = {
    output_tokens_per_s: { change: 0.03, interval: [0.02, 0.04] },
    'ttft_ms.p50': { change: 2, interval: [1.9, 2.1] },
  };
  const comparisons = [{ server: 'a', workload: 'chat', ...at(4), baseline: 'b', metrics }];
  expect(answerOf({ cells: [], comparisons }).headline).toMatch(
    /^Median time to first token .* rose by 200%/,
  );
});

test('a regression over several commits comes with the command that bisects them', () => {
  const commits = { baseline: { commit: 'aaa' }, candidate: { commit: 'bbb' }, ahead: 3 };
  const gate = gateWith({ outcome: 'failed', change: -0.2 });
  const differences = [
    { kind: 'file', name: 'serve.sh', baseline: 'a1', candidate: 'b2' },
    { kind: 'setting', name: 'decode', baseline: '5', candidate: '8' },
  ];
  const { next, command } = answerOf({
    cells: [],
    gates: [{ ...gate, explanation: { ...explanation, commits, differences } }],
    provenance: { ...provenance, servers: { new: { processes: [{}] } } },
  });
  expect(next).toMatch(/^What differs from old: setting decode: 5 → 8, and 1 more .* 3 commits/);
  expect(command).toBe(
    'tokendyno bisect suite.yaml --good aaa --bad bbb --server new --workload chat --where concurrency=16',
  );
});

test.each([
  [{ outcome: 'passed' }, 'good', /^OK to merge: 1 gate held against old\.$/],
  [{ outcome: 'passed', change: 0.3, interval: [-0.02, 0.6] }, 'good', /held against old\.$/],
  [
    { outcome: 'passed', change: 0.3, interval: [0.2, 0.4] },
    'good',
    /held against old, and output throughput at 16 users rose by 30%\.$/,
  ],
  [
    { outcome: 'passed', change: -0.03, interval: [-0.04, -0.02] },
    'good',
    /held against old, though output throughput at 16 users fell by 3% \(limit 5%\)\.$/,
  ],
  [
    { outcome: 'failed', change: -0.2, message: 'The cache had no hits. e2e_ms went from 1 to 2.' },
    'bad',
    /\(limit 5%\), because the cache had no hits\.$/,
  ],
  [{ outcome: 'passed', nights: 3, against: 'history' }, 'good', /^Passed: /],
  [
    { outcome: 'inconclusive', change: -0.04, interval: [-0.09, 0.01] },
    'bad',
    /^Do not merge yet: .* fell by 4% .* from -9.0% to \+1.0%\.$/,
  ],
  [
    { outcome: 'inconclusive', no_baseline: 'not-yet' },
    'warn',
    /^Nothing failed, but .* no baseline/,
  ],
  [
    {
      outcome: 'failed',
      gate: 'max',
      metric: 'ttft_ms.p99',
      limit: 500,
      candidate: 812,
      against: undefined,
    },
    'bad',
    /^Failed: p99 time to first token at 16 users was 812 ms, and must be at most 500 ms\.$/,
  ],
])('a gate with %j', (gate, tone, headline) => {
  expect(answerOf({ cells: [], gates: [gateWith(gate)] })).toMatchObject({
    tone,
    headline: expect.stringMatching(headline),
  });
});

test('a doubt does not hide the gates that passed', () => {
  const gates = [
    gateWith({ outcome: 'passed' }),
    gateWith({ outcome: 'inconclusive', no_baseline: 'not-yet', ...at(4) }),
  ];
  expect(answerOf({ cells: [], gates }).tally).toBe(
    'Nothing failed; 1 of 2 gates without a baseline yet, 1 of 2 gates passed',
  );
});

test.each([
  'The end of logs/new-1.log:\nloading\n[rank0]: RuntimeError: CUDA out of memory\nShutting down',
  'The first error in logs/new-1.log:\n(Worker pid=7) RuntimeError: CUDA out of memory\nThe end of logs/new-1.log:\nKeyError: gone',
])(
  'a crash that took twelve cells and their gates is one cause, with the line that matters',
  (log) => {
    const message = `The server exited with code 1. ${log}`;
    const findings = [{ code: 'server-exited', severity: 'failed', message }];
    const loads = Array.from({ length: 12 }, (_, index) => at(index + 1));
    const answer = answerOf({
      cells: loads.map((load) =>
        cellWith([0], { server: 'new', verdict: 'failed', findings, ...load }),
      ),
      gates: loads.map((load) => gateWith({ outcome: 'not-comparable', ...load })),
    });
    expect(answer).toMatchObject({
      headline: expect.stringMatching(
        /12 cells of new .* says "RuntimeError: CUDA out of memory"\.$/,
      ),
      log: 'logs/new-1.log',
      also: [],
    });
    expect(answer.parts.flatMap(({ notes }) => notes)).toHaveLength(1);
  },
);

test.each([
  [5, "5 of 40 prompts got other tokens than the reference's"],
  [0, 'logprobs drift by over 0.1 on average'],
])('a parity check with %i wrong prompts is told by its cause', (FAIL, cause) => {
  const check = {
    kind: 'parity',
    name: 'main',
    server: 'new',
    outcome: 'failed',
    message: 'A tally.',
    counts: { EXACT: 40 - FAIL, TOP_K_MATCH: 0, FAIL },
    modes: [{ outcome: 'failed', problems: ['Logprobs drift by over 0.1 on average.'] }],
  };
  expect(answerOf({ cells: [], checks: [check] }).headline).toBe(
    `Failed: the parity check "main" of new failed, because ${cause}.`,
  );
});

const STEADY = [1000, 1010, 990];
const FAST = [1200, 1212, 1188];

test.each([
  [
    [STEADY],
    [FAST],
    /^b is ahead, with 20% higher output throughput than a at 1 user \(95% interval \+1\d/,
  ],
  [[STEADY], [[1012, 990, 1001]], /^a and b are tied within the noise/],
  [
    [[1000]],
    [[1200]],
    /^One trial cannot tell which server is ahead, although b measured 20% higher/,
  ],
  [
    [STEADY, FAST],
    [FAST, STEADY],
    /^No server is ahead everywhere: b has .* 1 user .*, and a has .* 2 users/,
  ],
  [[STEADY, STEADY], [STEADY, FAST], /^b is ahead in 1 of 2 comparisons/],
  [[STEADY, FAST], [], /^Output throughput was 1,200 tokens\/s for a on chat at 2 users/],
])('servers at %j and %j are ranked without gates, and are not green', (a, b, headline) => {
  const cells = Object.entries({ a, b }).flatMap(([server, loads]) =>
    loads.map((trials, index) => cellWith(trials, { server, ...at(index + 1) })),
  );
  expect(answerOf({ cells, provenance })).toMatchObject({
    tone: 'quiet',
    headline: expect.stringMatching(headline),
  });
});

test("other tools' results are counted, and none is called the best", () => {
  const cells = [STEADY, FAST].map((trials) => cellWith(trials, { verdict: 'unaudited' }));
  expect(answerOf({ cells }).headline).toMatch(/^These are 2 cells from other tools/);
});
