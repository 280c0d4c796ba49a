/** Shows what `verify` found in each cell's answers. */

import { compact, sumBy } from 'es-toolkit';
import { formatCount, formatDuration, formatPercent, plural } from '../../core/format/numbers.ts';
import { cellInWords } from '../../core/format/words.ts';
import type { Cell } from '../../core/schema/run.ts';
import {
  catchesOf,
  type Verification,
  type WrongAnswer,
  worstOf,
} from '../../core/schema/verification.ts';
import { OUTCOME_TONES } from './outcome.ts';
import { type Note, numbers, type Section, section, words } from './section.ts';

const MAX_SHOWN = 3;

export function verificationSections(cells: Cell[]): Section[] {
  const verified = cells.flatMap((cell) => {
    const all = cell.trials.flatMap(({ verification }) => verification ?? []);
    const worst = worstOf(all);
    return worst ? { cell, all, worst } : [];
  });
  if (verified.length === 0) return [];

  const hasCaveat = ({ outcome, judged_by, replies }: Verification): boolean =>
    outcome === 'passed' && (judged_by === 'text' || replies.collapsed > 0);
  const qualified = verified.filter(({ worst }) => hasCaveat(worst));
  const table = section('Answers under load', {
    about: [
      'A fault in the share of replies under "Catches" would have hit a sentinel 19 times in 20.',
    ],
    columns: [
      words('Cell'),
      numbers('Sentinels'),
      numbers('Cached', '', 1),
      numbers('Ties', '', 2),
      numbers('Wrong'),
      numbers('Replies', '', 3),
      numbers('Leaked'),
      numbers('Collapsed', '', 4),
      numbers('Catches'),
      words('Outcome'),
    ],
    rows: verified.map(({ cell, all, worst }) => {
      const total = (count: (one: Verification) => number): number => sumBy(all, count);
      const judged = total(({ sentinels }) => sentinels.judged);
      const counts = [
        judged,
        ...(['cache_hits', 'swapped', 'wrong'] as const).map((name) =>
          total(({ sentinels }) => sentinels[name]),
        ),
        ...(['read', 'leaked', 'collapsed'] as const).map((name) =>
          total(({ replies }) => replies[name]),
        ),
      ];
      const catches = judged > 0 ? formatPercent(catchesOf(judged)) : '-';
      return {
        values: [cellInWords(cell), ...counts.map(formatCount), catches, worst.outcome],
        tone: OUTCOME_TONES[worst.outcome],
        cell,
      };
    }),
    notes: [
      ...verified.flatMap(({ cell, worst }) => notesOf(cellInWords(cell), worst)),
      ...qualified.slice(0, MAX_SHOWN).map(
        ({ cell, worst }): Note => ({
          tone: 'quiet',
          label: 'note',
          heading: cellInWords(cell),
          message: worst.message,
        }),
      ),
    ],
  });
  return [table];
}

function notesOf(heading: string, { wrong_answers, command }: Verification): Note[] {
  return [
    ...wrong_answers.slice(0, MAX_SHOWN).map(
      (wrong): Note => ({
        tone: 'bad',
        label: 'wrong',
        heading: `${heading}, ${wrong.request}`,
        message: describe(wrong),
      }),
    ),
    ...(command
      ? [
          {
            tone: 'quiet',
            label: 'again',
            heading,
            message: `This measures the same load again:\n${command}`,
          } as const,
        ]
      : []),
  ];
}

function describe({
  reason,
  in_flight,
  at_ms,
  marker,
  prompt,
  expected,
  answer,
}: WrongAnswer): string {
  const line = (label: string, text?: string): string | undefined =>
    text === undefined ? undefined : label.padEnd(10) + JSON.stringify(text);
  return compact([
    `${reason} It came ${formatDuration(at_ms)} into the load, with ${plural(in_flight, 'request')} in flight.`,
    line('marker', marker),
    line('prompt', prompt),
    line('expected', expected),
    line('answer', answer) ?? 'Its texts are not stored, since they may hold your own.',
  ]).join('\n');
}
