/** Writes docs/glossary.md from the terms that reports and pages use. */

import { unzip } from 'es-toolkit';
import { GLOSSARY, type Term } from '../src/core/format/glossary.ts';

function rowOf({ term, abbreviation, metric, definition }: Term): string[] {
  const name = abbreviation ? `${term} (${abbreviation})` : term;
  return [name, ...(metric ? [`\`${metric}\``] : []), definition];
}

/** The columns are aligned, as those of the manual's other tables are. */
function tableOf(labels: string[], terms: Term[]): string[] {
  const rows = terms.map(rowOf);
  const widths = unzip([labels, ...rows]).map((texts) =>
    Math.max(...texts.map(({ length }) => length)),
  );
  return [labels, widths.map((width) => '-'.repeat(width)), ...rows].map(
    (texts) => `| ${texts.map((text, at) => text.padEnd(widths[at] ?? 0)).join(' | ')} |`,
  );
}

export function glossaryPage(): string {
  const terms = GLOSSARY.filter(({ metric }) => !metric);
  const metrics = GLOSSARY.filter(({ metric }) => metric);
  return [
    '# Glossary',
    '',
    '<!-- `npm run generate` writes this page from src/core/format/glossary.ts. -->',
    '',
    '## Terms',
    '',
    ...tableOf(['Term', 'Meaning'], terms),
    '',
    '## Metrics',
    '',
    'Reports use the words, and gates and JSON use the names. A metric with a value for each request takes a',
    'statistic, as in `ttft_ms.p99`. [Metrics](metrics.md) has the exact definitions.',
    '',
    ...tableOf(['Words', 'Name', 'Meaning'], metrics),
    '',
  ].join('\n');
}
