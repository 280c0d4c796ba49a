import type { RunSummary } from '../../src/report/site/pages.ts';
import { words } from '../../src/report/tables/section.ts';
import { hrefTo, hrefWith } from '../address.ts';
import { Field, matches } from '../parts/controls.tsx';
import { Card, Table } from '../parts/text.tsx';
import { describeDate, type ViewProps } from './view.ts';

export function RunTable({ runs }: { runs: RunSummary[] }) {
  const hasPublished = runs.some(({ isPublished }) => isPublished);
  const rows = runs.map(({ id, date, name, servers, commit, isPublished, headline, tone }) => ({
    values: [
      describeDate(date),
      name,
      servers.join(', ') || '-',
      commit?.slice(0, 10) ?? '-',
      ...(hasPublished ? [isPublished ? 'published' : 'unofficial'] : []),
      headline,
    ],
    tone,
    href: hrefTo('summary', { run: id }),
  }));
  return (
    <Table
      columns={[
        'Started',
        'Suite or file',
        'Servers',
        'Commit',
        ...(hasPublished ? ['Standing'] : []),
        'Outcome',
      ].map((label) => words(label))}
      rows={rows}
    />
  );
}

export function Runs({ overview, choices: { find = '' } }: ViewProps) {
  const runs = overview.runs.filter(({ id, date, name, servers, commit, headline }) =>
    matches([id, describeDate(date), name, ...servers, commit, headline].join(' '), find),
  );
  return (
    <Card>
      <h1>Runs</h1>
      <div class="controls">
        <Field label="Filter by suite, server, commit or outcome" name="find" value={find} />
      </div>
      {runs.length === 0 && find && (
        <p role="alert">
          No run matches "{find}". <a href={hrefWith({ find: '' })}>Clear the filter</a>
        </p>
      )}
      <RunTable runs={runs} />
    </Card>
  );
}
