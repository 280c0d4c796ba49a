/** Reduces a server's log to the kinds of line that it holds, in a form that may be shared. */

import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { uniq, uniqBy } from 'es-toolkit';
import { excerpt, printable } from '../../core/format/text.ts';
import { type LogPatterns, MAX_LOG_PATTERNS } from '../../core/schema/server-report.ts';

/** The parts of one process's log file that belong to a trial, as offsets in bytes. */
export interface LogSpans {
  path: string;
  readyAt: number;
  trialFrom: number;
  trialTo: number;
  /** Takes secrets and a dataset's text out of these lines. */
  quotable(lines: string): string;
}

const MAX_SPAN_BYTES = 4 * 2 ** 20;
const MAX_LINE_LENGTH = 400;
const MAX_PATTERN_LENGTH = 160;

/** Python's loggers name a level near the start. llama.cpp and glog give its initial. */
const WARNING = /^.{0,60}\b(WARN(ING)?|ERROR|CRITICAL|[A-Z]\w+Warning)\b|^([\d.]+ )?[WE](\d{4})? /;

const VARYING: [RegExp, string][] = [
  [/(?<![\w/])(?:\w+:\/\/|[.~]{0,2}\/)[^\s"',;)\]]+/g, 'PATH'],
  [/\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b/g, '0'],
  // An id is a long word with a digit in it, or one of only hexadecimal letters.
  [/\b(?:(?=[a-z]*\d)[a-z\d]{7,}|[a-f]{7,}|0x[\da-f]+)\b/gi, '0'],
  [/\b[\da-f]{1,8}(?:-[\da-f]{4}){3}\b/gi, '0'],
  [/(?<![a-z])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\b(?:inf|nan)\b/gi, '0'],
  // A date, a time, an address or a list of numbers becomes one mark, however many parts it has.
  [/\b0+(?:[-+:.,/T ]+0+)*/g, '#'],
  [/(?<=#)[.:]\d+/g, ''],
  // A progress bar is drawn anew at each step.
  [/[\u2580-\u259f]+|([.=#*-])\1{2,}/g, ' '],
];

export function patternOf(line: string): string {
  const pattern = VARYING.reduce(
    (own, [varying, mark]) => own.replace(varying, mark),
    // A stamp such as 2026-01-02T03:04:05Z has letters between its numbers.
    line.replace(/(?<=\d)T(?=\d\d:)/, ' '),
  );
  return excerpt(pattern, MAX_PATTERN_LENGTH);
}

/**
 * The files are already free of known secrets. A server may log replies, and those reveal a private
 * prompt without quoting it, so of a trial that `isPrivate` only warnings and errors are kept.
 * `shareable` maps each pattern that the run has seen to its form without a dataset's text, so that
 * a large dataset is not searched again after every trial.
 */
export async function readPatterns(
  all: LogSpans[],
  isPrivate: boolean,
  shareable: Map<string, string>,
): Promise<LogPatterns> {
  const patterns: string[] = [];
  let isPartial = false;
  for (const { path, readyAt, trialFrom, trialTo, quotable } of all) {
    const inTrial = await linesIn(path, trialFrom, trialTo);
    const examples = uniqBy(
      [
        ...(await linesIn(path, 0, readyAt)),
        ...inTrial.filter((line) => !isPrivate || WARNING.test(line)),
      ],
      patternOf,
    );
    const kept = examples.slice(0, MAX_LOG_PATTERNS);
    isPartial ||=
      Math.max(readyAt, trialTo - trialFrom) > MAX_SPAN_BYTES || kept.length < examples.length;

    // Quotations are looked for in the lines, since a pattern no longer has the digits of one.
    const unseen = kept.filter((line) => !shareable.has(patternOf(line)));
    const cleaned = unseen.length > 0 ? quotable(unseen.join('\n')).split('\n') : [];
    for (const [at, line] of unseen.entries())
      shareable.set(patternOf(line), patternOf(cleaned[at] ?? ''));
    patterns.push(...kept.map((line) => shareable.get(patternOf(line)) ?? ''));
  }
  const always = uniq(patterns).filter((pattern) => /\p{L}/u.test(pattern));
  return {
    always: always.slice(0, MAX_LOG_PATTERNS),
    sometimes: [],
    is_partial: isPartial || always.length > MAX_LOG_PATTERNS || undefined,
  };
}

async function linesIn(path: string, start: number, end: number): Promise<string[]> {
  if (end <= start) return [];
  const last = Math.min(end, start + MAX_SPAN_BYTES) - 1;
  const lines = (await text(createReadStream(path, { start, end: last }))).split('\n');
  // What follows the last line break is nothing, or a line that was cut.
  return uniq(lines.slice(0, -1)).map((line) => printable(line.slice(0, MAX_LINE_LENGTH)));
}
