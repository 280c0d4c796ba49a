/** A view as text for a terminal. */
import type { styleText } from 'node:util';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { printable } from '../base/format.ts';
import type { Finding, Verdict } from '../schema/run.ts';
import type { Section } from './view.ts';

export type Style = Parameters<typeof styleText>[0];

export interface Screen {
  width: number;
  paint(style: Style, text: string): string;
}

export const COLOURS: Record<Verdict | Finding['severity'], Style> = {
  valid: 'green',
  note: 'dim',
  suspect: 'yellow',
  invalid: 'red',
  failed: 'red',
};

const GAP = '  ';
const MAX_PROSE_WIDTH = 100;

export function renderText(sections: Section[], screen: Screen): string {
  const blocks = sections.flatMap((section) => [
    [
      screen.paint('bold', printable(section.title)),
      ...section.about.map((line) => screen.paint('dim', printable(line))),
    ].join('\n'),
    renderTable(section, screen),
    ...section.findings.map((finding) => renderFinding(finding, screen)),
  ]);
  return blocks.join('\n\n');
}

function renderTable({ columns, rows }: Section, screen: Screen): string {
  let shown = columns.map((column, index) => {
    const texts = [column.label, column.detail, ...rows.map((row) => row.values[index] ?? '')];
    const lines = texts.map(printable);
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
  const body = rows.map(({ verdict }, row) => {
    const texts = textsAt(row + 2);
    return [...texts.slice(0, -1), screen.paint(COLOURS[verdict], verdict)].join(GAP);
  });
  return [
    screen.paint('bold', textsAt(0).join(GAP).trimEnd()),
    screen.paint('dim', textsAt(1).join(GAP).trimEnd()),
    ...body,
  ].join('\n');
}

function renderFinding(finding: Section['findings'][number], screen: Screen): string {
  const { severity, code, where, message } = finding;
  const heading = `${screen.paint(COLOURS[severity], severity)} ${printable(`${code} (${where})`)}`;
  const prose = wrapAnsi(printable(message), Math.min(screen.width, MAX_PROSE_WIDTH) - GAP.length);
  return `${heading}\n${prose.replace(/^/gm, GAP)}`;
}
