const QUOTE = 34;
const BACKSLASH = 92;
const SPACE = 32;

/**
 * Nearly every event of a stream is the one before it with other text and other digits. Seeing
 * that in the raw bytes takes a fraction of the time that decoding and parsing them does.
 */
export class EventPattern {
  /** Where the text of the last match lies in the bytes that were matched. */
  textStart = 0;
  textEnd = 0;
  /** Whether a match has had other digits, such as a running count of tokens. */
  hasNewDigits = false;

  /** The event up to its text, and from the end of it. They take on each match's digits. */
  readonly #before: Buffer;
  readonly #after: Buffer;

  private constructor(before: string, after: string) {
    this.#before = Buffer.from(before);
    this.#after = Buffer.from(after);
  }

  /** `data` is an event's JSON, and `text` the only output that it carries. */
  static of(data: string, text: string): EventPattern | undefined {
    const literal = JSON.stringify(text);
    const at = data.indexOf(literal);
    const isValue = data[at - 1] === ':' || data.startsWith(': ', at - 2);
    if (at < 0 || !isValue || data.includes(literal, at + 1) || data.includes('\n'))
      return undefined;

    const after = data.slice(at + literal.length);
    return new EventPattern(`data: ${data.slice(0, at)}"`, `"${after}\n\n`);
  }

  /** The end of the event at `start` if it fits and has text without escapes, or else -1. */
  match(bytes: Buffer, start: number, end: number): number {
    const before = this.#before;
    const after = this.#after;
    const textStart = start + before.length;

    let textEnd = textStart;
    for (; textEnd < end && bytes[textEnd] !== QUOTE; textEnd++) {
      if (bytes[textEnd] === BACKSLASH || (bytes[textEnd] as number) < SPACE) return -1;
    }
    if (textEnd === textStart || textEnd + after.length > end) return -1;

    const newDigits = countNewDigits(before, bytes, start) + countNewDigits(after, bytes, textEnd);
    if (newDigits === Number.POSITIVE_INFINITY) return -1;
    if (newDigits > 0) {
      for (let at = 0; at < before.length; at++) before[at] = bytes[start + at] as number;
      for (let at = 0; at < after.length; at++) after[at] = bytes[textEnd + at] as number;
      this.hasNewDigits = true;
    }

    this.textStart = textStart;
    this.textEnd = textEnd;
    return textEnd + after.length;
  }

  /** The JSON of the last match, without its text. */
  get data(): string {
    return `${this.#before}${this.#after}`.slice('data: '.length);
  }
}

/** Infinite if the bytes differ from the pattern in anything but one digit for another. */
function countNewDigits(pattern: Buffer, bytes: Buffer, start: number): number {
  let count = 0;
  for (let at = 0; at < pattern.length; at++) {
    const expected = pattern[at] as number;
    const actual = bytes[start + at] as number;
    if (expected === actual) continue;
    if (!isDigit(expected) || !isDigit(actual)) return Number.POSITIVE_INFINITY;
    count++;
  }
  return count;
}

function isDigit(byte: number): boolean {
  return byte >= 48 && byte <= 57;
}
