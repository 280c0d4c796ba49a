/** Renders sections as text for a terminal. */

import type { styleText } from 'node:util';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { printable } from '../../core/format/text.ts';
import type { Note, Section, Tone } from '../tables/section.ts';

type Style = Parameters<typeof styleText>[0];

export interface Screen {
  width: number;
  paint(style: Style, text: string): string;
}

const COLOURS: Record<Tone, Style> = { good: 'green', quiet: 'dim', warn: 'yellow', bad: 'red' };

const GAP = '  ';
const MAX_PROSE_WIDTH = 100;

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

function wrapped(prose: string, { width }: Screen, indent = 0): string {
  return wrapAnsi(prose, Math.min(width, MAX_PROSE_WIDTH) - indent);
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

function renderTable({ columns, rows }: Section, screen: Screen): string {
  if (rows.length === 0) return '';
  let shown = columns.map((column, index) => {
    const texts = [column.label, column.detail, ...rows.map((row) => row.values[index] ?? '')];
    const lines = texts.map((text) => printable(text).replaceAll('\n', ' '));
    return { ...column, lines, width: Math.max(...lines.map((line) => stringWidth(line))) };
  });

  const droppable = shown
    .filter((column) => column.dropOrder !== undefined)
    .sort((a, b) => (a.dropOrder ?? 0) - (b.dropOrder ?? 0));
  for (const dropped of droppable) {
    const width = shown.reduce((sum, column) => sum + GAP.length + column.width, -GAP.length);
    if (width > screen.width) shown = shown.filter((column) => column !== dropped);
  }

  const textsAt = (line: number): string[] =>
    shown.map(({ lines, width, isNumeric }) => {
      const text = lines[line] ?? '';
      const padding = ' '.repeat(width - stringWidth(text));
      return isNumeric ? padding + text : text + padding;
    });
  const body = rows.map(({ tone }, row) => {
    const texts = textsAt(row + 2);
    const last = texts.pop()?.trimEnd() ?? '';
    return [...texts, tone ? screen.paint(COLOURS[tone], last) : last].join(GAP);
  });
  const details = textsAt(1).join(GAP).trimEnd();
  return [
    screen.paint('bold', textsAt(0).join(GAP).trimEnd()),
    ...(details ? [screen.paint('dim', details)] : []),
    ...body,
  ].join('\n');
}

function renderNote({ tone, label, heading, message }: Note, screen: Screen): string {
  const [prose = '', ...verbatim] = printable(message).split('\n');
  if (!heading)
    return [`${screen.paint('bold', `${label}:`)} ${prose}`, ...verbatim].join(`\n${GAP}`);
  const body = [
    ...(prose ? [wrapped(prose, screen, GAP.length)] : []),
    ...verbatim.map((line) => (prose ? GAP + line : line)),
  ];
  const title = `${screen.paint(COLOURS[tone], label)} ${printable(heading)}`;
  return `${title}\n${body.join('\n').replace(/^/gm, GAP)}`;
}
