/**
 * Nothing shows which keys a file of shared launch code affects. So a change to one affects them all, unless an entry
 * names the file, and with that says which keys it affects.
 */

import { difference, windowed } from 'es-toolkit';
import type { SharedCode } from '../../core/schema/provenance.ts';
import { abridged, type FileChange, type Reason } from '../../core/schema/reasons.ts';
import type { ChangelogEntry } from './entries.ts';
import { mentionedIn } from './mentions.ts';

export function unnamedIn(entries: ChangelogEntry[], files: FileChange[]): FileChange[] {
  const isNamed = mentionedIn(entries);
  return files.filter(({ name }) => !isNamed(name));
}

/** The shared code as a published run had it. */
export interface Snapshot extends SharedCode {
  /** These entries have come since that run. */
  entries: ChangelogEntry[];
  /** The run is of another master config, so a file that it lacks may only be no part of its shared code. */
  isPartial: boolean;
}

/**
 * `entries` are those that have come since the earlier run, and `between` is what was published since, oldest first.
 * An entry covers a file only up to the first publication that had seen the entry. It stays new to the keys that it did
 * not select, and would otherwise cover every later edit for them.
 */
export function sharedChangesBetween(
  before: SharedCode | undefined,
  now: SharedCode,
  entries: ChangelogEntry[],
  between: Snapshot[] = [],
): Reason[] {
  if (!before) return Object.keys(now.files).length > 0 ? [{ kind: 'unknown-files' }] : [];
  const changed = Object.keys({ ...now.files, ...before.files }).flatMap((name): FileChange[] => {
    const [from, to] = [before.files[name], now.files[name]];
    const status = from && to ? 'edited' : to ? 'added' : 'removed';
    return from === to ? [] : [{ kind: 'file', name, status }];
  });
  const hasUnnamedEdit = ({ name }: FileChange): boolean => {
    const states = [
      { ...before, entries },
      ...between.filter(({ files, isPartial }) => !isPartial || name in files),
      { ...now, entries: [] },
    ];
    return windowed(states, 2).some(
      ([from, to]) =>
        from &&
        to &&
        from.files[name] !== to.files[name] &&
        !mentionedIn(difference(from.entries, to.entries))(name),
    );
  };
  return abridged(changed.filter(hasUnnamedEdit));
}
