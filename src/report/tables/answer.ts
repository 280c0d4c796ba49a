/** Builds the opening of a report: the verdict and its cause, what to do, and what else to know. */

import { partition } from 'es-toolkit';
import { plural } from '../../core/format/numbers.ts';
import { capitalised, cellInWords } from '../../core/format/words.ts';
import type { Cell } from '../../core/schema/run.ts';
import { verdictsOf } from '../../judge/outcome.ts';
import { type Cause, causesOf } from './answer/causes.ts';
import { changeNotes, worseFirst } from './answer/changes.ts';
import { type Opening, openingOf } from './answer/opening.ts';
import type { Subject } from './answer/subject.ts';
import { tallyOf } from './answer/tally.ts';
import { capacityOf, isUnsettled } from './capacity.ts';
import { TONES } from './cells.ts';
import { type Note, type Section, section, type Tone } from './section.ts';

/** The `headline` is one sentence of verdict and cause. `next`, `command` and `log` say what to do. */
export interface Answer extends Opening {
  /** It is bad if and only if the run does not exit 0, and good only if something was judged. */
  tone: Tone;
  /** This counts the verdicts, as in `2 of 4 gates failed`. */
  tally: string;
  /** These other causes also keep the run from exiting 0. Each can stand inside a sentence. */
  also: string[];
  parts: {
    title: string;
    notes: Note[];
    /** This is shown if there are no notes. */
    otherwise: string;
  }[];
}

const MAX_NOTES = 5;

const FAILURES = ['failed', 'error', 'not-comparable'];

/** `steps` are changes that the store's history shows. */
export function answerOf(subject: Subject, steps: Note[] = [], decidesMerge = true): Answer {
  const { cells, comparisons = [] } = subject;
  const verdicts = verdictsOf(subject);
  const causes = causesOf(subject, verdicts);
  const [failures, doubts] = partition(causes, ({ outcome }) => FAILURES.includes(outcome));
  const isCompared = comparisons.some(({ obstacle }) => !obstacle);
  const { tone, headline: tally } = tallyOf(subject, verdicts);
  const opening = openingOf(subject, verdicts, causes, decidesMerge);
  // The answer of a lone search says itself that it is unsettled.
  const untold = causes.filter(
    ({ holdsBack, clause, code }) =>
      holdsBack &&
      !opening.headline.includes(clause) &&
      !(code === 'search-unsettled' && cells.length === 1),
  );
  return {
    ...opening,
    tone,
    tally,
    also: untold.map(({ clause }) => clause),
    parts: [
      ...capacityParts(cells),
      {
        title: 'What changed',
        notes: shortened([...changeNotes(comparisons), ...steps].sort(worseFirst)),
        otherwise: isCompared
          ? 'Nothing stands out from the noise.'
          : 'There is nothing to compare with.',
      },
      {
        title: 'What failed',
        notes: shortened(failures.map((cause) => noteOn(cause, 'bad'))),
        otherwise: 'Nothing.',
      },
      {
        title: 'What not to trust',
        notes: shortened([...caveatsOn(cells), ...doubts.map((cause) => noteOn(cause, 'warn'))]),
        otherwise: 'The audit has no doubts.',
      },
    ],
  };
}

function noteOn({ label, heading, clause, detail = clause, log }: Cause, tone: Tone): Note {
  return { tone, label, heading, message: `${capitalised(detail)}.${log ? ` See ${log}.` : ''}` };
}

/** Lists the answers of a run's searches, unless the headline already has the only one. */
function capacityParts(cells: Cell[]): Answer['parts'] {
  const notes = cells.flatMap((cell): Note[] => {
    const message = capacityOf(cell);
    const tone = isUnsettled(cell) ? 'warn' : TONES[cell.verdict];
    return message ? [{ tone, label: 'search', heading: cellInWords(cell), message }] : [];
  });
  if (notes.length === 0 || cells.length === 1) return [];
  return [{ title: 'How much it takes', notes: shortened(notes), otherwise: '' }];
}

/** An imported cell has an audit only if tokendyno measured it, as a drop-in or inside a launcher. */
function isUnaudited({ verdict }: Cell): boolean {
  return verdict === 'unaudited';
}

/** Notes the cells that are not tokendyno's own measurements of a real engine. */
function caveatsOn(cells: Cell[]): Note[] {
  const note = (label: string, applies: (cell: Cell) => unknown, message: string): Note[] => {
    const count = cells.filter(applies).length;
    return count > 0 ? [{ tone: 'quiet', label, heading: plural(count, 'cell'), message }] : [];
  };
  return [
    ...note(
      'simulated',
      (cell) => cell.simulated,
      'These figures are of the simulator, and say nothing of a real engine.',
    ),
    ...note(
      'synthetic',
      (cell) => cell.synthetic_acceptance,
      'The engine was told how many draft tokens to accept.',
    ),
    ...note(
      'imported',
      isUnaudited,
      'Other tools measured these by their own definitions, and they are not audited.',
    ),
  ];
}

function shortened(notes: Note[]): Note[] {
  if (notes.length <= MAX_NOTES) return notes;
  const heading = plural(notes.length - MAX_NOTES + 1, 'other');
  return [
    ...notes.slice(0, MAX_NOTES - 1),
    { tone: 'quiet', label: 'more', heading, message: 'The tables have them all.' },
  ];
}

/** Says what to do and counts the verdicts, as the terminal and Markdown both show it. `folder` is the run's, if the reader has it. */
export function adviceNotes(
  { headline, next, command, log, tally }: Answer,
  folder?: string,
): Note[] {
  const note = (label: string, message: string): Note => ({
    tone: 'quiet',
    label,
    heading: '',
    message,
  });
  return [
    ...(next ? [note('Next', command ? `${next}\n${command}` : next)] : []),
    ...(log ? [note('Log', folder ? `${folder}/${log}` : `${log}, in the run's folder`)] : []),
    ...(headline === `${tally}.` ? [] : [note('In all', `${tally}.`)]),
  ];
}

/** The first section holds the sentence and what to do. A part without notes is left out. */
export function answerSections(answer: Answer): [Section, ...Section[]] {
  const { headline, tone, parts } = answer;

  return [
    section(headline, { tone, notes: adviceNotes(answer) }),
    ...parts.flatMap(({ title, notes }) => (notes.length > 0 ? section(title, { notes }) : [])),
  ];
}
