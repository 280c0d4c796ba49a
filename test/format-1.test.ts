/** What was stored in format 1 must open in every later version. The fixtures are never rewritten. */
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { compare, parityCheck } from '../src/index.ts';
import { ROOT, recordsOf, scratch, startSim, tokendyno } from './support/product.ts';

const FIXTURES = join(ROOT, 'test/fixtures/format-1');
const [ID] = readdirSync(join(FIXTURES, 'results'));
const RUN = JSON.parse(readFileSync(join(FIXTURES, 'results', ID, 'run.json'), 'utf8'));

function copy() {
  const cwd = scratch();
  cpSync(FIXTURES, cwd, { recursive: true });
  return cwd;
}

test('a run opens whole, with its figures, gates, checks and records', async () => {
  const cwd = copy();
  const report = (...flags) => tokendyno(['report', ID, ...flags], { cwd });
  expect([RUN.format, RUN.cells.length, RUN.gates.length, RUN.checks.length]).toEqual([1, 2, 1, 2]);
  expect((await report('--json')).json.runs).toMatchObject([RUN]);
  expect(
    parse((await report('--format', 'csv')).stdout, { columns: true }).map(({ server }) => server),
  ).toEqual(['before', 'after']);

  const { e2e_ms, written_ms } = recordsOf(join(cwd, 'results'), RUN, RUN.cells[0].trials[0])[0];
  const { stdout: page } = await report('--format', 'html');
  expect(page).toContain('1 gate failed');
  expect(page).toContain(String(written_ms + e2e_ms).slice(0, 5));
});

test('it is still a baseline, which gives the change that it stored', async () => {
  const { gates } = await compare({
    ...{ baseline: [ID], candidate: [ID], out: join(copy(), 'results') },
    ...{ baselineServer: 'before', candidateServer: 'after' },
    maxRegression: { output_tokens_per_s: '5%' },
  });
  expect(gates).toMatchObject([
    { outcome: 'failed', change: expect.closeTo(RUN.gates[0].change, 6) },
  ]);
});

test('a reference still passes the server that it came from, and fails another', async () => {
  const countsFor = async (...flags) => {
    const url = await startSim('--decode', '1ms', ...flags);
    return (await parityCheck({ url, reference: join(FIXTURES, 'reference.json'), out: scratch() }))
      .counts;
  };
  expect(await countsFor()).toEqual({ EXACT: 2, TOP_K_MATCH: 0, FAIL: 0 });
  expect(await countsFor('--weights', 1)).toEqual({ EXACT: 0, TOP_K_MATCH: 0, FAIL: 2 });
});
