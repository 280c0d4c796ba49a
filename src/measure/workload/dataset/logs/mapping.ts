/** Reads the entries of any other log, by the paths that the user gives with `field`. */

import { omit, pickBy } from 'es-toolkit';
import { UsageError } from '../../../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import type { MappedField } from '../../../../core/options/workload.ts';
import { objectsIn } from '../../../apis/values.ts';
import { WholeFileError } from '../clock.ts';
import { columnsAmong, type Field, isBlank } from '../fields.ts';
import { timeColumnAmong, unitNamedIn } from '../time-column.ts';
import { parsedCell } from './cells.ts';
import { type Entry, readEntry } from './entry.ts';
import { holdsPrompt } from './flat.ts';

type Paths = Partial<Record<MappedField, string>>;

/** Each of these replaces whichever column held its field before. */
const COLUMNS: [name: MappedField, field: Field, column: string][] = [
  ['input-tokens', 'inputTokens', 'prompt_tokens'],
  ['output-tokens', 'outputTokens', 'completion_tokens'],
  ['session', 'session', 'session_id'],
  ['reply', 'reply', 'completion'],
  ['images', 'images', 'images'],
];

/** A key may itself have dots, as OpenTelemetry's do, and a value on the way may be JSON in a string. */
function valueAt(data: unknown, steps: string[]): unknown {
  if (steps.length === 0) return data;
  const parent = parsedCell(data);
  if (typeof parent !== 'object' || parent === null) return undefined;
  for (let taken = 1; taken <= steps.length; taken++) {
    const key = steps.slice(0, taken).join('.');
    if (Object.hasOwn(parent, key)) return valueAt(Reflect.get(parent, key), steps.slice(taken));
  }
  return undefined;
}

function stepsOf(path: string): string[] {
  return path
    .replace(/^\$?\./, '')
    .replace(/\[(\d+)\]/g, '.$1')
    .split('.');
}

export class Mapping {
  readonly #paths: Paths;
  readonly #found = new Set<string>();

  constructor(paths: Paths) {
    this.#paths = paths;
  }

  read(entry: JsonObject, isTable: boolean): Entry {
    const get = (name: MappedField): unknown => {
      const path = this.#paths[name];
      const value = path === undefined ? undefined : valueAt(entry, stepsOf(path));
      if (isBlank(value)) return undefined;
      this.#found.add(name);
      return value;
    };
    const prompt = get('prompt');
    const body = parsedCell(get('request') ?? this.#bodyAround(entry));
    const known = readEntry(isObject(body) ? { ...entry, body } : entry, isTable);
    const row = this.#withColumns(known.row, get);
    const chosen = pickBy(
      { model: get('model'), stream: get('stream'), tools: parsedCell(get('tools')) },
      (value) => value !== undefined,
    );
    const [route, system] = [get('api'), get('system')];
    const isRequest = known.request || route || 'model' in chosen || 'stream' in chosen;

    if (!isRequest) {
      const { prompt: column = '', messages = '' } = columnsAmong(Object.keys(row));
      const rest = this.#paths.prompt ? omit(row, [column, messages]) : row;
      const list = parsedCell(prompt);
      const own = this.#paths.prompt && { prompt: objectsIn(list).length > 0 ? list : prompt };
      return { row: { ...rest, ...own, ...chosen, ...(system !== undefined && { system }) } };
    }
    if (this.#paths.images)
      throw new WholeFileError('it is a whole request, to which field cannot add images.');
    const own: JsonObject = { ...known.request?.body, ...chosen };
    const text = prompt ?? row[columnsAmong(Object.keys(row)).prompt ?? ''];
    const isKept = holdsPrompt(own) && (isObject(body) || prompt === undefined);
    return {
      row,
      leftOut: known.leftOut,
      request: {
        body: isKept
          ? own
          : { ...omit(own, ['prompt', 'input']), ...promptFor(text, system, route) },
        route: route ?? known.request?.route,
        isWhole: known.request !== undefined,
      },
    };
  }

  /** Call this after the last row. */
  refuseUnfound(file: string): void {
    const [name, path] = Object.entries(this.#paths).find(([one]) => !this.#found.has(one)) ?? [];
    if (name)
      throw new UsageError(
        `no row of ${file} has anything at ${path}, where field puts its ${name}.`,
      );
  }

  /** If the prompt lies in an object that names a model, that object is the request. */
  #bodyAround(entry: JsonObject): JsonObject | undefined {
    const steps = stepsOf(this.#paths.prompt ?? '');
    const parent = steps.length > 1 ? parsedCell(valueAt(entry, steps.slice(0, -1))) : undefined;
    return isObject(parent) && 'model' in parent && holdsPrompt(parent) ? parent : undefined;
  }

  #withColumns(given: JsonObject, get: (name: MappedField) => unknown): JsonObject {
    let row = given;
    for (const [name, field, column] of COLUMNS.filter(([one]) => this.#paths[one])) {
      const rivals = Object.keys(row).filter((other) => columnsAmong([other])[field]);
      row = { ...omit(row, rivals), [column]: get(name) };
    }
    if (!this.#paths.time) return row;
    const rivals = Object.keys(row).filter((other) =>
      timeColumnAmong([other], { inputTokens: '' }, true),
    );
    const column = ['arrival_time', unitNamedIn(this.#paths.time)].filter(Boolean).join('_');
    return { ...omit(row, rivals), [column]: get('time') };
  }
}

function promptFor(prompt: unknown, system: unknown, route: unknown): JsonObject {
  if (isBlank(prompt)) return {};
  const list = parsedCell(prompt);
  if (/embed/i.test(String(route))) return { input: Array.isArray(list) ? list : prompt };
  const isList = objectsIn(list).length > 0;
  if (/^(\/?v1\/|\/|text_)?completions$|^text_completion$/i.test(String(route)) && !isList)
    return { prompt };
  const turns = isList ? objectsIn(list) : [{ role: 'user', content: prompt }];
  if (/responses/i.test(String(route))) return { input: turns, instructions: system };
  if (/messages/i.test(String(route))) return { messages: turns, system };
  return { messages: [...(system ? [{ role: 'system', content: system }] : []), ...turns] };
}
