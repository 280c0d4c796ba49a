import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { resolveCommit } from '../../core/base/git.ts';
import { changelogAt, changelogPlacesFor } from '../../run/changelog/find.ts';
import { kindOf } from './kind.ts';

export interface FoundChangelog {
  file: string;
  /** This is its text before the change, if it existed, perhaps in another place. */
  base?: string;
  /** These suites and master configs keep their entries in it. */
  sources: string[];
}

/**
 * Finds the changelog among the files, or else that of each source, where it is or where it was at `ref`.
 * A new one belongs at the root of the checkout.
 */
export async function findChangelogs(files: string[], ref: string): Promise<FoundChangelog[]> {
  const sources = files.filter((file) => ['suite', 'master'].includes(kindOf(file)));
  const commit = await resolveCommit(dirname(files[0] ?? '.'), ref);
  const named = files.filter((file) => kindOf(file) === 'changelog');
  const found = new Map<string, FoundChangelog>();
  const add = async (file: string, places: string[], own: string[]): Promise<void> => {
    const former = places.filter((place) => !existsSync(place));
    const base = (await changelogAt(commit, [file, ...former]))?.text;
    const key = resolve(file);
    if (!found.has(key)) found.set(key, { file, base, sources: [] });
    found.get(key)?.sources.push(...own);
  };

  for (const file of named) await add(file, await changelogPlacesFor(sources[0] ?? file), []);
  for (const source of sources) {
    const places = await changelogPlacesFor(source);
    const file = named.length === 1 ? named[0] : await keptAmong(places, commit);
    await add(file ?? named[0] ?? String(places.at(-1)), places, [source]);
  }
  return [...found.values()];
}

/** A deleted changelog still counts, unless it has only moved to another of these places. */
async function keptAmong(places: string[], commit: string): Promise<string | undefined> {
  const present = places.find(existsSync);
  const old = (await changelogAt(commit, places))?.file;
  if (!present || !old || existsSync(old)) return present ?? old;
  return (await changelogAt(commit, [present])) ? old : present;
}
