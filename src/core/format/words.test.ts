import { expect, test } from 'vitest';
import { DISTRIBUTIONS, SCALARS } from '../schema/metrics.ts';
import { VERDICTS } from '../schema/run.ts';
import { termOf } from './glossary.ts';
import { headingOf, loadInWords, timeInWords, workloadInWords } from './words.ts';

test('the glossary defines every metric and verdict', () => {
  const names = [...Object.keys({ ...DISTRIBUTIONS, ...SCALARS }), ...VERDICTS, 'not-comparable'];
  expect(names.filter((name) => !termOf(name))).toEqual([]);
  expect(termOf('TTFT')).toBe(termOf('ttft_ms.p99@spike'));
});

test.each([
  [headingOf('output_tokens_per_s', { concurrency: 16 }), 'Output throughput at 16 users'],
  [headingOf('ttft_ms.p50', { rate: 5 }), 'Median time to first token at 5 requests/s'],
  [headingOf('ttft_ms.p99@spike'), 'p99 time to first token in spike'],
  [headingOf('highest_concurrency', { search: 'concurrency' }), 'Highest number of users'],
  [loadInWords({ rate: 1, concurrency: 8 }), '1 request/s, up to 8 at once'],
  [loadInWords({ concurrency: 100, shape: '30s:10..100' }), 'stages up to 100 users'],
  [workloadInWords('D(1024,128)'), '1,024 in, 128 out'],
  [workloadInWords('N(480,240)/(300,150)'), '480 ± 240 in, 300 ± 150 out'],
  [workloadInWords('D(avid).jsonl'), 'D(avid).jsonl'],
  [timeInWords((2018 * 3600 + 20) * 1000), '85 days'],
  [timeInWords(2 * 3600_000 + 1), '3 hours'],
  [timeInWords(600_000), '10 minutes'],
])('%s', (worded, expected) => {
  expect(worded).toBe(expected);
});
