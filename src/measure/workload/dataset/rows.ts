/** Turns a file's rows into requests, and counts the rows that were dropped, by reason. */

import { crc32 } from 'node:zlib';
import { cloneDeepWith } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import type { PartOptions } from '../../../core/options/workload.ts';
import type { RequestKind } from '../../../core/schema/request-kind.ts';
import { Clock, WholeFileError } from './clock.ts';
import { ColumnReader, fieldsOf, imagesIn, withImagesAt } from './columns.ts';
import type { Exchange } from './dialogue.ts';
import { type Columns, countOf, type Field, listOf } from './fields.ts';
import type { ImageFiles } from './image-files.ts';
import { type Entry, FAILED, type RawRequest } from './logs/entry.ts';
import { type Replayed, replayOf } from './logs/request.ts';
import type { Table } from './table.ts';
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
  /** A row of a log holds a whole request. */
  replayed?: Replayed;
  /** Without this, the row is of the dataset's first kind. */
  kind?: RequestKind;
}

export interface Rows {
  /** Describes the format and how it was read, for the user. */
  format: string;
  rows: Row[];
  blocks: Uint32Array;
  blockTokens: number;
  /** The number of dropped rows for each reason. */
  dropped: Map<string, number>;
  /** This covers the images that the rows name outside their messages, and the content of image files. */
  imagesHash?: string;
  /** Failed requests were left out for their status alone, which a plain dataset does not read. */
  readsStatus: boolean;
}

const MAX_ROWS = 20_000_000;
export const TOTAL = 'summed up other rows';
const MAX_BLOCKS = 500_000_000;

/**
 * A hash id stands for 512 tokens in Mooncake's traces, and for 16 in Bailian's, which have chat
 * ids.
 */
const BLOCK_TOKENS = { usual: 512, withChatIds: 16 };

export class RowReader {
  readonly #table: Table;
  readonly #options: PartOptions;
  readonly #rows: Row[] = [];
  readonly #dropped = new Map<string, number>();
  readonly #sessions = new Map<string, Row>();
  readonly #clock: Clock;
  readonly #columns: ColumnReader;
  readonly #images: ImageFiles;
  readonly #totals = new Totals();
  /** The buffer is resized in place, since a copy would double the memory of a long trace. */
  readonly #store = new ArrayBuffer(0, { maxByteLength: 4 * MAX_BLOCKS });
  readonly #blocks = new Uint32Array(this.#store);
  #blockCount = 0;
  #hasImageColumn = false;

  constructor(table: Table, options: PartOptions, images: ImageFiles) {
    this.#table = table;
    this.#options = options;
    this.#images = images;
    this.#clock = new Clock(options.timeUnit, table.delimiter === ';');
    this.#columns = new ColumnReader(options, table.format.startsWith('JSON'));
  }

  drop(reason: string): void {
    this.#dropped.set(reason, (this.#dropped.get(reason) ?? 0) + 1);
  }

  /** Returns why the row is left out, if it is. */
  add({ row: data, request }: Entry, place: string): string | undefined {
    const { columns, time } = this.#columns.layoutOf(data);
    const get = fieldsOf(data, columns);
    const timeOf = (): number | undefined =>
      time && this.#clock.read(data[time.name], time, get('date'));
    if (request) return this.#addRequest(request, get, columns, timeOf, place);

    const mayBeTotal =
      this.#table.format === 'CSV' ||
      (columns.inputTokens !== undefined && columns.prompt === undefined);
    if (mayBeTotal && this.#totals.isTotal(data, columns, time?.name)) return TOTAL;

    const [first, ...later] = this.#withImages(
      this.#columns.exchangesIn(data),
      get('images'),
      columns,
    );
    const atMs = timeOf();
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
    this.#keep(row);
    return undefined;
  }

  /** A logged request holds its own history, so rows of one session are never joined. */
  #addRequest(
    request: RawRequest,
    get: (field: Field) => unknown,
    columns: Columns,
    timeOf: () => number | undefined,
    place: string,
  ): string | undefined {
    const [input, output] = (['inputTokens', 'outputTokens'] as const).map((field) =>
      get(field) === undefined ? undefined : countOf(get(field), columns[field]),
    );
    const [reply, session] = [get('reply'), get('session')];
    const isSized = typeof reply === 'string' || this.#options.outputTokens !== undefined;
    // Parquet's integers are read as BigInts, which JSON cannot hold.
    const body =
      this.#table.format === 'Parquet'
        ? cloneDeepWith(request.body, (value) =>
            typeof value === 'bigint' ? Number(value) : undefined,
          )
        : request.body;
    const replayed = replayOf({ ...request, body }, { input, output, isSized });
    if (typeof replayed === 'string') return replayed;
    this.#keep({
      atMs: timeOf(),
      blocksFrom: 0,
      blocksTo: 0,
      inputTokens: input || undefined,
      outputTokens: replayed.outputTokens,
      messages: replayed.messages,
      reply: typeof reply === 'string' ? { role: 'assistant', content: reply } : undefined,
      tools: replayed.tools,
      session: session === undefined ? undefined : String(session),
      place,
      replayed,
    });
    return undefined;
  }

  #keep(row: Row): void {
    if (this.#rows.push(row) > MAX_ROWS)
      throw new WholeFileError(`there are over ${MAX_ROWS} rows.`);
  }

  #withImages(exchanges: Exchange[], cell: unknown, columns: Columns): Exchange[] {
    const urls = imagesIn(cell, columns.images);
    const [first] = exchanges;
    if (first && urls.length > 0) {
      this.#hasImageColumn = true;
      exchanges[0] = withImagesAt(first, urls);
    }
    for (const exchange of exchanges) exchange.messages &&= this.#images.locate(exchange.messages);
    return exchanges;
  }

  finish(name: string, source: string | undefined): Rows {
    const doubt = this.#clock.doubtAboutUnit();
    if (doubt) throw new UsageError(`${name}: ${doubt}`);
    const { format, headerLine = 1 } = this.#table;
    const { hasChatIds } = this.#columns;
    const blockTokens =
      this.#options.blockTokens ?? BLOCK_TOKENS[hasChatIds ? 'withChatIds' : 'usual'];
    const remarks = [
      headerLine > 1 ? `${format} from line ${headerLine}` : format,
      source,
      this.#clock.unit && `times in ${this.#clock.unit}`,
      ...(source
        ? []
        : this.#columns.describeUnused(this.#rows.some(({ atMs }) => atMs !== undefined))),
    ];
    return {
      format: remarks.filter(Boolean).join(', '),
      rows: this.#rows,
      blocks: this.#blocks,
      blockTokens,
      dropped: this.#dropped,
      readsStatus: source === undefined && this.#dropped.has(FAILED),
      imagesHash: this.#images.hash ?? (this.#hasImageColumn ? 'urls' : undefined),
    };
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
