/** Why a cell must be measured again, and what differs between two recipes or settings. */

import { uniqBy } from 'es-toolkit';
import { isObject } from '../base/json.ts';
import { withoutSecrets } from '../base/known-secrets.ts';

export type Reason =
  /** `name` is the setting as users write it. A side where it is not set has no value. */
  | { kind: 'setting'; name: string; from?: string; to?: string }
  | { kind: 'file'; name: string; status: 'added' | 'edited' | 'removed' }
  | { kind: 'more-files'; count: number }
  /** A new entry of the changelog asks for it. `description` is the entry's first line. */
  | { kind: 'changelog'; description: string }
  | { kind: PlainReason };

export type FileChange = Extract<Reason, { kind: 'file' }>;

export type PlainReason =
  | 'new'
  | 'reworded'
  | 'redefined'
  | 'judged-anew'
  | 'counterpart'
  | 'server-changed'
  | 'variables'
  | 'blanked-setting'
  | 'unknown-files'
  | 'new-version'
  | 'known-to-job'
  | 'unversioned';

/** These keys only group other keys, so they are left out of a setting's name. */
const GROUPING_KEYS = [
  'args',
  'env',
  'watched',
  'processes',
  'server',
  'recipe',
  'settings',
  'request',
  'workload',
  'load',
  'timeouts',
];
const FILES = ['dataset', 'filler', 'replies', 'row_images', 'response_format'];

/**
 * Matches a flag with one or two dashes, and its value, which may be a negative number. The `-c` of a shell is
 * no flag here, so that the flags of the command that it quotes are found.
 */
const FLAG =
  /\s(?:--|-(?=[a-z])(?![a-z]*c +["']))(\w[\w.-]*)(?:[= ]+("[^"]*"|'[^']*'|(?:-?[\d.]|[^\s\\-])\S*))?/gi;

/** Splits the flags out of a command, so that they are compared one by one like those under `args`. */
function splitCommand(command: string): object {
  const flags: Record<string, string> = {};
  const rest = command.replace(FLAG, (_, name: string, value = 'true') => {
    flags[name] = name in flags ? `${flags[name]} ${value}` : value;
    return '';
  });
  return { command: rest, args: flags };
}

function flatten(
  data: unknown,
  path: string[] = [],
  into = new Map<string, string>(),
): Map<string, string> {
  if (path.at(-1) === 'processes' && Array.isArray(data)) {
    for (const { name, command, ...rest } of data)
      for (const part of [splitCommand(command), rest]) flatten(part, [...path, name], into);
  } else if (isObject(data)) {
    for (const [key, value] of Object.entries(data)) flatten(value, [...path, key], into);
  } else if (data !== undefined) {
    const names = path
      .filter((step, at) => at === path.length - 1 || !GROUPING_KEYS.includes(step))
      .map((step) => step.replace(/^-+/, ''));
    const isFile = path.includes('watched') || FILES.includes(path.at(-1) ?? '');
    into.set(names.join(' '), isFile ? `file ${data}` : [data].flat().join(' '));
  }
  return into;
}

/** Secrets are blanked before the comparison, so a stored recipe equals the planned one that it came from. */
export function differencesBetween(before: object, after: object): Reason[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const old = flatten(withoutSecrets(before));
  const now = flatten(withoutSecrets(after));
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((name): Reason[] => {
    const [from, to] = [old.get(name), now.get(name)];
    if (from === to) return [];
    if (/^file [\da-f]{16}$/.test(from ?? to ?? ''))
      return [{ kind: 'file', name, status: from && to ? 'edited' : to ? 'added' : 'removed' }];
    return [{ kind: 'setting', name, from, to }];
  });
}

const MAX_FILES_NAMED = 5;

/** Names the first few files, and counts the rest. */
export function abridged(files: FileChange[]): Reason[] {
  const count = files.length - MAX_FILES_NAMED;
  return count > 0 ? [...files.slice(0, MAX_FILES_NAMED), { kind: 'more-files', count }] : files;
}

export function distinctReasons(reasons: Reason[]): Reason[] {
  return uniqBy(reasons, (reason) => JSON.stringify(reason));
}
