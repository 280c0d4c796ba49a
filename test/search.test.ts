import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

import { loadAt, loadTimeOf, resolveSettings } from '../src/core/options/resolve.ts';

import { migrateTrial } from '../src/core/store/migrate.ts';

import { answerOf } from '../src/report/tables/answer.ts';
import { runCommand } from './support/command.ts';
import { BUSY_MACHINE, measure, recordsOf, scratch } from './support/product.ts';
import { serve } from './support/scripted.ts';
import { project } from './support/suites.ts';

const slo = { ttft: '60s' };
const reply = (call) => call.stream({ ttftMs: 15 });
const summaryOf = ({ out, run }) => readFileSync(join(out, run.id, 'summary.md'), 'utf8');
const loadsOf = (cell) => cell.trials[0].search.points.map(({ value }) => value);

test('a range of users is never exceeded, and the answer opens every report', async () => {
  const server = await serve(reply);
  const out = scratch();
  const audit = Object.entries(BUSY_MACHINE).flatMap((limit) => ['--audit', limit.join('=')]);
  const { code, stdout } = await runCommand([
    ...['bench', '--url', server.url, '--out', out, '--scenario', 'D(20,4)', '--requests', '2x'],
    ...['--search', 'concurrency', '--concurrency', '1..8', '--slo', 'ttft=60s', ...audit],
  ]);
  const answer =
    'At least 8 users within 60000 ms (TTFT, 99% of requests); the ceiling was reached.';
  expect([code, stdout.trim().split('\n')[0]]).toEqual([0, answer]);
  // The row gives the load, the requests that succeeded, and the highest number of users.
  expect(stdout).toMatch(/^most users +16 +8 /m);
  expect(Math.max(server.peak, server.warming.length)).toBeLessThanOrEqual(8);

  const [run] = (await runCommand(['report', '--out', out, '--json'])).json.runs;
  expect([run.capacity[0].answer, answerOf(run).headline]).toEqual([answer, answer]);
  expect(summaryOf({ out, run }).split('\n')[0]).toBe(`## ✅ ${answer}`);
  expect(loadsOf(run.cells[0])).toEqual([1, 4, 8, 8]);
});

test('a range of one load is not taken for a start', async () => {
  const { server, cell } = await measure(reply, {
    search: 'concurrency',
    concurrency: '1..1',
    slo,
  });
  expect([server.peak, cell.trials[0].search.ending]).toEqual([1, 'ceiling']);
});

test('a range of rates has no closed loop, and each load draws its own arrivals', async () => {
  const options = { search: 'rate', rate: '40..40', requests: 4, warmup: 4, slo };
  const { server, cell, run, out } = await measure(undefined, options);
  const { points, trials } = cell.trials[0].search;
  expect(new Set(loadsOf(cell))).toEqual(new Set([40]));
  expect([trials, server.calls.length]).toEqual([points.length, 8 * points.length]);
  // The warm-up's four requests have three gaps of 25 ms, counted from a start that follows the last probe.
  expect(server.calls[3].arrivedAt - server.probes.at(-1).arrivedAt).toBeGreaterThanOrEqual(75);

  const [first, second] = points.map((point) =>
    recordsOf(out, run, point).map(({ due_ms }) => Math.round(due_ms)),
  );
  expect(second).toHaveLength(4);
  expect(second).not.toEqual(first);
});

test('if nothing meets the SLO, the answer says so and is no pass', async () => {
  const { run } = await measure(reply, {
    search: 'concurrency',
    concurrency: '1..8',
    slo: { ttft: '1ms' },
  });
  expect([run.exit_code, answerOf(run).headline]).toEqual([
    3,
    'No load within 1 ms (TTFT, 99% of requests); 1 user, the floor, did not hold.',
  ]);
});

test('a load that the client does not hold leaves the search unsettled', async () => {
  // The first user has sent both requests of its load before the second one starts.
  const options = { search: 'concurrency', concurrency: '1..2', stagger: '300ms', slo };
  const { run, cell } = await measure(undefined, options);
  expect([run.exit_code, cell.trials[0].search.confirmed, run.capacity[0].answer]).toEqual([
    3,
    false,
    'Unsettled: at least 1 user within 60000 ms (TTFT, 99% of requests); the client could not hold 2 users.',
  ]);
});

test("the time limit covers a suite's warm-up and all its trials, though the server never answers", async () => {
  const server = await serve(() => {});
  const { code, json } = await project({
    servers: { s: { url: server.url } },
    repeats: 3,
    workloads: {
      users: { scenario: 'D(20,4)', search: 'concurrency', 'search-time': '300ms', slo },
    },
    load: { concurrency: '1..8', warmup: 1 },
  }).ask('run');
  expect(server.calls.length).toBeLessThanOrEqual(1);
  expect([code, json.capacity[0].answer]).toEqual([
    3,
    expect.stringMatching(/^Unsettled: .* the time limit of 300ms ran out before 1 user/),
  ]);
  expect(json.cells[0].findings[0].code).toBe('search-unsettled');
});

test('the terminal gives an unsettled answer at the top, and ends with it and the advice', async () => {
  const server = await serve(() => {});
  const { stdout, stderr } = await runCommand([
    ...[
      'bench',
      '--url',
      server.url,
      '--out',
      scratch(),
      '--scenario',
      'D(20,4)',
      '--repeats',
      '2',
    ],
    ...['--search', 'concurrency', '--search-time', '100ms', '--slo', 'ttft=60s'],
  ]);
  expect(stdout.trim()).toMatch(/^Unsettled: /);
  expect(stdout.match(/Unsettled: /g)).toHaveLength(1);
  expect(stderr).toMatch(/^Unsettled: .*\nNext: .*Give it a longer search-time/m);
});

test('a time limit is shared among the loads, so that slow replies let the search settle', async () => {
  // One user would need 5 s for the usual 100 requests.
  const server = await serve((call) => call.stream({ ttftMs: 50 }));
  const audit = Object.entries(BUSY_MACHINE).flatMap((limit) => ['--audit', limit.join('=')]);
  const { json } = await runCommand([
    ...['bench', '--url', server.url, '--out', scratch(), '--scenario', 'D(20,4)', '--json'],
    ...['--search', 'concurrency', '--concurrency', '1..4', '--search-time', '4s'],
    ...['--slo', 'ttft=60s', ...audit],
  ]);
  expect(json.cells[0].trials[0].search).toMatchObject({ ending: 'ceiling', low: 4 });
});

test.each([
  [{ search: 'concurrency' }, {}, 1, { duration_ms: 1500, requests: 100 }],
  [{ search: 'concurrency' }, { duration: 7000 }, 1, { duration_ms: 7000, requests: undefined }],
  [
    { search: 'concurrency' },
    { requests: { amount: 9 } },
    1,
    { duration_ms: undefined, requests: 9 },
  ],
  [{ search: 'rate' }, {}, 20, { duration_ms: undefined, requests: 30 }],
  [{ search: 'rate' }, {}, 0.5, { duration_ms: undefined, requests: 10 }],
])('two rounds of %j in a minute, with %j, at %d: %j', (search, load, value, expected) => {
  const workload = { settings: { name: 'D(20,4)' }, turns: 1, kinds: [{ uses: [] }] };
  const options = { ...search, searchTime: 60_000, slo: { ttft: 500 } };
  const [settings] = resolveSettings(workload, load, options);
  expect(loadAt(settings, workload, value, loadTimeOf(settings, 2))).toMatchObject(expected);
});

test.each([
  [['--search-time', '1m'], /search-time limits a search/],
  [['--search', 'concurrency', '--rate', '5'], /takes no rate/],
  [['--search', 'rate', '--rate', '8..0.5'], /runs backwards/],
])('%j is refused', async (flags, message) => {
  const server = await serve();
  const { code, stderr } = await runCommand(['bench', '--url', server.url, ...flags]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
});

test('a sweep states its SLO, and marks the load that missed it', async () => {
  const script = (call) => call.stream({ ttftMs: call.nth === 1 ? 0 : 400 });
  const measured = await measure(script, { rate: [1, 2], slo: { ttft: '390ms' } });
  const summary = summaryOf(measured);
  expect(summary).toMatch(/^## ⚠️ .* at 2 requests\/s \(20 in, 4 out\) missed the SLO of 390 ms/);
  expect(summary).toContain('- SLO: 390 ms (TTFT, 99% of requests)');
  expect(summary).toMatch(
    /\| 1 request\/s .* ✅ valid \|\n\| 2 requests\/s .* ⚠️ valid, missed SLO \|/,
  );
});

test("an earlier release's search that a busy client lowered reads as unsettled", () => {
  const slow = { passed: false, reason: 'ttft_ms.p99 is 900, over 500' };
  const busy = { passed: false, reason: 'rate-missed', client_bound: true };
  const points = [16, 4, 1, 2, 3, 4, 3].map((value) => ({
    value,
    ...(value > 4 ? slow : value === 4 ? busy : { passed: true }),
  }));
  const search = { by: 'concurrency', low: 3, high: 4, confirmed: true, trials: 7, points };
  migrateTrial({ search, findings: [] });
  expect(search).toMatchObject({
    low: 3,
    high: 16,
    confirmed: false,
    ending: 'client',
    unsettled_at: 4,
  });
});
