/** Writes docs/glossary.md from the terms that reports and pages use. */

import { GLOSSARY, type Term } from '../src/core/format/glossary.ts';

function rowOf({ term, abbreviation, metric, definition }: Term): string {
  const name = abbreviation ? `${term} (${abbreviation})` : term;
  return `| ${[name, ...(metric ? [`\`${metric}\``] : []), definition].join(' | ')} |`;
}

export function glossaryPage(): string {
  return [
    '# Glossary',
    '',
    '<!-- `npm run generate` writes this page from src/core/format/glossary.ts. -->',
    '',
    '## Terms',
    '',
    '| Term | Meaning |',
    '| --- | --- |',
    ...GLOSSARY.filter(({ metric }) => !metric).map(rowOf),
    '',
    '## Metrics',
    '',
    'Reports use the words, and gates and JSON use the names. A metric with a value for each request takes a',
    'statistic, as in `ttft_ms.p99`. [Metrics](metrics.md) has the exact definitions.',
    '',
    '| Words | Name | Meaning |',
    '| --- | --- | --- |',
    ...GLOSSARY.filter(({ metric }) => metric).map(rowOf),
    '',
  ].join('\n');
}
