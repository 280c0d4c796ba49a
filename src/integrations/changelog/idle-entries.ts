/** Warns of the new entries of a changelog that lead to no job. */

import type { Mistake } from '../../core/base/mistakes.ts';
import {
  asksFor,
  type ChangelogEntry,
  matchesKey,
  subjectOfCell,
  subjectOfChecks,
} from '../../run/changelog/entries.ts';
import { readSuite } from '../../run/suite/read.ts';
import { selectsWorkBeside } from '../inferencex/entry-work.ts';
import type { Affected } from './draft.ts';
import { kindOf } from './kind.ts';
import type { PlacedEntry } from './rules.ts';

async function selectsWorkIn(file: string): Promise<(entry: ChangelogEntry) => boolean> {
  if (kindOf(file) === 'master') return selectsWorkBeside(file);
  const subjects = (await readSuite(file, {})).servers.flatMap((server) => [
    ...server.cells.map((cell) => subjectOfCell(server, cell)),
    ...(server.checks.length > 0 ? [subjectOfChecks(server)] : []),
  ]);
  return (entry) => subjects.some((subject) => asksFor(entry, subject));
}

function addsCells(entry: ChangelogEntry, { key, reasons }: Affected): boolean {
  return (
    entry['config-keys'].some((pattern) => matchesKey(pattern, key)) &&
    reasons.some(({ reason }) => reason.kind === 'new')
  );
}

/** `sources` are the suites and master configs of the changelog `file`, and `affected` is what has changed in them. */
export async function idleEntriesAmong(
  added: PlacedEntry[],
  file: string,
  sources: string[],
  affected: Affected[],
): Promise<Mistake[]> {
  if (added.length === 0 || sources.length === 0) return [];
  const tests = await Promise.all(sources.map(selectsWorkIn));
  const isIdle = (entry: PlacedEntry): boolean =>
    entry['append-only']
      ? !affected.some((one) => addsCells(entry, one))
      : !tests.some((selectsWork) => selectsWork(entry));
  return added.filter(isIdle).map((entry) => ({
    file,
    line: entry.line,
    column: 1,
    message: `warning: the entry selects nothing, since its keys have no ${lackOf(entry)}.`,
  }));
}

function lackOf(entry: ChangelogEntry): string {
  if (entry['append-only']) return 'new cell';
  const work = entry['evals-only'] || entry['all-evals'] ? 'eval' : 'cell';
  return entry['scenario-type'] ? `${work} of that scenario-type` : work;
}
