import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import { patternOf, readPatterns } from './log-patterns.ts';

test.each([
  [
    '(APIServer pid=81) INFO 12-29 09:01:02 [loggers.py:12] Added request cmpl-9f3a7c1e55d2.',
    '(APIServer pid=7702) INFO 01-02 17:41:52 [loggers.py:340] Added request cmpl-abcdefabcdef.',
  ],
  ['2026-01-02T03:04:05.678Z GET 127.0.0.1:5001', '2027-11-12T13:14:15.000Z GET 10.0.0.12:45001'],
  ["loading '/home/a/repo/m.gguf' took 0.5 s", "loading '/tmp/x/3fa9c/m.gguf' took 12 s"],
  [
    'id 123e4567-e89b-12d3-a456-426614174000 t=-1',
    'id ffe1aa00-0b1c-4ddd-9f0e-aa66141740bb t=3e-05',
  ],
  ['shards 10%|█  | 1/10', 'shards 100%|███| 10/10'],
])('lines that differ only in numbers, times, ids and paths have one pattern: %s', (a, b) => {
  expect(patternOf(a)).toBe(patternOf(b));
});

test('a data type stays in a pattern', () => {
  expect(patternOf('cache type fp8, 3 layers')).toBe('cache type fp8, # layers');
});

test('a date and a time become one mark', () => {
  expect(patternOf('INFO 12-29 18:10:11 ready')).toBe('INFO # ready');
});

function patternsOf(start: string, between: string, trial: string, dataset?: string[]) {
  const path = join(scratch(), 'server.log');
  writeFileSync(path, start + between + trial);
  const trialFrom = start.length + between.length;
  const quotable = (lines: string) => withoutQuotes(lines, dataset ?? []);
  const spans = { path, readyAt: start.length, trialFrom, trialTo: trialFrom + trial.length };
  return readPatterns([{ ...spans, quotable }], dataset !== undefined, new Map());
}

test('what was logged between the start and the trial is left out', async () => {
  const { always } = await patternsOf('up\n', 'parity\n', 'step 1\nstep 2\n');
  expect(always).toEqual(['up', 'step #']);
});

test('neither a private prompt nor the reply to it is kept', async () => {
  const prompt = 'my diagnosis came back positive';
  const trial = `INFO reply: sorry about your illness\nWARNING cut: ${prompt}\n`;
  const { always } = await patternsOf(`warm: ${prompt}\n`, '', trial, [prompt]);
  expect(always).toEqual(['warm: [dataset text]', 'WARNING cut: [dataset text]']);
});

test('a log with too many kinds of line is cut, and says so', async () => {
  const lines = Array.from({ length: 500 }, (_, at) => `k${at}\n`).join('');
  const { always, is_partial } = await patternsOf(
    '',
    '',
    lines.replaceAll(/\d/g, (d) => 'ghijklmnop'[Number(d)] ?? ''),
  );
  expect([always.length, is_partial]).toEqual([400, true]);
});
