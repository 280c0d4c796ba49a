import { expect, test } from 'vitest';
import { describeReason } from '../../core/format/reasons.ts';
import { parseEntries } from './entries.ts';
import { sharedChangesBetween } from './shared-code.ts';

const BEFORE = { files: { 'infx/accept.py': '1', 'infx/old.py': '1', 'infx/same.py': '1' } };
const NOW = { files: { 'infx/accept.py': '2', 'infx/same.py': '1' } };

test.each([
  ['Something else', ['infx/accept.py: edited', 'infx/old.py: removed']],
  ['Edit accept.py, and threshold.py', ['infx/old.py: removed']],
  ['Move infx/old.py into infx/accept.py.', []],
])('after the entry %j, these shared files end the reuse of a run', (said, reasons) => {
  const entries = parseEntries(
    `- { config-keys: [a], description: ["${said}"], pr-link: XXX }`,
    '',
  );
  expect(sharedChangesBetween(BEFORE, NOW, entries).map(describeReason)).toEqual(reasons);
});

test('a run that stored no hashes is not known to have had the same shared code', () => {
  expect(sharedChangesBetween(undefined, NOW, [])).toEqual([{ kind: 'unknown-files' }]);
});
