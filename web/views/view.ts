import { compact } from 'es-toolkit';
import { describeLoad } from '../../src/core/format/names.ts';
import type { Cell, Run } from '../../src/core/schema/run.ts';
import type { Overview, RunSummary } from '../../src/report/site/site.ts';
import type { Choices } from '../address.ts';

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
  const { server, workload, load, verdict, simulated } = cell;
  const ran = `run of ${describeDate(provenance.started_at)}`;
  return [
    `${server} · ${workload} · ${describeLoad(load)}`,
    compact([verdict, simulated && 'simulated', ...originOf(cell), ran]).join(' · '),
  ];
}

export function runOptions(runs: RunSummary[]): [string, string][] {
  return runs.map(({ id, date, name, commit, isPublished }) => [
    id,
    [describeDate(date), name, commit?.slice(0, 7), isPublished && 'published']
      .filter(Boolean)
      .join(' · '),
  ]);
}

/** Sorts the numbers within names by value, so that tp2 comes before tp16. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;

export function distinct(values: string[]): string[] {
  return [...new Set(values)].filter(Boolean).sort(byName);
}
