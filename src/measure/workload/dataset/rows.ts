/** Turns a file's rows into requests, and counts the rows that were dropped, by reason. */

import { crc32 } from 'node:zlib';
import { UsageError } from '../../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../../core/base/json.ts';
import { unreadable } from '../../../core/base/text-file.ts';
import type { PartOptions } from '../../../core/options/workload.ts';
import { Clock, WholeFileError } from './clock.ts';
import { type Exchange, exchangesOf } from './dialogue.ts';
import {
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
import { openTable } from './formats.ts';
import { flattenEntry, isGatewayCacheHit } from './logs.ts';
import type { RawRow, Table } from './table.ts';
import { mayHoldTimes, type TimeColumn, timeColumnAmong } from './time-column.ts';
import { Totals } from './totals.ts';

/**
 * A row holds its first exchange inline, which saves memory in a trace with millions of single
 * turns.
 */
export interface Row extends Exchange {
  atMs?: number;
  /** The row's range within the file's `blocks`. */
  blocksFrom: number;
  blocksTo: number;
  later?: Exchange[];
  tools?: unknown[];
  session?: string;
  /** A row with text keeps its place in the file, so that it can be named without being quoted. */
  place?: string;
}

export interface Rows {
  /** Describes the format and how it was read, for the user. */
  format: string;
  rows: Row[];
  blocks: Uint32Array;
  blockTokens: number;
  /** The number of dropped rows for each reason. */
  dropped: Map<string, number>;
}

interface Layout {
  names: string[];
  columns: Columns;
  time?: TimeColumn;
}

const MAX_ROWS = 20_000_000;
const MAX_UNUSED_NAMED = 10;
const TOTAL = 'summed up other rows';
const MAX_BLOCKS = 500_000_000;

/**
 * A hash id stands for 512 tokens in Mooncake's traces, and for 16 in Bailian's, which have chat
 * ids.
 */
const BLOCK_TOKENS = { usual: 512, withChatIds: 16 };

export async function readRows(
  path: string,
  name: string,
  options: PartOptions,
  signal?: AbortSignal,
): Promise<Rows> {
  const table = await openTable(path, name);
  const reader = new RowReader(table, options);
  const firstPlaces = new Map<string, string>();
  const dropAt = (place: string, reason: string): void => {
    if (!firstPlaces.has(reason)) firstPlaces.set(reason, name + place);
    reader.drop(`${reason}, first at ${firstPlaces.get(reason)}`);
  };
  const onRow = ({ place, data, problem, leftOut }: RawRow): void => {
    signal?.throwIfAborted();
    try {
      if (problem) throw new UsageError(problem);
      const reason = leftOut ?? reader.add(data, place);
      if (reason && (leftOut || reason === TOTAL)) dropAt(place, reason);
      else if (reason) reader.drop(reason);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const message = `${name}${place}: ${error.message}`;
      if (error instanceof WholeFileError) throw new UsageError(message);
      if (!options.skipBadRows)
        throw new UsageError(`${message} To go on without such rows, add skip-bad-rows.`);
      dropAt(place, 'could not be parsed');
    }
  };
  await table.read(onRow).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw error instanceof UsageError ? error : unreadable(name, error);
  });
  return reader.finish(name);
}

/** Returns a function that reads a field of this row. A blank cell counts as absent. */
function fieldsOf(data: JsonObject, columns: Columns): (field: Field) => unknown {
  return (field) => {
    const value = columns[field] === undefined ? undefined : data[columns[field]];
    return isBlank(value) ? undefined : value;
  };
}

class RowReader {
  readonly #table: Table;
  readonly #options: PartOptions;
  readonly #rows: Row[] = [];
  readonly #dropped = new Map<string, number>();
  readonly #sessions = new Map<string, Row>();
  readonly #clock: Clock;
  readonly #totals = new Totals();
  readonly #unused = new Set<string>();
  #unusedTimes: string | undefined;
  /** The buffer is resized in place, since a copy would double the memory of a long trace. */
  readonly #store = new ArrayBuffer(0, { maxByteLength: 4 * MAX_BLOCKS });
  readonly #blocks = new Uint32Array(this.#store);
  #blockCount = 0;
  #layout: Layout = { names: [], columns: {} };

  constructor(table: Table, options: PartOptions) {
    this.#table = table;
    this.#options = options;
    this.#clock = new Clock(options.timeUnit, table.delimiter === ';');
  }

  drop(reason: string): void {
    this.#dropped.set(reason, (this.#dropped.get(reason) ?? 0) + 1);
  }

  /** Returns why the row is left out, if it is. */
  add(written: unknown, place: string): string | undefined {
    let entry = written;
    if (typeof written === 'string') entry = { prompt: written };
    if (Array.isArray(written)) entry = { messages: written };
    if (!isObject(entry)) throw new UsageError(`it is ${quoted(entry)}, and not a prompt.`);
    if (isGatewayCacheHit(entry)) return "were answered from the gateway's cache";
    const data = flattenEntry(entry);
    const { columns, time } = this.#layoutOf(data);
    const get = fieldsOf(data, columns);
    const mayBeTotal =
      this.#table.format === 'CSV' ||
      (columns.inputTokens !== undefined && columns.prompt === undefined);
    if (mayBeTotal && this.#totals.isTotal(data, columns, time?.name)) return TOTAL;

    const [first, ...later] = this.#exchangesIn(data);
    const atMs = time && this.#clock.read(data[time.name], time, get('date'));
    if (!first || first.inputTokens === 0) return 'had no prompt';
    // BurstGPT marks a failed request with zero output tokens.
    if (first.outputTokens === 0) return 'had no output';

    const session = get('session') === undefined ? undefined : String(get('session'));
    const earlier =
      session === undefined || atMs !== undefined ? undefined : this.#sessions.get(session);
    if (earlier) {
      earlier.later ??= [];
      earlier.later.push(first, ...later);
      return undefined;
    }

    const blocksFrom = this.#blockCount;
    if (get('blocks') !== undefined) this.#addBlocks(listOf(get('blocks'), columns.blocks));
    const row: Row = {
      atMs,
      blocksFrom,
      blocksTo: this.#blockCount,
      inputTokens: first.inputTokens,
      outputTokens: first.outputTokens,
    };
    if (first.messages) Object.assign(row, first, { place });
    if (later.length > 0) row.later = later;
    if (get('tools') !== undefined) row.tools = listOf(get('tools'), columns.tools);
    if (session !== undefined) this.#sessions.set(session, Object.assign(row, { session }));
    if (this.#rows.push(row) > MAX_ROWS)
      throw new WholeFileError(`there are over ${MAX_ROWS} rows.`);
    return undefined;
  }

  finish(name: string): Rows {
    const doubt = this.#clock.doubtAboutUnit();
    if (doubt) throw new UsageError(`${name}: ${doubt}`);
    const { format, headerLine = 1 } = this.#table;
    const hasChatIds = this.#layout.names.map(plainName).includes('chatid');
    const blockTokens =
      this.#options.blockTokens ?? BLOCK_TOKENS[hasChatIds ? 'withChatIds' : 'usual'];
    const remarks = [
      headerLine > 1 ? `${format} from line ${headerLine}` : format,
      this.#clock.unit && `times in ${this.#clock.unit}`,
      this.#unusedTimes &&
        this.#rows.every(({ atMs }) => atMs === undefined) &&
        `without times; to replay those of ${quoted(this.#unusedTimes)}, name it timestamp`,
      this.#unused.size > 0 && `not using ${quoted([...this.#unused])}`,
    ];
    return {
      format: remarks.filter(Boolean).join(', '),
      rows: this.#rows,
      blocks: this.#blocks,
      blockTokens,
      dropped: this.#dropped,
    };
  }

  /** The layout is reused, since nearly every row has the same keys as the one before. */
  #layoutOf(data: JsonObject): Layout {
    const names = Object.keys(data);
    const last = this.#layout.names;
    if (names.length !== last.length || names.some((name, at) => name !== last[at])) {
      const columns = columnsAmong(names);
      const time = timeColumnAmong(names, columns, this.#table.format.startsWith('JSON'));
      this.#layout = { names, columns, time };
      if (!time) this.#unusedTimes ??= names.find(mayHoldTimes);
      const used = [...Object.values(columns), time?.name];
      for (const name of names)
        if (!used.includes(name) && this.#unused.size < MAX_UNUSED_NAMED) this.#unused.add(name);
    }
    return this.#layout;
  }

  #exchangesIn(data: JsonObject): Exchange[] {
    const { columns, names } = this.#layoutOf(data);
    const get = fieldsOf(data, columns);
    if (!holdsPrompts(columns))
      throw new UsageError(`it has ${quoted(names)}, and none of ${KNOWN_COLUMNS}.`);
    if (get('turns') !== undefined && !get('prompt') && !get('messages')) {
      return listOf(get('turns'), columns.turns).flatMap((written) => {
        const turn = isObject(written) ? written : { prompt: written };
        const { time } = this.#layoutOf(turn);
        if (time) this.#unused.add(`${time.name} of turns`);
        return this.#exchangesIn(turn);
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

  #addBlocks(ids: unknown[]): void {
    const needed = this.#blockCount + ids.length;
    if (needed > MAX_BLOCKS) throw new WholeFileError(`there are over ${MAX_BLOCKS} hash ids.`);
    if (needed > this.#blocks.length) this.#store.resize(4 * Math.min(MAX_BLOCKS, needed + 65_536));
    for (const id of ids) {
      const isSmall =
        (typeof id === 'number' || typeof id === 'bigint') && Number(id) >>> 0 === Number(id);
      this.#blocks[this.#blockCount++] = isSmall ? Number(id) : crc32(String(id));
    }
  }
}
