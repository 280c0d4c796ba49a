const QUOTE = 34;
const BACKSLASH = 92;
const SPACE = 32;
const LESS_THAN = 60;

const INDEX_KEY = Buffer.from('"index":');

/** This exceeds any count of digits, and twice it is still a small integer to V8. */
const MISMATCH = 2 ** 28;

/** A thread reads into one buffer, so one view of it serves every stream. */
let read: { bytes?: Buffer; view: DataView } = { view: viewOf(Buffer.alloc(0)) };

/**
 * Nearly every event of a stream differs from the previous one only in its text and some digits.
 * Matching such an event in the raw bytes takes a fraction of the time of decoding and parsing it.
 */
export class EventPattern {
  /** Where the text of the last match lies in the bytes that were matched. */
  textStart = 0;
  textEnd = 0;
  /** The text of the last match if it has escapes, since its bytes are then not the text. */
  unescaped: string | undefined;
  /** Whether a matched event had different digits, as a running count of tokens does. */
  hasNewDigits = false;

  /** The event's bytes without its text. Each match overwrites the digits with its own. */
  readonly #bytes: Buffer;
  readonly #shape: DataView;
  readonly #textAt: number;
  /** Where the shape has the choice's index, which is the one digit that may not differ, or -1. */
  readonly #indexAt: number;

  private constructor(before: string, after: string) {
    this.#bytes = Buffer.from(before + after);
    this.#shape = viewOf(this.#bytes);
    this.#textAt = Buffer.byteLength(before);
    this.#indexAt = indexDigitIn(this.#bytes);
  }

  /** `data` is an event's JSON, `text` the only output that it carries, and `name` its name if it has one. */
  static of(data: string, text: string, name?: string): EventPattern | undefined {
    const literal = JSON.stringify(text);
    const at = data.indexOf(literal);
    const isValue = data[at - 1] === ':' || data.startsWith(': ', at - 2);
    if (at < 0 || !isValue || data.includes(literal, at + 1) || data.includes('\n'))
      return undefined;

    const after = data.slice(at + literal.length);
    const nameLine = name === undefined ? '' : `event: ${name}\n`;
    return new EventPattern(`${nameLine}data: ${data.slice(0, at)}"`, `"${after}\n\n`);
  }

  /**
   * Returns where the event at `start` ends. It returns -1 if the event does not match, or if its
   * text may have a tag.
   */
  match(bytes: Buffer, start: number, end: number): number {
    const shape = this.#shape;
    const textAt = this.#textAt;
    const afterLength = this.#bytes.length - textAt;
    const textStart = start + textAt;

    let textEnd = textStart;
    let hasEscapes = false;
    for (; textEnd < end && bytes[textEnd] !== QUOTE; textEnd++) {
      const byte = bytes[textEnd] as number;
      if (byte === LESS_THAN || byte < SPACE) return -1;
      if (byte === BACKSLASH) {
        hasEscapes = true;
        textEnd++;
      }
    }
    if (textEnd === textStart || textEnd + afterLength > end) return -1;

    if (read.bytes !== bytes) read = { bytes, view: viewOf(bytes) };
    const newDigits =
      countNewDigits(shape, 0, textAt, read.view, start) +
      countNewDigits(shape, textAt, afterLength, read.view, textEnd);
    if (newDigits >= MISMATCH) return -1;
    const unescaped = hasEscapes ? stringIn(bytes, textStart - 1, textEnd + 1) : undefined;
    if (hasEscapes && (unescaped === undefined || unescaped.includes('<'))) return -1;
    if (newDigits > 0) {
      const indexAt = this.#indexAt;
      const index = bytes[indexAt < textAt ? start + indexAt : textEnd + indexAt - textAt];
      if (indexAt >= 0 && index !== shape.getUint8(indexAt)) return -1;
      bytes.copy(this.#bytes, 0, start, textStart);
      bytes.copy(this.#bytes, textAt, textEnd, textEnd + afterLength);
      this.hasNewDigits = true;
    }

    this.textStart = textStart;
    this.textEnd = textEnd;
    this.unescaped = unescaped;
    return textEnd + afterLength;
  }

  /** The JSON of the last match, without its text. */
  get data(): string {
    return this.#bytes.toString('utf8', this.#bytes.indexOf('{'));
  }
}

/** Reads a JSON string, or returns undefined if one of its escapes is malformed. */
function stringIn(bytes: Buffer, start: number, end: number): string | undefined {
  try {
    return JSON.parse(bytes.toString('utf8', start, end));
  } catch {
    return undefined;
  }
}

/** Returns where the last digit of the first `index` is, or -1. */
function indexDigitIn(event: Buffer): number {
  const keyAt = event.indexOf(INDEX_KEY);
  if (keyAt < 0) return -1;
  let at = keyAt + INDEX_KEY.length;
  while (isDigit(event[at + 1] ?? 0)) at++;
  return at;
}

function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Counts the digits that differ from the shape. Any other difference returns `MISMATCH`. */
function countNewDigits(
  shape: DataView,
  from: number,
  length: number,
  view: DataView,
  start: number,
): number {
  let count = 0;
  for (let at = 0; at < length; at += 8) {
    // Eight bytes are compared at once, as a float. NaN never equals itself, so bytes that
    // encode it fall through to the loop below.
    const word = Math.min(at, length - 8);
    if (word >= 0 && shape.getFloat64(from + word, true) === view.getFloat64(start + word, true))
      continue;

    for (let byte = at; byte < Math.min(at + 8, length); byte++) {
      const expected = shape.getUint8(from + byte);
      const actual = view.getUint8(start + byte);
      if (expected === actual) continue;
      if (!isDigit(expected) || !isDigit(actual)) return MISMATCH;
      count++;
    }
  }
  return count;
}

function isDigit(byte: number): boolean {
  return byte >= 48 && byte <= 57;
}
