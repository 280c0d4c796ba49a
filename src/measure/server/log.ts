/** Stores a process's output without secrets, watches it for patterns, and keeps its last lines. */

import { now } from '../../core/base/clock.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import type { Redactor } from '../../core/base/redact.ts';
import { printable } from '../../core/format/text.ts';
import type { LogFile } from '../../core/store/run-folder.ts';
import { FirstError } from './first-error.ts';

const TAIL_LINES = 20;
const MAX_SHOWN_LENGTH = 400;
const MAX_LINE_LENGTH = 64 * 1024;
/** This much of an overlong line waits for the next read, since it may end in the start of a secret. */
const HELD_LENGTH = 4096;

export class Log {
  readonly #file: LogFile;
  readonly #secrets: Redactor;
  readonly #privateTexts: (() => Iterable<string>) | undefined;
  readonly #watchers = new Map<(line: string) => boolean, (line: string) => void>();
  readonly #firstError = new FirstError();
  #tail: string[] = [];
  #unfinished = '';

  constructor(file: LogFile, secrets: Redactor, privateTexts?: () => Iterable<string>) {
    this.#privateTexts = privateTexts;
    this.#file = file;
    this.#secrets = secrets;
  }

  /** The path of the log file, relative to the run's folder. */
  get name(): string {
    return this.#file.name;
  }

  /** Calls back with the first line that matches. */
  watch(matches: (line: string) => boolean, onMatch: (line: string) => void): void {
    this.#watchers.set(matches, onMatch);
  }

  write(text: string): void {
    // A progress bar ends its lines with a carriage return alone.
    const lines = (this.#unfinished + text).split(/\r\n?|\n/);
    this.#unfinished = lines.pop() ?? '';
    if (this.#unfinished.length > MAX_LINE_LENGTH) {
      const cut = this.#safeCutIn(this.#unfinished);
      lines.push(this.#unfinished.slice(0, cut));
      this.#unfinished = this.#unfinished.slice(cut);
    }

    for (const [matches, onMatch] of this.#watchers) {
      const found = [...lines, this.#unfinished].find((line) => line && matches(printable(line)));
      if (found === undefined) continue;
      this.#watchers.delete(matches);
      onMatch(this.#shown(found));
    }
    // Only whole lines are written, since a secret can be split between two reads.
    if (lines.length > 0) this.#file.write(this.#secrets.redact(`${lines.join('\n')}\n`));
    const filled = lines.filter((line) => line.trim());
    for (const line of filled) this.#firstError.read(line, printable(line), now());
    this.#tail = [...this.#tail, ...filled].slice(-TAIL_LINES);
  }

  get hasError(): boolean {
    return this.#firstError.lines.length > 0;
  }

  /** Takes the errors so far for harmless, so that none is quoted as the cause of a later crash. */
  forgetErrors(): void {
    this.#firstError.forget();
  }

  /** A line that is not finished is left out, since it may end in the start of a secret. */
  lastLine(): string {
    return this.#shown(this.#tail.at(-1) ?? '');
  }

  tail(): string[] {
    return this.lastOf([...this.#tail, this.#unfinished]);
  }

  /** Gives the last few of these lines, as they may be shown. */
  lastOf(lines: string[]): string[] {
    return lines
      .filter((line) => line.trim())
      .slice(-TAIL_LINES)
      .map((line) => this.#shown(line));
  }

  /** Quotes the last lines of the log for an error message, after its first error if they lack that. */
  describeEnd(): string {
    const lines = this.tail();
    if (lines.length === 0) return 'It printed nothing.';
    const quote = (part: string, quoted: string[]): string =>
      `The ${part} ${this.name}:\n${this.quotable(quoted.join('\n'))}`;

    const error = this.lastOf(this.#firstError.lines);
    const end = quote('end of', lines);
    return error.every((line) => lines.includes(line))
      ? end
      : `${quote('first error in', error)}\n${end}`;
  }

  /**
   * A server may log its prompts. They stay in the log file, but must not be quoted in a finding.
   */
  quotable(lines: string): string {
    return this.#privateTexts ? withoutQuotes(lines, this.#privateTexts()) : lines;
  }

  close(): void {
    if (this.#unfinished) this.write('\n');
    this.#file.close();
  }

  #safeCutIn(line: string): number {
    const cut = line.length - HELD_LENGTH;
    const secret = this.#secrets.spansIn(line).find(({ start, end }) => start < cut && cut < end);
    return secret?.end ?? cut;
  }

  #shown(line: string): string {
    return printable(this.#secrets.redact(line)).trimEnd().slice(0, MAX_SHOWN_LENGTH);
  }
}
