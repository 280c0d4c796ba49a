import { compact } from 'es-toolkit';
import { groupBy } from '../../src/core/base/collections.ts';
import { cellInWords } from '../../src/core/format/words.ts';
import type { CellName } from '../../src/core/schema/comparison.ts';
import { cellId } from '../../src/core/schema/ids.ts';
import type { Cell, Run } from '../../src/core/schema/run.ts';
import type { Overview, RunSummary } from '../../src/report/site/pages.ts';
import { type Choices, hrefTo } from '../address.ts';

export interface ViewProps {
  overview: Overview;
  choices: Choices;
}

export function describeDate(date: string): string {
  return `${date.slice(0, 16).replace('T', ' ')} UTC`;
}

/** Says which model a cell measured, on what, and where its figures came from. */
export function originOf({ imported, trials, labels, clock }: Cell): string[] {
  return compact([
    imported?.model ?? trials[0]?.engine.model,
    labels?.hardware,
    clock && `${clock} clock`,
    imported && `imported from ${imported.tool}, ${imported.file}`,
  ]);
}

/** Gives a cell's name and its facts, which a saved chart needs since it has no page around it. */
export function captionOf({ provenance }: Run, cell: Cell): [name: string, facts: string] {
  const { verdict, simulated } = cell;
  const ran = `run of ${describeDate(provenance.started_at)}`;
  return [
    cellInWords(cell),
    compact([verdict, simulated && 'simulated', ...originOf(cell), ran]).join(' · '),
  ];
}

export function hrefToNamed({ id, cells }: Run, name: CellName): string | undefined {
  const at = cells.findIndex((cell) => cellId(cell) === cellId(name));
  return at < 0 ? undefined : hrefTo('cell', { run: id, cell: String(at) });
}

/** Runs that would read the same also get their ids. */
export function runOptions(runs: RunSummary[]): [string, string][] {
  const textOf = (run: RunSummary): string =>
    compact([
      describeDate(run.date),
      run.name,
      !run.name.startsWith(run.servers[0] ?? '') && run.servers.join(', '),
      run.commit?.slice(0, 7),
      run.isPublished && 'published',
      !run.isImported && run.headline,
    ]).join(' · ');
  const byText = groupBy(runs, textOf);
  return runs.map((run) => {
    const text = textOf(run);
    return [run.id, byText.get(text)?.length === 1 ? text : `${text} · ${run.id}`];
  });
}

/** Sorts the numbers within names by value, so that tp2 comes before tp16. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;

export function distinct(values: string[]): string[] {
  return [...new Set(values)].filter(Boolean).sort(byName);
}
