/** Says which entries of a changelog have come since a commit, or since a stored run. */

import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { omit } from 'es-toolkit';
import { groupBy, Memo } from '../../core/base/collections.ts';
import { unlessMistaken } from '../../core/base/errors.ts';
import { resolveCommit } from '../../core/base/git.ts';
import { canonicalJson } from '../../core/base/json.ts';
import type { Provenance } from '../../core/schema/provenance.ts';
import { type ChangelogEntry, parseEntries } from './entries.ts';
import { changelogAt, changelogPlacesFor, readChangelog } from './find.ts';

/** An entry's link is filled in at the merge, and other entries may land before it, so neither link nor place counts. */
export function idOf(entry: ChangelogEntry): string {
  return hash('sha256', canonicalJson(omit(entry, ['pr-link']))).slice(0, 12);
}

/** A change may mend a broken changelog, and the entries that were sound before it are not new. */
function soundEntriesIn(text: string): ChangelogEntry[] {
  const read = (part: string): ChangelogEntry[] | undefined =>
    unlessMistaken(() => parseEntries(part, ''));
  return read(text) ?? text.split(/^(?=- |[<=>|]{7})/m).flatMap((block) => read(block) ?? []);
}

export class Changelog {
  readonly #places: string[];
  readonly #file: string;
  readonly #text: string;
  readonly #sinceCommits = new Memo<Promise<ChangelogEntry[]>>();
  readonly #sinceRuns = new WeakMap<string[], ChangelogEntry[]>();
  #parsed: { entry: ChangelogEntry; id: string }[] | undefined;

  private constructor(places: string[]) {
    this.#places = places;
    this.#file = places.find(existsSync) ?? '';
    this.#text = readChangelog(this.#file);
  }

  /** Reads the changelog of a suite or a master config. Where there is none, it has no entries. */
  static async of(file: string): Promise<Changelog> {
    return new Changelog(await changelogPlacesFor(file));
  }

  /** A run stores these in its provenance. A changelog with mistakes stops only what must know its entries. */
  ids(isWanted = (_: ChangelogEntry): boolean => true): string[] | undefined {
    const ids = unlessMistaken(() =>
      this.#entries().flatMap(({ entry, id }) => (isWanted(entry) ? id : [])),
    );
    return ids?.length ? ids : undefined;
  }

  async sinceRef(ref: string): Promise<ChangelogEntry[]> {
    return this.#text ? this.#sinceCommit(await resolveCommit(dirname(this.#file), ref)) : [];
  }

  /** A run that stored no ids has seen the entries of its commit. If git does not know that, every entry is new. */
  async sinceRun({ changelog: seen, commit }: Provenance): Promise<ChangelogEntry[]> {
    if (!this.#text) return [];
    if (!seen) return commit ? this.#sinceCommit(commit) : this.#beyond([]);
    if (!this.#sinceRuns.has(seen)) this.#sinceRuns.set(seen, this.#beyond(seen));
    return this.#sinceRuns.get(seen) as ChangelogEntry[];
  }

  #sinceCommit(commit: string): Promise<ChangelogEntry[]> {
    return this.#sinceCommits.get(commit, async () => {
      const { text = '' } = (await changelogAt(commit, this.#places)) ?? {};
      return text === this.#text ? [] : this.#beyond(soundEntriesIn(text).map(idOf));
    });
  }

  /** Two changes may have identical entries, so each id that was seen accounts for only one. */
  #beyond(seen: string[]): ChangelogEntry[] {
    const unmatched = groupBy(seen, (id) => id);
    return this.#entries().flatMap(({ entry, id }) => (unmatched.get(id)?.pop() ? [] : entry));
  }

  #entries(): { entry: ChangelogEntry; id: string }[] {
    this.#parsed ??= parseEntries(this.#text, this.#file).map((entry) => ({
      entry,
      id: idOf(entry),
    }));
    return this.#parsed;
  }
}
