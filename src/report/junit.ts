import { groupBy } from '../base/collections.ts';
import { printable } from '../base/format.ts';
import type { Ruled } from './verdicts.ts';

const ELEMENTS: Partial<Record<Ruled['outcome'], string>> = {
  failed: 'failure',
  error: 'error',
  'not-comparable': 'error',
  inconclusive: 'skipped',
  skipped: 'skipped',
};

/** XML has no way to hold some characters at all. */
function escaped(text: string): string {
  return printable(text)
    .replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function renderJunit(verdicts: Ruled[]): string {
  const countsOf = (cases: Ruled[]): string => {
    const count = (element: string): number =>
      cases.filter(({ outcome }) => ELEMENTS[outcome] === element).length;
    return `tests="${cases.length}" failures="${count('failure')}" errors="${count('error')}" skipped="${count('skipped')}"`;
  };
  const suites = [...groupBy(verdicts, ({ group }) => group)].flatMap(([group, cases]) => [
    `  <testsuite name="${group}s" ${countsOf(cases)}>`,
    ...cases.map(({ name, outcome, message }) => {
      const element = ELEMENTS[outcome];
      const summary = element
        ? ` message="${escaped(`${outcome}: ${message.split('\n')[0]}`)}"`
        : '';
      const tag = element ?? 'system-out';
      return `    <testcase classname="tokendyno.${group}" name="${escaped(name)}"><${tag}${summary}>${escaped(message)}</${tag}></testcase>`;
    }),
    '  </testsuite>',
  ]);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="tokendyno" ${countsOf(verdicts)}>`,
    ...suites,
    '</testsuites>',
    '',
  ].join('\n');
}
