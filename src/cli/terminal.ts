import { styleText } from 'node:util';
import { printable } from '../core/format/text.ts';
import type { Judged } from '../judge/outcome.ts';
import type { Screen } from '../report/render/text.ts';
import { type Note, type Section, section } from '../report/tables/section.ts';

/** A log or a file is read at about this width. */
const DEFAULT_WIDTH = 100;

export function screenOf(stream: NodeJS.WriteStream): Screen {
  const hasColours = stream.isTTY && stream.hasColors();
  return {
    width: (stream.isTTY && stream.columns) || DEFAULT_WIDTH,
    paint: (style, text) => (hasColours ? styleText(style, text, { validateStream: false }) : text),
  };
}

export function printJson(document: object): void {
  process.stdout.write(`${JSON.stringify(document, null, 2)}\n`);
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export async function printSections(sections: Section[]): Promise<void> {
  // This is loaded late, because the library that measures text widths takes longer to import than
  // all the rest.
  const { renderText } = await import('../report/render/text.ts');
  print(renderText(sections, screenOf(process.stdout)));
}

export function warn(message: string): void {
  process.stderr.write(`tokendyno: ${printable(message)}\n`);
}

const MAX_OTHER_CAUSES = 3;

/** Ends a command with its verdict and what to do, on stderr, and resolves to the exit code. */
export async function announce(judged: Judged, folder?: string): Promise<number> {
  const { conclude } = await import('../judge/outcome.ts');
  const { adviceNotes, answerOf } = await import('../report/tables/answer.ts');
  const { renderEnding } = await import('../report/render/text.ts');
  const answer = answerOf({ cells: [], ...judged });
  const others = answer.also
    .slice(0, MAX_OTHER_CAUSES)
    .map((clause): Note => ({ tone: 'bad', label: 'Also', heading: '', message: `${clause}.` }));
  const notes = adviceNotes(answer, folder).toSpliced(-1, 0, ...others);
  const ending = section(answer.headline, { tone: answer.tone, notes });
  process.stderr.write(`\n${renderEnding(ending, screenOf(process.stderr))}\n`);
  return conclude(judged).exit_code;
}
