/** Renders sections as GitHub-flavoured Markdown. */

import { printable } from '../../core/format/text.ts';
import type { Note, Section, Tone } from '../tables/section.ts';

const MARKS: Record<Tone, string> = { good: '✅ ', quiet: '', warn: '⚠️ ', bad: '❌ ' };

export function renderMarkdown(sections: Section[]): string {
  const blocks = sections.flatMap((section) => [
    `## ${MARKS[section.tone ?? 'quiet']}${escapeMarkdown(section.title)}`,
    section.about.map((line) => `- ${escapeMarkdown(line)}`).join('\n'),
    renderTable(section),
    ...section.notes.map(renderNote),
  ]);
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

/**
 * Escapes Markdown, and inserts a word joiner so that GitHub does not link a mention, an issue
 * number or a URL.
 */
export function escapeMarkdown(text: string): string {
  return printable(text)
    .replace(/\s+/g, ' ')
    .replace(/[\\`*[\]<>|~&$]|(?<![a-z\d])_|_(?![a-z\d])|^[-+#]|(?<=^\d+)[.)](?= )/gi, '\\$&')
    .replace(/@(?=\w)|#(?=\d)|:(?=\/\/)|www(?=\.)/gi, '$&&#8288;');
}

function renderTable({ columns, rows }: Section): string {
  if (rows.length === 0) return '';
  const lines = [
    columns.map(({ label, detail }) => escapeMarkdown(`${label} ${detail}`.trim())),
    columns.map(({ isNumeric }) => (isNumeric ? '--:' : ':--')),
    ...rows.map(({ values, tone }) =>
      values.map(
        (value, index) =>
          (tone && index === values.length - 1 ? MARKS[tone] : '') + escapeMarkdown(value),
      ),
    ),
  ];
  return lines.map((texts) => `| ${texts.join(' | ')} |`).join('\n');
}

export function renderNote({ tone, label, heading, message }: Note): string {
  const [prose = '', ...verbatim] = printable(message).split('\n');
  const title = `**${escapeMarkdown(label)}**${heading && ` ${escapeMarkdown(heading)}`}`;
  const paragraph = `${MARKS[tone]}${title}: ${escapeMarkdown(prose)}`;
  return verbatim.length > 0 ? `${paragraph}\n\n${renderVerbatim(verbatim.join('\n'))}` : paragraph;
}

/** The block is indented instead of fenced, so that no text in it can close it early. */
export function renderVerbatim(text: string): string {
  return printable(text).replace(/^/gm, '    ');
}
