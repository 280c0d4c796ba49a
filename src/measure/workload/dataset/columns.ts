/** Reads the prompts or lengths of a flat row by its columns, and keeps track of the columns that go unused. */

import { UsageError } from '../../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../../core/base/json.ts';
import type { PartOptions } from '../../../core/options/workload.ts';
import { withImages } from '../images.ts';
import { WholeFileError } from './clock.ts';
import { type Exchange, exchangesOf } from './dialogue.ts';
import {
  byKeys,
  type Columns,
  columnsAmong,
  countOf,
  type Field,
  holdsPrompts,
  isBlank,
  KNOWN_COLUMNS,
  listOf,
  mayHoldOutputLengths,
  plainName,
  quoted,
} from './fields.ts';
import { mayHoldTimes, type TimeColumn, timeColumnAmong } from './time-column.ts';

interface Layout {
  names: string[];
  columns: Columns;
  time?: TimeColumn;
}

const MAX_UNUSED_NAMED = 10;

/** Returns a function that reads a field of this row. A blank cell counts as absent. */
export function fieldsOf(data: JsonObject, columns: Columns): (field: Field) => unknown {
  return (field) => {
    const value = columns[field] === undefined ? undefined : data[columns[field]];
    return isBlank(value) ? undefined : value;
  };
}

/** A cell holds one file or URL, or a list of them. A trace may only count its images there. */
export function imagesIn(cell: unknown, column?: string): string[] {
  if (cell === undefined || (typeof cell !== 'object' && /^(\d+|true|false)$/i.test(String(cell))))
    return [];
  const isList = Array.isArray(cell) || (typeof cell === 'string' && /^\s*\[/.test(cell));
  const urls = isList ? listOf(cell, column) : [cell];
  if (!urls.every((url) => typeof url === 'string'))
    throw new UsageError(`${column} is not the path or the URL of an image, nor a list of them.`);
  return urls.map((url) => url.trim());
}

/** A row's images join its first question. */
export function withImagesAt({ messages = [], ...exchange }: Exchange, urls: string[]): Exchange {
  const at = messages.findIndex(({ role }) => role === 'user');
  const question = messages[at];
  if (!question) throw new UsageError('it has images, and no text to send them with.');
  return { ...exchange, messages: messages.with(at, withImages(question, urls)) };
}

export class ColumnReader {
  readonly #options: PartOptions;
  readonly #isJson: boolean;
  readonly #unused = new Set<string>();
  #unusedTimes: string | undefined;
  #names: string[] = [];

  constructor(options: PartOptions, isJson: boolean) {
    this.#options = options;
    this.#isJson = isJson;
  }

  get hasChatIds(): boolean {
    return this.#names.map(plainName).includes('chatid');
  }

  describeUnused(hasTimes: boolean): string[] {
    const times = hasTimes ? undefined : this.#unusedTimes;
    return [
      times ? `without times; to replay those of ${quoted(times)}, name it timestamp` : '',
      this.#unused.size > 0 ? `not using ${quoted([...this.#unused])}` : '',
    ];
  }

  readonly layoutOf = byKeys((names): Layout => {
    const columns = columnsAmong(names);
    const time = timeColumnAmong(names, columns, this.#isJson);
    if (!time) this.#unusedTimes ??= names.find(mayHoldTimes);
    const used = [...Object.values(columns), time?.name];
    for (const name of names)
      if (!used.includes(name) && this.#unused.size < MAX_UNUSED_NAMED) this.#unused.add(name);
    this.#names = names;
    return { names, columns, time };
  });

  exchangesIn(data: JsonObject): Exchange[] {
    const { columns, names } = this.layoutOf(data);
    const get = fieldsOf(data, columns);
    if (!holdsPrompts(columns))
      throw new UsageError(`it has ${quoted(names)}, and none of ${KNOWN_COLUMNS}.`);
    if (get('turns') !== undefined && !get('prompt') && !get('messages')) {
      return listOf(get('turns'), columns.turns).flatMap((written) => {
        const turn = isObject(written) ? written : { prompt: written };
        const { time } = this.layoutOf(turn);
        if (time) this.#unused.add(`${time.name} of turns`);
        return this.exchangesIn(turn);
      });
    }

    const [prompt, reply, delay] = [get('prompt'), get('reply'), get('delay')];
    const isList = Array.isArray(prompt) && prompt.some(isObject);
    const list = isList ? prompt : get('messages');
    const isLength = list === undefined && prompt === undefined;
    if (isLength && columns.inputTokens === undefined) return [];
    const outputTokens =
      get('outputTokens') !== undefined || (isLength && columns.outputTokens !== undefined)
        ? countOf(get('outputTokens'), columns.outputTokens)
        : undefined;
    const thinkMs = delay === undefined ? undefined : Number(delay);
    if (thinkMs !== undefined && !(Number.isFinite(thinkMs) && thinkMs >= 0))
      throw new UsageError(`delay is ${quoted(delay)}, and not a number of milliseconds.`);

    const unread =
      isLength && !columns.outputTokens && !this.#options.outputTokens
        ? names.find(mayHoldOutputLengths)
        : undefined;
    if (unread)
      throw new WholeFileError(
        `if ${quoted(unread)} is the length of the reply, name it output_length. If not, give output-tokens.`,
      );

    if (isLength)
      return [
        { inputTokens: countOf(get('inputTokens'), columns.inputTokens), outputTokens, thinkMs },
      ];
    const system = [get('system')].flatMap((content) =>
      typeof content === 'string' ? { role: 'system', content } : [],
    );
    if (list !== undefined)
      return exchangesOf([...system, ...listOf(list, columns.messages)]).map((exchange) => ({
        ...exchange,
        outputTokens,
        thinkMs,
      }));

    if (
      typeof prompt === 'string' &&
      plainName(columns.prompt ?? '') === 'input' &&
      /^\d+ \d+$/.test(`${prompt} ${reply}`)
    )
      throw new WholeFileError(
        `if ${columns.prompt} and ${columns.reply} are lengths, name them input_length and output_length.`,
      );
    const parts = [prompt, columns.context !== columns.prompt ? get('context') : undefined]
      .flat()
      .filter((part) => !isBlank(part));
    if (!parts.every((part) => typeof part === 'string'))
      throw new UsageError(`${columns.prompt} is ${quoted(prompt)}, and not text.`);
    const messages = [...system, { role: 'user', content: parts.join('\n\n') }];
    const answer = typeof reply === 'string' ? { role: 'assistant', content: reply } : undefined;
    return [{ messages, reply: answer, outputTokens, thinkMs }];
  }
}
