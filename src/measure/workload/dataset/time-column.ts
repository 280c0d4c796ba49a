/** Finds the column that says when each request arrived, and what is known about its unit. */

import { words } from 'es-toolkit';
import type { PartOptions } from '../../../core/options/workload.ts';
import { type Columns, plainName } from './fields.ts';

export type TimeUnit = NonNullable<PartOptions['timeUnit']>;

export interface TimeColumn {
  name: string;
  /** The column's name states this unit, as `arrival_ms` does. */
  namedUnit?: TimeUnit;
  /** The public format with these columns has this unit, but a file of one's own may not. */
  usualUnit?: TimeUnit;
  /** The rows are JSON with hash ids, so they are in that format and do not just resemble it. */
  isPublicFormat: boolean;
}

/** The names are in order of preference, without punctuation and without a unit. */
const NAMES = [
  'timestamp',
  'timestamps',
  'arrivaltime',
  'arrivedat',
  'arrival',
  'starttime',
  'requesttime',
  'requeststart',
  'requeststarttime',
  'time',
];

/** Beside token counts, these are a log's times. Beside prompts alone, they may date the text. */
const NAMES_IN_LOGS = ['startedat', 'sentat', 'ts', 'datetime', 'createdat', 'created'];

const UNITS = new Map(
  Object.entries({
    s: ['s', 'sec', 'secs', 'seconds'],
    ms: ['ms', 'msec', 'millis', 'milliseconds'],
    us: ['us', 'µs', 'usec', 'micros', 'microseconds'],
    ns: ['ns', 'nano', 'nanos', 'nanoseconds'],
  }).flatMap(([unit, spellings]) => spellings.map((spelling) => [spelling, unit as TimeUnit])),
);

const QUALIFIERS = ['in', 'unix', 'epoch', 'utc', 'iso'];
const AIPERF_COLUMNS = ['text', 'texts', 'textinput', 'turns', 'outputlength'];

function wordsOf(name: string): string[] {
  return words(name).map((word) => word.toLowerCase());
}

export function unitNamedIn(name: string): TimeUnit | undefined {
  return UNITS.get(wordsOf(name).at(-1) ?? '');
}

export function timeColumnAmong(
  names: string[],
  columns: Columns,
  isJson: boolean,
): TimeColumn | undefined {
  const stems = names.map((name) =>
    wordsOf(name)
      .filter((word) => !UNITS.has(word) && !QUALIFIERS.includes(word))
      .join(''),
  );
  const known = columns.inputTokens === undefined ? NAMES : [...NAMES, ...NAMES_IN_LOGS];
  const stem = known.find((one) => stems.includes(one));
  const name = stem && names[stems.indexOf(stem)];
  if (!name) return undefined;
  return {
    name,
    namedUnit: unitNamedIn(name),
    usualUnit: stem === 'timestamp' ? usualUnitAmong(names.map(plainName), isJson) : undefined,
    isPublicFormat: isJson && columns.blocks !== undefined,
  };
}

/** Mooncake and AIPerf count milliseconds; BurstGPT and Bailian seconds. */
function usualUnitAmong(names: string[], isJson: boolean): TimeUnit | undefined {
  const hasAny = (...wanted: string[]): boolean => wanted.some((name) => names.includes(name));
  if (hasAny('requesttokens', 'chatid')) return 's';
  return hasAny('inputlength') || (isJson && hasAny(...AIPERF_COLUMNS)) ? 'ms' : undefined;
}

export function mayHoldTimes(name: string): boolean {
  const isLatency = /token|latency|elapsed|response/i.test(name);
  return (
    !isLatency &&
    wordsOf(name).some((word) =>
      /^time|time$|^(t|ts|at|date|when|start|created|arriv\w+|offset|epoch)$/.test(word),
    )
  );
}
