import { expect, test } from 'vitest';
import { isJunitReport, renderJunit } from './junit.ts';

const gate = (outcome, exitCode, more = {}) => ({
  group: 'gate',
  name: outcome,
  message: 'Why.',
  outcome,
  exitCode,
  ...more,
});

test('only verdicts that change the exit code count as failures and errors', () => {
  const xml = renderJunit([
    gate('failed', 1),
    gate('inconclusive', 3),
    gate('inconclusive', 0),
    gate('passed', 0),
    gate('suspect', 0, { group: 'cell' }),
  ]);
  expect(xml.match(/<testsuites? .*>/g)).toEqual([
    '<testsuites name="tokendyno" tests="5" failures="1" errors="1">',
    '<testsuite name="gates" tests="4" failures="1" errors="1" skipped="1">',
    '<testsuite name="cells" tests="1" failures="0" errors="0" skipped="0">',
  ]);
  expect(xml).toContain('inconclusive: Why.]]></system-out>');
  expect([xml, renderJunit([]), '<testsuites name="pytest" >'].map(isJunitReport)).toEqual([
    true,
    true,
    false,
  ]);
});

test.each([0, 1, 3])('hostile text stays text in a verdict with exit code %i', (exitCode) => {
  const text = '"/><evil>&amp;]]><evil>]]><evil>\u001b[31m\u0000\ud800\uffff';
  const xml = renderJunit([gate('failed', exitCode, { name: text, message: text })]);
  expect(xml).toContain('name="&quot;/>&lt;evil>&amp;amp;]]>&lt;evil>]]>&lt;evil> \ufffd\ufffd"');
  expect(xml.replace(/<!\[CDATA\[.*?\]\]>/gs, '')).not.toContain('<evil');
  expect(xml).not.toMatch(/[^\P{Cc}\n]|[\p{Cs}\uffff]/u);
});
