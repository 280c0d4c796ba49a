import { expect, test } from 'vitest';
import { numbers, section, words } from '../tables/section.ts';
import { renderText } from './text.ts';

test('a table that is too wide drops the columns that may go, and then wraps its words', () => {
  const table = section('Title', {
    columns: [words('Server'), numbers('Spare', '', 1), numbers('Output'), words('Verdict')],
    rows: [{ values: ['a-server-with-a-long-name', '12', '1,000', 'valid'] }],
  });
  const linesAt = (width) => renderText([table], { width, paint: (_, text) => text }).split('\n');
  expect(linesAt(49).at(-1)).toBe('a-server-with-a-long-name     12   1,000  valid');
  expect(linesAt(32).slice(2)).toEqual([
    'Server           Output  Verdict',
    'a-server-with-a   1,000  valid',
    '-long-name',
  ]);
});
