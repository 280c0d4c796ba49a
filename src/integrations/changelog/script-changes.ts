/** Says which settings have changed in an edited shell script or YAML recipe. */

import { resolve } from 'node:path';
import { isEqual, isPlainObject, uniq } from 'es-toolkit';
import { Memo } from '../../core/base/collections.ts';
import { unlessMistaken } from '../../core/base/errors.ts';
import { resolveCommit } from '../../core/base/git.ts';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { textAt } from '../../core/base/past.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import { parseYaml } from '../../run/suite/yaml-file.ts';
import { type Reading, readShell, type Settings, set } from './shell-settings.ts';

const MAX_SCRIPT_MIB = 1;
/** A rewritten script would otherwise bury the rest of an entry. */
const MAX_SETTINGS_NAMED = 50;

export function isYaml(path: string): boolean {
  return /\.ya?ml$/.test(path);
}

/**
 * Gives a function that replaces "edited" with a reason for each changed setting. "edited" stays if anything else in
 * the file has changed too. A file's name starts at one of the folders.
 */
export function scriptChanges(
  folders: [string, ...string[]],
  ref: string,
  secrets: KnownSecrets,
): (reason: Reason) => Promise<Reason[]> {
  const known = new Memo<Promise<Reason[]>>();
  let commit: Promise<string> | undefined;
  return async (reason) => {
    if (reason.kind !== 'file' || reason.status !== 'edited') return [reason];
    return known.get(reason.name, async () => {
      for (const path of uniq(folders.map((folder) => resolve(folder, reason.name)))) {
        // A file that is too large, not text or not valid YAML is still reported as edited.
        const now = unlessMistaken(() => readScript(path));
        if (now === undefined) continue;
        commit ??= resolveCommit(folders[0], ref);
        const before = await textAt(await commit, path);
        if (before === undefined || before === now) continue;
        const found = unlessMistaken(() => settingsChanged(reason.name, before, now, secrets));
        if (!found?.changes.length) break;
        const isAll = found.isAll && found.changes.length <= MAX_SETTINGS_NAMED;
        return [...(isAll ? [] : [reason]), ...found.changes.slice(0, MAX_SETTINGS_NAMED)];
      }
      return [reason];
    });
  };
}

function readScript(path: string): string | undefined {
  const text = readTextFile(path, MAX_SCRIPT_MIB);
  const isShell = /\.((ba|z)?sh|slurm|sbatch|env)$/.test(path) || /^#!.*sh\b/.test(text);
  return isShell || isYaml(path) ? text : undefined;
}

/** `isAll` says that nothing but these settings has changed. Secrets are blanked first, so a new one is no change. */
export function settingsChanged(
  file: string,
  before: string,
  after: string,
  secrets: KnownSecrets,
): { changes: Reason[]; isAll: boolean } {
  const read = (text: string): Reading => (isYaml(file) ? readYaml(text, file) : readShell(text));
  // Some secrets are known only by their place in a command, and others only by their name.
  const [old, now] = [read(before), read(after)];
  secrets.collect([before, after, asVariables(old), asVariables(now)]);
  const shownIn = (text: string, reading: Reading): Settings => {
    const blanked = isYaml(file) ? reading : read(secrets.hideInSettings(text));
    const { env } = secrets.hideInSettings(asVariables(blanked));
    return new Map(env.map((nested) => flattened(nested)));
  };
  const [from, to] = [shownIn(before, old), shownIn(after, now)];

  const changes = uniq([...to.keys(), ...from.keys()]).flatMap((name): Reason[] => {
    const sides = [from.get(name) ?? [], to.get(name) ?? []] as const;
    if (isEqual(...sides)) return [];
    const [was, is] = differingValues(...sides).map((values) =>
      values.length > 0 ? values.join(', ') : undefined,
    );
    return [{ kind: 'setting', name: `${file} ${name}`, from: was, to: is }];
  });
  return { changes, isAll: isEqual(old.rest, now.rest) };
}

/** Of a name that is set in several places, only the values that differ are given. "…" stands for the others. */
function differingValues(before: string[], after: string[]): [string[], string[]] {
  const come = [...after];
  const gone = before.filter(
    (value) => !(come.includes(value) && come.splice(come.indexOf(value), 1)),
  );
  if (gone.length + come.length === 0) return [before, after];
  const others = gone.length < before.length && gone.length !== come.length ? ['…'] : [];
  return [
    [...others, ...gone],
    [...others, ...come],
  ];
}

type Nested = string[] | { [key: string]: Nested };

/** A recipe's keys are nested again, since any one of them may show that a value is secret. */
function asVariables({ settings }: Reading): { env: Nested[] } {
  const env = [...settings].map(([name, values]) =>
    name.split(' ').reduceRight<Nested>((inner, key) => ({ [key]: inner }), values),
  );
  return { env };
}

function flattened(nested: Nested, path: string[] = []): [name: string, values: string[]] {
  if (Array.isArray(nested)) return [path.join(' '), nested];
  const [key = '', inner = []] = Object.entries(nested)[0] ?? [];
  return flattened(inner, [...path, key]);
}

/** A setting is named by its keys, with spaces between them. */
function readYaml(text: string, file: string): Reading {
  const settings: Settings = new Map();
  const visit = (data: unknown, path: string[]): void => {
    if (Array.isArray(data) && data.some((item) => typeof item === 'object'))
      for (const item of data) visit(item, path);
    else if (isPlainObject(data) && 'name' in data && 'value' in data)
      visit(data.value, [...path, String(data.name)]);
    else if (isPlainObject(data))
      for (const [key, value] of Object.entries(data)) visit(value, [...path, key]);
    else set(settings, path.join(' '), [data].flat().join(' '));
  };
  visit(parseYaml(text, file).data, []);
  return { settings, rest: [] };
}
