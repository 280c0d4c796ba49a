/** Replays real agents' sessions. The expected totals are those of the traces' own README. */

import { readFileSync } from 'node:fs';
import { sumBy } from 'es-toolkit';
import { expect, onTestFinished, test } from 'vitest';
import { startRecorder } from '../../benchmarks/recorder.ts';
import { runCommand } from '../support/command.ts';
import { fileWith } from '../support/datasets.ts';
import { alarmsOf, benchAt } from '../support/product.ts';
import { simulate } from '../support/sims.ts';
import { shared, startLlama } from './llama-server.ts';

const WEKA = shared('traces/weka');
const traceOf = (number) => JSON.parse(readFileSync(`${WEKA}/trace_${number}.json`, 'utf8'));
const replay = (url, options) =>
  benchAt(url, { scenario: undefined, requests: undefined, dataset: WEKA, ...options });

async function recorder(options) {
  const { url, recorded, close } = await startRecorder(options);
  onTestFinished(close);
  return {
    url,
    sent: () =>
      recorded.filter(({ isProbe }) => !isProbe).sort((a, b) => a.arrivedMs - b.arrivedMs),
  };
}

const TOTALS = [
  ...readFileSync(`${WEKA}/README.md`, 'utf8').matchAll(
    /^\| (\S+\.json|All six)((?: \| [\d,.%]+){9}) \|$/gm,
  ),
];

test('a dry run gives the totals of each file, and of all', async () => {
  expect(TOTALS).toHaveLength(7);
  for (const [, name, figures] of TOTALS) {
    const dataset = name === 'All six' ? WEKA : `${WEKA}/${name}`;
    const { json } = await runCommand([
      'bench',
      '--dataset',
      dataset,
      '--duration',
      '1h',
      '--dry-run',
      '--json',
    ]);
    const {
      sessions,
      sub_agents,
      hit_blocks,
      blocks,
      theoretical_cache_hit_percent: percent,
      longest_tokens,
    } = json.sessions;
    const found = [
      sessions,
      sub_agents,
      json.requests,
      json.tokens.input,
      json.tokens.output,
      hit_blocks,
      blocks,
      Number(percent.toFixed(2)),
      longest_tokens,
    ];
    expect(found, name).toEqual(
      figures
        .split('|')
        .slice(1)
        .map((figure) => Number(figure.replace(/[,%]/g, ''))),
    );
  }
});

test('one pass sends every request once, and shared blocks are shared text', async () => {
  const { url, sent } = await recorder();
  const { cell } = await replay(url, { concurrency: 2, think: '0s', warmup: 0 });
  expect([
    sent().length,
    sumBy(sent(), (one) => one.inputTokens),
    sumBy(sent(), (one) => one.maxTokens),
  ]).toEqual([122, 5_794_099, 59_482]);
  expect(sumBy(sent(), (one) => one.cachedTokens) / (64 * 80_029)).toBeCloseTo(1, 3);
  expect(
    sent().filter(({ roles }) => !/^system,user(,assistant,user)*$/.test(roles.join())),
  ).toEqual([]);

  expect(cell.metrics.theoretical_cache_hit_percent).toBeCloseTo(88.46, 1);
  const { requests, tokens, metrics } = cell.agents['sub-agents'];
  expect([requests.ok, tokens.input, tokens.output]).toEqual([56, 2_662_827, 31_350]);
  expect(metrics.theoretical_cache_hit_percent).toBeCloseTo((100 * 35_914) / 41_581);
  expect(cell.findings.map(({ code }) => code)).not.toContain('cache-hits');
});

test('sub-agents fork when their reply ends, run side by side, and are joined', async () => {
  const { url, sent } = await recorder({ replyMs: 20 });
  await replay(url, { dataset: `${WEKA}/trace_0277.json`, think: '0s', warmup: 0 });
  const { requests } = traceOf('0277');
  const seen = (request) =>
    sent().find((one) => one.inputTokens === request.in && one.maxTokens === request.out);
  for (const [at, entry] of requests.entries()) {
    if (entry.type !== 'subagent') continue;
    const isMain = ({ type }) => type !== 'subagent';
    const [fork, join] = [
      requests.slice(0, at).findLast(isMain),
      requests.slice(at).find(isMain),
    ].map(seen);
    const own = entry.requests.map(seen);
    for (const [turn, one] of own.entries())
      expect(one.arrivedMs).toBeGreaterThan((own[turn - 1] ?? fork).endedMs);
    expect(join.arrivedMs).toBeGreaterThan(own.at(-1).endedMs);
  }
  const [first, second] = [requests[1], requests[2]].map((entry) => entry.requests.map(seen));
  expect(second[0].arrivedMs).toBeLessThan(first.at(-1).endedMs);
});

test('with a duration, lanes start midway with a warm cache, and each play has its own marker', async () => {
  const { url, sent } = await recorder({ replyMs: 5 });
  const options = {
    concurrency: 3,
    duration: '3s',
    scale: 0.1,
    idleCap: '10ms',
    sessionWarmup: 2,
    warmup: 0,
  };
  const { cell, records } = await replay(url, options);
  const warming = sent().slice(0, sent().length - cell.requests.sent);
  expect(warming.map(({ maxTokens }) => maxTokens)).toEqual(Array(warming.length).fill(1));
  expect(warming.length).toBeGreaterThanOrEqual(3 * 3);

  const markers = new Set(
    sent().map(({ openings }) => /^\[rid:[\da-f]{12}\]\n\n/.exec(openings[1])[0]),
  );
  const plays = new Set(records.map(({ conversation }) => conversation));
  expect(plays.size).toBeGreaterThan(3);
  expect(markers.size).toBeGreaterThanOrEqual(plays.size);
  const { cache_hit_percent: measured, ideal_cache_hit_percent: ideal } = cell.metrics;
  expect(Math.abs(measured - ideal)).toBeLessThan(3);

  // Each statistic of the time for a token is inverted.
  const seconds = records.map(({ e2e_ms, tokens }) => e2e_ms / 1000 / tokens.output);
  expect(cell.metrics.e2e_interactivity.mean).toBeCloseTo(
    seconds.length / sumBy(seconds, Number),
    2,
  );
  expect(cell.metrics.e2e_interactivity.p90).toBeLessThan(cell.metrics.e2e_interactivity.p50);
});

test.each([
  [{ sessionIdleCap: '300ms' }, 300],
  [{ idleCap: '200ms' }, 200],
])('%j shortens a long pause', async (cap, ms) => {
  const { records } = await replay(await simulate(), {
    dataset: `${WEKA}/trace_0187.json`,
    scale: 0.01,
    ...cap,
  });
  const [first, second] = records.sort((a, b) => a.turn - b.turn);
  expect(second.due_ms - first.written_ms - first.e2e_ms).toBeCloseTo(ms, 0);
});

test('a session that is longer than the context is named before the run', async () => {
  const url = await simulate({ context: 70_000 });
  await expect(replay(url)).rejects.toThrow(/needs up to 101,125 tokens.*trace_0291.*drop-over/s);
  const { stderr } = await runCommand([
    'bench',
    '--dataset',
    WEKA,
    '--drop-over',
    70_000,
    '--dry-run',
  ]);
  expect(stderr).toMatch(/Left out 2 sessions .*trace_0277,\s+trace_0291/s);
});

test('a line for each session gives the same work as a file for each, and a bad one is refused with its place', async () => {
  const traces = ['0012', '0187'].map(traceOf);
  const count = (all) =>
    runCommand([
      'bench',
      '--dataset',
      fileWith(all.map((one) => JSON.stringify(one)).join('\n')),
      '--dry-run',
      '--json',
    ]);
  expect((await count(traces)).json.tokens).toEqual({ input: 685_290, output: 4918 });
  traces[1].requests[2].out = 1.5;
  expect(await count(traces)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/data:2: requests\[2\]\.out is 1\.5/),
  });
});

test("llama.cpp's cache hits are close to the theoretical ones", async () => {
  const url = await startLlama(undefined, ['-c', '16384', '--cache-ram', '512']);
  const { cell } = await replay(url, { scale: 0.02, think: '0s' });
  const { cache_hit_percent: measured, theoretical_cache_hit_percent: theoretical } = cell.metrics;
  console.log(`${measured}% hits, and in theory ${theoretical}%`);
  expect([cell.requests.ok, alarmsOf(cell)]).toEqual([122, []]);
  expect(Math.abs(measured - theoretical)).toBeLessThan(5);
});
