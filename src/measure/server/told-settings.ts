/** Asks an engine for its settings, and keeps those that can be shared and compared between launches. */

import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { isObject, type JsonObject, parseObject } from '../../core/base/json.ts';
import { withoutSecrets } from '../../core/base/known-secrets.ts';
import { kindOfName } from '../../core/base/secret-names.ts';
import { excerpt } from '../../core/format/text.ts';
import type { ToldSettings } from '../../core/schema/server-report.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { ENGINES } from '../engines/engines.ts';
import type { Endpoint } from '../transport/endpoint.ts';
import { ask } from '../transport/http.ts';
import { askEngine } from './ask-engine.ts';
import type { ProcessContext } from './child.ts';

type Place = Pick<ProcessContext, 'folder' | 'secrets'>;

const ANSWER_TIMEOUT_MS = 5000;
/** SGLang's answer is the longest, at several hundred settings. */
const MAX_ANSWER_LENGTH = 2 ** 20;
const MAX_SETTINGS = 1500;
const MAX_DEPTH = 6;
const MAX_LENGTH = 120;

const VOLATILE_NAME = /(^|_)(ports?|port_list|seed|pid)$/i;
const ABSOLUTE_PATH = /(?<=^|[\s"'=,]|(?:ipc|unix|file):\/\/)\/[^\s"',]+/g;
const PORT_OF_ADDRESS = /(?<=(?:localhost|\d\.\d+|\]|\/\/[\w.*-]{1,100})):\d{2,5}\b/g;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;

/** Resolves to nothing if the engine does not tell its settings, or if the run was interrupted. */
export async function readSettings(
  endpoint: Endpoint,
  dialect: DialectName,
  place: Place,
  signal: AbortSignal,
): Promise<ToldSettings | undefined> {
  const { settings, version } = ENGINES[dialect];
  if (!settings) return undefined;
  const parameters = [endpoint.query.slice(1), settings.query].filter(Boolean).join('&');
  try {
    const { body, failure } = await ask(
      { ...endpoint, query: parameters && `?${parameters}` },
      { route: settings.route, isAtRoot: true, timeoutMs: ANSWER_TIMEOUT_MS },
      signal,
    );
    const told = !failure && body.length <= MAX_ANSWER_LENGTH && parseObject(body);
    if (!told) return undefined;
    if (version && version.route !== settings.route)
      told.version = (await askEngine(endpoint, dialect, signal)).version;
    return comparableSettings(told, settings.volatile ?? [], place);
  } catch (error) {
    // The trial is whole, and must be kept.
    if (signal.aborted) return undefined;
    throw error;
  }
}

export function comparableSettings(
  told: JsonObject,
  volatile: string[],
  { folder, secrets }: Place,
): ToldSettings {
  const isLeftOut = (name: string): boolean =>
    volatile.includes(name) || VOLATILE_NAME.test(name) || kindOfName(name) === 'credential';
  const prune = (data: unknown, depth: number): unknown => {
    if (typeof data !== 'object' || data === null) return data;
    if (depth === MAX_DEPTH) return null;
    if (Array.isArray(data)) return data.map((item) => prune(item, depth + 1));
    const kept = Object.entries(data).filter(([name]) => !isLeftOut(name));
    return Object.fromEntries(kept.map(([name, value]) => [name, prune(value, depth + 1)]));
  };
  const shown = (value: unknown): string => {
    const text = secrets.echoes
      .redact(typeof value === 'string' ? value : JSON.stringify(value))
      // The two sides of a comparison may have the same file in different checkouts.
      .replace(ABSOLUTE_PATH, (path) => (path === folder ? '.' : `…/${basename(path)}`))
      .replace(PORT_OF_ADDRESS, ':PORT')
      .replace(UUID, 'ID');
    return text.length > MAX_LENGTH
      ? `${excerpt(text, MAX_LENGTH / 2)} (hash ${hash('sha256', text).slice(0, 8)})`
      : text;
  };

  // As `args`, each field is judged by its name, just as a flag that the user wrote is.
  const { args } = withoutSecrets({ args: prune(told, 0) });
  const entries = leavesOf(args, [])
    .slice(0, MAX_SETTINGS)
    .map(([name, value]) => [excerpt(secrets.echoes.redact(name), MAX_LENGTH), shown(value)]);
  return { values: Object.fromEntries(entries), varying: [] };
}

function leavesOf(data: unknown, path: string[]): [name: string, value: unknown][] {
  if (isObject(data))
    return Object.entries(data).flatMap(([name, value]) => leavesOf(value, [...path, name]));
  return data === null || data === undefined ? [] : [[path.join('.'), data]];
}
