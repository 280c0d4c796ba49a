/** Builds the opening of a report: what changed, what failed, and what not to trust. */

import { partition } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { describeCell } from '../../core/format/names.ts';
import { formatChange, formatCount, plural } from '../../core/format/numbers.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Comparison } from '../../core/schema/comparison.ts';
import { describeMetric, shownOf } from '../../core/schema/metrics.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import { conclude, type Judged, type Ruled, verdictsOf } from '../../judge/outcome.ts';
import { capacityOf, isUnsettled, sloResultsOf } from './capacity.ts';
import { TONES } from './cells.ts';
import { readingOf } from './comparison.ts';
import { type Note, type Section, section, type Tone } from './section.ts';

export interface Answer {
  tone: Tone;
  headline: string;
  /** What decided the outcome, and what would settle it. */
  reason: string;
  parts: {
    title: string;
    notes: Note[];
    /** This is shown if there are no notes. */
    otherwise: string;
  }[];
}

const METRICS = [
  'highest_rate_per_s',
  'highest_concurrency',
  'output_tokens_per_s',
  'ttft_ms.p50',
  'tpot_ms.p50',
];

/**
 * A smaller change is not mentioned, however significant it is. A change without an interval must
 * be larger.
 */
const NEWS = { sure: 0.02, unsure: 0.1 };

const MAX_NOTES = 5;
const MAX_MESSAGE = 280;

const FAILURES = ['failed', 'error', 'not-comparable'];

type Subject = Judged & Pick<Run, 'cells'>;

export function answerOf(subject: Subject, steps: Note[] = []): Answer {
  const { cells, comparisons = [] } = subject;
  const verdicts = verdictsOf(subject);
  const notPassed = verdicts.filter(({ outcome }) => outcome !== 'passed');
  const [failures, doubts] = partition(notPassed, ({ outcome }) => FAILURES.includes(outcome));
  const isCompared = comparisons.some(({ obstacle }) => !obstacle);
  return {
    ...headlineOf(subject, verdicts),
    reason: conclude(subject).reason,
    parts: [
      ...capacityParts(cells),
      {
        title: 'What changed',
        notes: shortened([...changesIn(comparisons), ...steps].sort(worseFirst)),
        otherwise: isCompared
          ? 'Nothing stands out from the noise.'
          : 'There is nothing to compare with.',
      },
      {
        title: 'What failed',
        notes: shortened(notesOn(failures, 'bad')),
        otherwise: 'Nothing.',
      },
      {
        title: 'What not to trust',
        notes: shortened([...caveatsOn(cells), ...notesOn(doubts, 'warn')]),
        otherwise: 'The audit has no doubts.',
      },
    ],
  };
}

/** Lists the answers of a run's searches, unless the headline already has the only one. */
function capacityParts(cells: Cell[]): Answer['parts'] {
  const notes = cells.flatMap((cell): Note[] => {
    const message = capacityOf(cell);
    const tone = isUnsettled(cell) ? 'warn' : TONES[cell.verdict];
    return message ? [{ tone, label: 'search', heading: describeCell(cell), message }] : [];
  });
  if (notes.length === 0 || cells.length === 1) return [];
  return [{ title: 'How much it takes', notes: shortened(notes), otherwise: '' }];
}

/**
 * The tone is bad if and only if the run does not exit 0. If the run is one search, its answer comes
 * first, and is followed by any trouble that it does not explain.
 */
export function headlineOf(subject: Subject, verdicts: Ruled[]): Pick<Answer, 'tone' | 'headline'> {
  const counted = tallyOf(subject, verdicts);
  const [cell, ...others] = subject.cells;
  const answer = cell && others.length === 0 && capacityOf(cell);
  if (!answer) return counted;

  const isExplained = cell.findings[0]?.code === 'search-unsettled';
  const rest = tallyOf(
    subject,
    isExplained
      ? verdicts.filter(({ group, outcome }) => group !== 'cell' && outcome !== 'not-comparable')
      : verdicts,
  );
  return {
    tone: counted.tone === 'good' && isUnsettled(cell) ? 'warn' : counted.tone,
    headline: rest.tone === 'bad' || rest.tone === 'warn' ? `${answer} ${rest.headline}.` : answer,
  };
}

function tallyOf(
  { cells, gates, comparisons = [] }: Subject,
  verdicts: Ruled[],
): Pick<Answer, 'tone' | 'headline'> {
  const say = (
    group: Ruled['group'],
    outcomes: string[],
    words: string,
    among = verdicts,
  ): string[] => {
    const all = verdicts.filter((ruled) => ruled.group === group);
    const count = among.filter(
      (ruled) => ruled.group === group && outcomes.includes(ruled.outcome),
    ).length;
    const subject =
      group === 'run'
        ? plural(count, 'problem')
        : count === all.length
          ? plural(count, group)
          : `${formatCount(count)} of ${plural(all.length, group)}`;
    return count > 0 ? [`${subject} ${words}`] : [];
  };
  const tally = (among: Ruled[]): string[] => {
    const [withoutBaseline, withBaseline] = partition(among, (one) => Boolean(one.hasNoBaseline));
    return [
      ...say('gate', ['failed'], 'failed', among),
      ...say('check', ['failed'], 'failed', among),
      ...say('cell', ['error'], 'failed or invalid', among),
      ...say('gate', ['not-comparable'], 'not comparable', among),
      ...say('check', ['error', 'skipped', 'not-comparable', 'inconclusive'], 'not judged', among),
      ...say('cell', ['suspect'], 'suspect', among),
      ...say('cell', ['skipped'], 'skipped', among),
      ...say('gate', ['inconclusive'], 'inconclusive', withBaseline),
      ...say('gate', ['inconclusive'], 'without a baseline yet', withoutBaseline),
      ...say('run', ['error', 'suspect', 'skipped'], 'with the run', among),
    ];
  };

  const holdingBack = verdicts.filter(({ exitCode }) => exitCode !== 0);
  if (holdingBack.length > 0) return { tone: 'bad', headline: tally(holdingBack).join(', ') };
  const doubtful = tally(verdicts);
  if (doubtful.length > 0)
    return { tone: 'warn', headline: `Nothing failed; ${doubtful.join(', ')}` };

  const imported = cells.filter(isUnaudited).length;
  const missed = [...sloResultsOf(cells, gates).values()].filter(({ isMet }) => !isMet);
  const good = [
    ...(cells.length > imported ? [`${plural(cells.length - imported, 'cell')} valid`] : []),
    ...(imported > 0 ? [`${plural(imported, 'cell')} from other tools`] : []),
    ...say('gate', ['passed'], 'passed'),
    ...say('check', ['passed'], 'passed'),
    ...(missed.length > 0 ? [`${plural(missed.length, 'cell')} missed the SLO`] : []),
  ];
  return {
    tone: verdicts.length > imported ? 'good' : 'quiet',
    headline: good.join(', ') || describeChanges(comparisons),
  };
}

/** Words the headline of a plain comparison, which has no cells, gates or checks to count. */
function describeChanges(comparisons: Comparison[]): string {
  if (comparisons.length === 0) return 'Nothing was measured';
  const [first, ...others] = changesIn(comparisons);
  if (!first) return `No change stands out in ${plural(comparisons.length, 'cell')}`;
  const more = others.length > 0 ? `, and ${plural(others.length, 'more cell')} changed` : '';
  return `${first.figures} in ${first.heading}${more}`;
}

interface ChangeNote extends Note {
  /** The metrics that changed, and by how much. */
  figures: string;
}

/** Gives a note for each cell that changed. Those that got worse come first. */
function changesIn(comparisons: Comparison[]): ChangeNote[] {
  return comparisons.flatMap(changeIn).sort(worseFirst);
}

function worseFirst(a: Note, b: Note): number {
  return Number(b.tone === 'warn') - Number(a.tone === 'warn');
}

function changeIn(comparison: Comparison): ChangeNote[] {
  const news = shownOf(METRICS, (metric) => comparison.metrics[metric]).flatMap((metric) => {
    const change = comparison.metrics[metric];
    if (!change) return [];
    const { reading } = readingOf(metric, change);
    const isNews =
      reading !== 'within noise' &&
      Math.abs(change.change) >= (change.interval ? NEWS.sure : NEWS.unsure);
    return isNews
      ? { reading, text: `${describeMetric(metric)} ${formatChange(change.change)}` }
      : [];
  });
  const [reading, ...others] = new Set(news.map((item) => item.reading));
  if (!reading) return [];
  const label = others.length > 0 ? 'mixed' : reading === 'noise unknown' ? 'differs' : reading;
  const doubt = label === 'differs' ? ' The noise is unknown.' : '';
  const figures = news.map(({ text }) => text).join(', ');
  return [
    {
      tone: label === 'better' ? 'good' : label === 'differs' ? 'quiet' : 'warn',
      label,
      heading: describeCell(comparison),
      message: `${figures} against ${comparison.baseline}.${doubt}`,
      figures,
    },
  ];
}

function notesOn(verdicts: Ruled[], tone: Tone): Note[] {
  const same = groupBy(verdicts, ({ message }) => message.split('\n')[0] ?? '');
  return [...same].map(([message, [first, ...others]]) => ({
    tone,
    label: first.outcome === 'error' && first.group === 'cell' ? 'unusable' : first.outcome,
    heading: first.name + (others.length > 0 ? `, and ${formatCount(others.length)} more` : ''),
    // Only the first sentence is shown, since the tables below have the whole message.
    message: excerpt(message.split(/(?<=\.) (?=[A-Z])/)[0] ?? '', MAX_MESSAGE),
  }));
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

export function answerSection({ headline, reason, parts }: Answer): Section {
  const about = parts.flatMap(({ title, notes, otherwise }) =>
    notes.length === 0
      ? `${title}: ${otherwise}`
      : notes.map(({ label, heading, message }) => `${title}: ${heading} (${label}). ${message}`),
  );
  return section(headline, { about: [reason, ...about] });
}
