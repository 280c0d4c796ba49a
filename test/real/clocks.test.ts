/** A cell keeps to one clock, and what compares the two allows for the error of the process's. */

import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readRun } from '../../src/core/store/read.ts';
import { compare } from '../../src/index.ts';
import { historyOf } from '../../src/judge/history/history.ts';
import { digestOf } from '../../src/report/site/digest.ts';
import { runCommand } from '../support/command.ts';
import { ROOT, scratch } from '../support/product.ts';
import { cellWith, storeRun, vllmFile } from '../support/results.ts';
import { fake, outcomesOf, project } from '../support/suites.ts';

const PROCESS = { env: { TOKENDYNO_CLOCK: 'process' } };
const hasKernelClock = process.platform === 'linux' && process.arch === 'x64';
const clocksOf = ({ cells: [cell] }) => [cell.clock, cell.trials.map(({ clock }) => clock)];

test('no other clock can be forced', async () => {
  const suite = project({ servers: { s: fake() } });
  const { code, stderr } = await suite.run([], { env: { TOKENDYNO_CLOCK: 'kernel' } });
  expect([code, suite.events()]).toEqual([2, []]);
  expect(stderr).toContain('TOKENDYNO_CLOCK: "kernel" cannot be forced');
});

test("a released run has the process's clock, and an imported one has none", async () => {
  const store = join(ROOT, 'test/fixtures/format-1/results');
  const { run } = readRun(join(store, readdirSync(store)[0]));
  expect([run.cells[0].clock, run.cells[0].trials[0].clock]).toEqual(['process', 'process']);
  const { json } = await runCommand(['report', vllmFile(scratch(), 100), '--json']);
  expect(json.runs[0].cells[0]).not.toHaveProperty('clock');
});

describe.runIf(hasKernelClock)('a cell', () => {
  test("that began on the process's clock keeps its trial, and goes on with that clock", async () => {
    const suite = project({ servers: { s: fake() } });
    const first = await suite.run([], PROCESS);
    const { json } = await suite.run(['--resume', '--repeats', 2]);
    expect(clocksOf(json)).toEqual(['process', ['process', 'process']]);
    expect(json.cells[0].trials[0].salt).toBe(first.json.cells[0].trials[0].salt);
    expect((await runCommand(['report', json.id], suite)).stdout).toContain('process clock');
  });

  test.each(['--resume', '--reuse=results'])(
    "that has lost the kernel's clock is measured again, with %s",
    async (flag) => {
      const suite = project({ servers: { s: fake({}, { version: 'echo 1' }) } });
      const first = await suite.run();
      expect(clocksOf(first.json)).toEqual(['kernel', ['kernel']]);
      const { json, stderr } = await suite.run([flag, '--repeats', 2], PROCESS);
      expect(clocksOf(json)).toEqual(['process', ['process', 'process']]);
      expect(json.cells[0]).toMatchObject({
        verdict: 'valid',
        fingerprint: first.json.cells[0].fingerprint,
        requests: { ok: 6 },
      });
      expect(stderr).toContain("They are measured again on the process's.");
    },
  );

  test('is merged from the jobs of one clock, and is invalid if neither has all its rounds', async () => {
    const suite = project({ servers: { s: fake() }, repeats: 2 });
    const whole = await suite.run(['--out', 'jobs/a']);
    await suite.run(['--out', 'jobs/b', '--repeats', 1], PROCESS);
    const merge = async () =>
      (await runCommand(['ci', 'merge', 'suite.yaml', '--from', 'jobs', '--json'], suite)).json;
    expect(clocksOf(await merge())).toEqual(['kernel', ['kernel', 'kernel']]);

    const attempts = join(suite.cwd, 'jobs/a', whole.json.id, 'attempts');
    rmSync(
      join(
        attempts,
        readdirSync(attempts).find((name) => name.endsWith('-1.json')),
      ),
    );
    const mixed = await merge();
    expect(outcomesOf(mixed)).toEqual(['s invalid mixed-clocks']);
    expect([...clocksOf(mixed), mixed.cells[0].requests.ok]).toEqual(['process', ['process'], 3]);
  });
});

/** The process's clock states an error of 4 ms, and the kernel's none. */
function timed(clock, ttftMs, server = 'a') {
  const cell = cellWith([100, 100, 100], { clock, server });
  for (const [at, { metrics }] of [cell, ...cell.trials].entries()) {
    metrics.ttft_ms = { mean: ttftMs + [0, -0.01, 0, 0.01][at] };
    metrics.client_delay_ms = { mean: clock === 'process' ? 4 : 0 };
  }
  return cell;
}

async function gateOn(before, after, option) {
  const out = scratch();
  const run = storeRun(out, [timed(...before), timed(...after, 'b')]);
  const sides = { baseline: [run], baselineServer: 'a', candidateServer: 'b' };
  const { gates, comparisons } = await compare({
    ...sides,
    out,
    [option]: { 'ttft_ms.mean': '5%' },
  });
  return { ...gates[0], comparison: comparisons[0] };
}

// 24 ms on the process's clock is truly 20 to 24 ms.
test.each([
  ['maxRegression', 'kernel', 20, 'process', 24, 'inconclusive'],
  ['maxRegression', 'kernel', 20, 'process', 26, 'failed'],
  ['maxRegression', 'process', 24, 'kernel', 20, 'passed'],
  ['maxRegression', 'process', 24, 'kernel', 24, 'inconclusive'],
  ['maxRegression', 'process', 24, 'kernel', 26, 'failed'],
  ['threshold', 'kernel', 20, 'process', 24, 'inconclusive'],
  ['minImprovement', 'process', 24, 'kernel', 20, 'inconclusive'],
  ['minImprovement', 'process', 24, 'kernel', 18, 'passed'],
  ['minImprovement', 'process', 24, 'kernel', 24, 'failed'],
  ['maxImprovement', 'process', 24, 'kernel', 20, 'inconclusive'],
  ['maxRegression', 'process', 24, 'process', 24, 'passed'],
  ['minImprovement', 'process', 24, 'process', 20, 'passed'],
])('%s from %s at %d ms to %s at %d ms is %s', async (option, a, before, b, after, outcome) => {
  const gate = await gateOn([a, before], [b, after], option);
  expect(gate.outcome).toBe(outcome);
  expect(gate.message.includes('Without its stated error')).toBe(a !== b);
});

test('the interval of a change reaches as far as the stated error', async () => {
  const { comparison, message } = await gateOn(['process', 24], ['kernel', 22], 'maxRegression');
  const ends = [22 / 24 - 1, 22 / 20 - 1].map((end) => expect.closeTo(end, 2));
  expect(comparison.metrics['ttft_ms.mean'].interval).toEqual(ends);
  expect(comparison.notes.join()).toContain("The kernel's clock is compared with the process's");
  expect(message).toMatch(/the change is \+10(\.0)?%, so that error may have made or hidden/);
});

/** Six nights at 24 ms on the process's clock are followed by these on the kernel's. */
function nights(later) {
  const out = scratch();
  const cells = [
    ...Array(6)
      .fill(24)
      .map((ms) => ['process', ms]),
    ...later.map((ms) => ['kernel', ms]),
  ];
  const paths = cells.map(([clock, ms], at) => {
    const cell = timed(clock, ms + 0.02 * (at % 3));
    cell.metrics.ttft_ms.p50 = cell.metrics.ttft_ms.mean;
    return storeRun(out, [cell], at + 1);
  });
  return { out, paths };
}

test.each([
  [20, 'passed'],
  [24, 'inconclusive'],
  [27, 'failed'],
])("against a history on the process's clock, a night at %d ms is %s", async (ms, outcome) => {
  const { out, paths } = nights([ms]);
  const maxRegression = { 'ttft_ms.mean': '5%' };
  const { gates } = await compare({
    baseline: ['history'],
    candidate: paths.slice(-1),
    out,
    maxRegression,
  });
  expect(gates).toMatchObject([{ outcome }]);
});

test.each([
  [[20], 0],
  [[20, 20, 20, 20], 0],
  [[16], 1],
  [[16, 16, 16, 16], 1],
  [[28, 28, 28, 28], 1],
  [[20, 20, 20, 20, 22, 22, 22, 22], 1],
])("history and its page show, for the kernel's nights %j, %d changes", (later, count) => {
  const runs = nights(later).paths.map((path) => readRun(path).run);
  for (const shown of [runs, runs.map((run) => digestOf(run).outline)]) {
    const [{ steps, unconfirmed }] = historyOf(shown, ['ttft_ms.p50']);
    expect([...steps, unconfirmed].filter(Boolean)).toHaveLength(count);
  }
});
