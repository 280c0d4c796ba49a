/**
 * Nothing shows which keys a file of shared launch code affects. So a change to one affects them all, unless an entry
 * names the file, and with that says which keys it affects.
 */

import { abridged, type FileChange, type Reason } from '../../core/schema/reasons.ts';
import type { SharedCode } from '../../core/schema/run.ts';
import type { ChangelogEntry } from './entries.ts';
import { mentionedIn } from './mentions.ts';

export function unnamedIn(entries: ChangelogEntry[], files: FileChange[]): FileChange[] {
  const isNamed = mentionedIn(entries);
  return files.filter(({ name }) => !isNamed(name));
}

/** `entries` are those that have come since the earlier run. */
export function sharedChangesBetween(
  before: SharedCode | undefined,
  now: SharedCode,
  entries: ChangelogEntry[],
): Reason[] {
  if (!before) return Object.keys(now.files).length > 0 ? [{ kind: 'unknown-files' }] : [];
  const changed = Object.keys({ ...now.files, ...before.files }).flatMap((name): FileChange[] => {
    const [from, to] = [before.files[name], now.files[name]];
    const status = from && to ? 'edited' : to ? 'added' : 'removed';
    return from === to ? [] : [{ kind: 'file', name, status }];
  });
  return abridged(unnamedIn(entries, changed));
}
