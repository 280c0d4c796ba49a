/** Renders sections as text for a terminal. */

import type { styleText } from 'node:util';
import { compact, maxBy, range, sortBy, sumBy } from 'es-toolkit';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { printable } from '../../core/format/text.ts';
import type { Column, Note, Section, Tone } from '../tables/section.ts';

type Style = Parameters<typeof styleText>[0];

export interface Screen {
  width: number;
  paint(style: Style, text: string): string;
}

const COLOURS: Record<Tone, Style> = { good: 'green', quiet: 'dim', warn: 'yellow', bad: 'red' };

const GAP = '  ';
const MAX_PROSE_WIDTH = 100;
const MIN_WRAPPED_WIDTH = 8;

export function renderText(sections: Section[], screen: Screen): string {
  const blocks = sections.flatMap((section) => [
    [
      renderTitle(section, screen),
      ...section.about.map((line) => screen.paint('dim', printable(line))),
    ].join('\n'),
    renderTable(section, screen),
    ...section.notes.map((note) => renderNote(note, screen)),
  ]);
  return blocks.filter(Boolean).join('\n\n');
}

function renderTitle({ title, tone = 'quiet' }: Section, screen: Screen): string {
  const text = screen.paint('bold', printable(title));
  return tone === 'quiet' ? text : screen.paint(COLOURS[tone], text);
}

/** The lines are not wrapped, so that a log can be searched for them and a command can be copied. */
export function renderEnding(section: Section, screen: Screen): string {
  const notes = section.notes.map((note) => renderNote(note, screen));
  return [renderTitle(section, screen), ...notes].join('\n');
}

interface ShownColumn extends Column {
  /** These are its label, its detail, and its value in each row. */
  texts: string[];
  width: number;
}

function widthOf(columns: ShownColumn[]): number {
  return sumBy(columns, ({ width }) => GAP.length + width) - GAP.length;
}

/** Drops the columns that may go, the empty ones first, and then narrows the widest columns of words. */
function fitted(columns: ShownColumn[], room: number): ShownColumn[] {
  const droppable = sortBy(
    columns.filter(({ dropOrder }) => dropOrder !== undefined),
    [({ texts }) => Number(texts.slice(2).some((text) => text !== '-')), 'dropOrder'],
  );
  let shown = columns;
  for (const dropped of droppable)
    if (widthOf(shown) > room) shown = shown.filter((column) => column !== dropped);

  const worded = shown.filter(({ isNumeric }) => !isNumeric);
  for (let excess = widthOf(shown) - room; excess > 0; excess--) {
    const widest = maxBy(worded, ({ width }) => width);
    if (!widest || widest.width <= MIN_WRAPPED_WIDTH) break;
    widest.width--;
  }
  return shown;
}

function renderTable({ columns, rows }: Section, screen: Screen): string {
  if (rows.length === 0) return '';
  const measured = columns.map((column, index): ShownColumn => {
    const given = [column.label, column.detail, ...rows.map((row) => row.values[index] ?? '')];
    const texts = given.map((text) => printable(text).replaceAll('\n', ' '));
    return { ...column, texts, width: Math.max(...texts.map((text) => stringWidth(text))) };
  });
  const shown = fitted(measured, screen.width);

  /** Gives the padded texts of each line that a row takes. */
  const linesAt = (row: number): string[][] => {
    const pieces = shown.map(({ texts: { [row]: text = '' }, width }) =>
      stringWidth(text) > width ? wrapAnsi(text, width, { hard: true }).split('\n') : [text],
    );
    return range(Math.max(...pieces.map(({ length }) => length))).map((line) =>
      shown.map(({ width, isNumeric }, at) => {
        const text = pieces[at]?.[line] ?? '';
        const padding = ' '.repeat(Math.max(0, width - stringWidth(text)));
        return isNumeric ? padding + text : text + padding;
      }),
    );
  };
  const heading = (row: number, style: Style): string[] =>
    compact(linesAt(row).map((texts) => texts.join(GAP).trimEnd())).map((line) =>
      screen.paint(style, line),
    );
  const body = rows.flatMap(({ tone }, row) =>
    linesAt(row + 2).map((texts) => {
      const last = texts.pop()?.trimEnd() ?? '';
      return [...texts, tone && last ? screen.paint(COLOURS[tone], last) : last]
        .join(GAP)
        .trimEnd();
    }),
  );
  return [...heading(0, 'bold'), ...heading(1, 'dim'), ...body].join('\n');
}

function renderNote({ tone, label, heading, message }: Note, screen: Screen): string {
  const [prose = '', ...verbatim] = printable(message).split('\n');
  if (!heading)
    return [`${screen.paint('bold', `${label}:`)} ${prose}`, ...verbatim].join(`\n${GAP}`);
  const body = [
    ...(prose ? [wrapAnsi(prose, Math.min(screen.width, MAX_PROSE_WIDTH) - GAP.length)] : []),
    ...verbatim.map((line) => (prose ? GAP + line : line)),
  ];
  const title = `${screen.paint(COLOURS[tone], label)} ${printable(heading)}`;
  return `${title}\n${body.join('\n').replace(/^/gm, GAP)}`;
}
