/** Recognises the column names of common datasets, and reads values as spreadsheets save them. */

import { UsageError } from '../../../core/base/errors.ts';
import { isTooDeep, TOO_DEEP } from '../../../core/base/json.ts';
import { excerpt } from '../../../core/format/text.ts';

/** Each field's column names, in order of preference, in lower case and without punctuation. */
const NAMES = {
  date: ['date'],
  inputTokens: [
    'inputlength',
    'contexttokens',
    'requesttokens',
    'inputtokens',
    'prompttokens',
    'promptlen',
    'numprefilltokens',
    'isl',
  ],
  outputTokens: [
    'outputlength',
    'generatedtokens',
    'responsetokens',
    'outputtokens',
    'completiontokens',
    'maxcompletiontokens',
    'maxtokens',
    'outputlen',
    'decodetokens',
    'numdecodetokens',
    'osl',
  ],
  blocks: ['hashids'],
  prompt: ['prompt', 'text', 'texts', 'textinput', 'question', 'instruction', 'input'],
  system: ['system', 'systemprompt'],
  /** Alpaca and Dolly keep the text that a prompt refers to in a column of its own. */
  context: ['context', 'input'],
  reply: ['completion', 'response', 'output', 'answer'],
  messages: ['messages', 'conversations', 'conversation'],
  turns: ['turns'],
  tools: ['tools'],
  images: [
    'images',
    'image',
    'imageurls',
    'imageurl',
    'imagefiles',
    'imagefile',
    'imagepaths',
    'imagepath',
  ],
  session: ['sessionid'],
  delay: ['delay'],
  body: ['body'],
} as const;

export type Field = keyof typeof NAMES;

/** The column that holds each field. */
export type Columns = Partial<Record<Field, string>>;

export function plainName(column: string): string {
  return column.toLowerCase().replace(/[^a-z\d]/g, '');
}

export function columnsAmong(names: string[]): Columns {
  const byPlainName = new Map(names.map((name) => [plainName(name), name]));
  const columns: Columns = {};
  for (const [field, spellings] of Object.entries(NAMES)) {
    const spelling = spellings.find((name) => byPlainName.has(name));
    if (spelling) columns[field as Field] = byPlainName.get(spelling);
  }
  return columns;
}

/** Works something out from a row's keys, and reuses it, since nearly every row has the keys of the one before. */
export function byKeys<T>(workOut: (names: string[]) => T): (row: object) => T {
  let last: { names: string[]; result: T } | undefined;
  return (row) => {
    const names = Object.keys(row);
    if (names.length !== last?.names.length || names.some((name, at) => name !== last?.names[at]))
      last = { names, result: workOut(names) };
    return last.result;
  };
}

export function holdsPrompts({ inputTokens, prompt, messages, turns, body }: Columns): boolean {
  return [inputTokens, prompt, messages, turns, body].some((column) => column !== undefined);
}

export function mayHoldOutputLengths(column: string): boolean {
  return /^(out|.*(out|gen|complet|respon|repl|answer|decod|new).*(tok|len).*|.*(tok|len).*(out|gen).*)$/.test(
    plainName(column),
  );
}

export const KNOWN_COLUMNS =
  'prompt, text, messages, conversations, input_length, ContextTokens or "Request tokens"';

export function isBlank(value: unknown): boolean {
  return (
    value === undefined || value === null || (typeof value === 'string' && value.trim() === '')
  );
}

export function quoted(value: unknown): string {
  return excerpt(JSON.stringify(typeof value === 'bigint' ? String(value) : value) ?? '', 60);
}

const MAX_TOKENS = 100_000_000;
const NUMERAL = /^\d+(([.,]\d+)?e\+?\d+)?$/i;

/**
 * A spreadsheet may write 1234 as 1,234 or 1.234 or 1 234 or 1234.0 or 1.234E+03. A value like
 * 1.000 could be 1 or 1000, so it is refused.
 */
export function countOf(value: unknown, column: string | undefined): number {
  const text = typeof value === 'number' ? '' : String(value).trim();
  const isGrouped = /^\d{1,3}([,.'\s]\d{3})+([.,]0{1,2})?$/.test(text) && !/^\d+\.000$/.test(text);
  const digits = isGrouped ? text.replace(/[.,]0{1,2}$|\D/g, '') : text.replace(/[.,]0{1,2}$/, '');
  const count =
    typeof value === 'number'
      ? value
      : NUMERAL.test(digits)
        ? Number(digits.replace(',', '.'))
        : Number.NaN;
  if (Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS) return count;
  throw new UsageError(
    `${column} is ${isBlank(value) ? 'missing' : `${quoted(value)}, and not a count of tokens`}.`,
  );
}

/** In a CSV file, a list is written as JSON in one cell. */
export function listOf(value: unknown, column: string | undefined): unknown[] {
  if (typeof value === 'string' && isTooDeep(value))
    throw new UsageError(`in ${column}, ${TOO_DEEP}.`);
  let list = value;
  try {
    if (typeof value === 'string') list = JSON.parse(value);
  } catch {
    // Reported below.
  }
  if (Array.isArray(list)) return list;
  throw new UsageError(`${column} is ${quoted(value)}, and not a list.`);
}
