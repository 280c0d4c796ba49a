/** Reads the rows of a CSV file, and tells them from the rules and notes around them. */

import { Readable } from 'node:stream';
import { parse } from 'csv-parse';
import type { Content } from './content.ts';
import { columnsAmong, isBlank } from './fields.ts';
import { isFence, MARKUP, MAX_ROW_BYTES, type RawRow } from './table.ts';

interface CsvLayout {
  delimiter: string;
  headerLine: number;
  /** The header has a space after each delimiter, so such spaces are no part of a cell. */
  isSpaced: boolean;
}

interface Line {
  place: string;
  cells: string[];
  followsBlank: boolean;
}

const MAX_FOOTER_LINES = 10;

export async function readCsv(
  content: Content,
  { delimiter, headerLine, isSpaced }: CsvLayout,
  onRow: (row: RawRow) => void,
): Promise<void> {
  const parser = parse({
    delimiter,
    from_line: headerLine,
    info: true,
    ltrim: isSpaced,
    max_record_size: MAX_ROW_BYTES,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_quotes: true,
    relax_column_count: true,
  });
  const source = Readable.from(content.text());
  source.on('error', (error) => parser.destroy(error)).pipe(parser);

  let header: string[] = [];
  let followsBlank = false;
  let hasWideRows = false;
  // Lines with only a first cell wait here, since they are a footer if no wider row follows.
  const narrow: Line[] = [];
  const records: AsyncIterable<{ record: string[]; info: { lines: number } }> = parser;
  for await (const { record: cells, info } of records) {
    const line = { place: `:${info.lines}`, cells, followsBlank };
    const isNarrow = cells.every((cell, at) => at === 0 || isBlank(cell));
    if (header.length === 0) header = cells;
    else if (cells.every(isBlank)) followsBlank = true;
    else if (cells.every((cell, at) => cell === header[at])) continue;
    else if (isRule(cells) || (isNarrow && isFence(cells[0] ?? '')))
      onRow({ place: line.place, leftOut: MARKUP });
    else if (isNarrow && hasWideRows && narrow.length < MAX_FOOTER_LINES) narrow.push(line);
    else {
      for (const waiting of narrow.splice(0)) onRow(rowOf(waiting, header, delimiter));
      onRow(rowOf(line, header, delimiter));
      hasWideRows = !isNarrow;
      followsBlank = false;
    }
  }
  for (const line of narrow) onRow(footerOf(line, header) ?? rowOf(line, header, delimiter));
}

function isRule(cells: string[]): boolean {
  return cells.every((cell) => /^\s*(:?(-{3,}|={3,}):?\s*)?$/.test(cell));
}

function rowOf({ place, cells }: Line, header: string[], delimiter: string): RawRow {
  if (cells.slice(header.length).every(isBlank)) {
    // `Object.fromEntries` takes several times as long, which shows in a trace of millions of rows.
    const data: Record<string, string | undefined> = {};
    for (const [at, column] of header.entries()) data[column] = cells[at];
    return { place, data };
  }
  return {
    place,
    problem: `it has ${cells.length} fields, and the header ${header.length}. Put text that holds "${delimiter}" in quotes.`,
  };
}

function footerOf({ place, cells, followsBlank }: Line, header: string[]): RawRow | undefined {
  // A cell without a word is the start of a row that was cut short.
  if (!/\p{L}{3}/u.test(cells[0] ?? '')) return undefined;
  if (columnsAmong(header).prompt !== header[0])
    return { place, leftOut: 'stood after the data, like a footer' };
  if (!followsBlank && cells.length >= header.length) return undefined;
  return {
    place,
    problem:
      'it ends the file and has only its first cell, so it may be a footer. Remove it, or write it like the rows above.',
  };
}
