/** Finds the secrets in the fields of plain data, such as options, a plan or a run. */

import { isPlainObject } from 'es-toolkit';
import { canBeSecret, holdsSecret, kindOfName } from './secret-names.ts';
import { PLAIN_HEADER, type Place, placesIn, REFERENCE, SCHEME } from './secret-places.ts';
import { isSecretName } from './secrets.ts';

export interface Field {
  name: string;
  /** The name of the map of the user's own keys that the field is in, such as `env`, if it is in one. */
  map?: string;
}

/** The user chooses the keys of these maps. All other keys are tokendyno's own. */
const USER_MAP = /^(env|args|container_args|body|headers|labels|variables|matrix|metadata)$/;

/** Code finds results and files by these fields, so they are never changed. */
const IDENTIFIER = new RegExp(
  `^(${`id name server baseline against family workload fingerprint selection overrides code kind verdict severity outcome
    dialect api records server_samples logs started_at reused_from watched files`
    .split(/\s+/)
    .join('|')})$`,
);

const URL_FIELD = /^(url|proxy|metrics-?url|http)$/i;
const URL_PARTS = /^(?:\w+:\/\/)?(?:[^/?:]*:(?=[^/?@]))?([^/?]+)@|[?&]([^=&?]*)=([^&]+)/dg;

/** The value of such a flag is read as it is in a command. */
const COMMAND_OF_FLAG: [RegExp, string][] = [
  [/^-*(H|headers?)$/, "-H '"],
  [/^-*(u|(proxy-)?user)$/, "curl -u '"],
];

/** Returns a copy of the data with each text replaced, except for identifiers. */
export function mapTexts<Data>(
  data: Data,
  replace: (text: string, field: Field) => string,
  field: Field = { name: '' },
): Data {
  const { name, map } = field;
  if (typeof data === 'string') return replace(data, field) as Data;
  if (typeof data === 'number' && map && kindOfName(name) === 'credential') {
    const shown = replace(String(data), field);
    return shown === String(data) ? data : (shown as Data);
  }
  if (Array.isArray(data)) {
    // In a list of a command's words, a flag names the word after it.
    return data.map((item, at) => {
      const isAfterFlag = typeof data[at - 1] === 'string' && /^--?\w[\w-]*$/.test(data[at - 1]);
      return mapTexts(item, replace, isAfterFlag ? { name: data[at - 1], map } : field);
    }) as Data;
  }
  if (!isPlainObject(data)) return data;

  const isAllSecret = map !== undefined && kindOfName(name) === 'credential';
  const inner = map && /headers$/i.test(name) ? 'headers' : (map ?? USER_MAP.exec(name)?.[0]);
  if (inner) {
    const entries = Object.entries(data).map(([key, value]) => [
      replace(key, { name: '' }),
      mapTexts(value, replace, { name: isAllSecret ? name : key, map: inner }),
    ]);
    return Object.fromEntries(entries);
  }

  // Most of a plan's fields are figures or empty, so the copy is made whole and only the rest is replaced.
  const copy: Record<string, unknown> = { ...data };
  for (const key of Object.keys(copy)) {
    const value = copy[key];
    if (typeof value !== 'string' && typeof value !== 'object') continue;
    // A server or a workload may have any name, so a map is an identifier only if it holds hashes.
    const isKept = IDENTIFIER.test(key) && (!isPlainObject(value) || /^(watched|files)$/.test(key));
    if (!isKept) copy[key] = mapTexts(value, replace, { name: key });
  }
  return copy as Data;
}

/** Finds the places of secrets in a field that a user wrote. */
export function placesInField(text: string, { name, map }: Field): Place[] {
  const value = text.replace(SCHEME, '');
  const whole = { start: text.length - value.length, end: text.length };
  const places = placesIn(text);
  const kind = kindOfName(name);
  if (holdsSecret(kind, value) || (kind === 'likely' && REFERENCE.test(value))) places.push(whole);
  else if (map === 'headers' && !PLAIN_HEADER.test(name) && canBeSecret(value))
    places.push({ ...whole, isDoubtful: true });
  else if (kind === 'likely' && isSecretName(name) && canBeSecret(value))
    places.push({ ...whole, isDoubtful: true });

  if (!map && URL_FIELD.test(name)) {
    for (const { 2: parameter, indices } of text.matchAll(URL_PARTS)) {
      const [start = 0, end = 0] = indices?.findLast(Boolean) ?? [];
      if (!PLAIN_HEADER.test(parameter ?? ''))
        places.push({ start, end, isDoubtful: parameter !== undefined });
    }
  }
  const [, command] = COMMAND_OF_FLAG.find(([flag]) => flag.test(name)) ?? [];
  if (command === undefined) return places;
  const ofFlag = placesIn(command + text).map((place) => ({
    ...place,
    start: place.start - command.length,
    end: place.end - command.length,
  }));
  return [...places, ...ofFlag];
}
