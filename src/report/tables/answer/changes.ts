/** Picks the changes that are worth a mention from a run's comparisons. */

import { sortBy } from 'es-toolkit';
import { plural } from '../../../core/format/numbers.ts';
import { capitalised, cellInWords, listed, metricInWords } from '../../../core/format/words.ts';
import type { Comparison } from '../../../core/schema/comparison.ts';
import { shownOf } from '../../../core/schema/metrics.ts';
import { readingOf } from '../comparison.ts';
import type { Note } from '../section.ts';
import { changeInWords, MIN_SURE_CHANGE } from './gates.ts';
import { phrase, placesAmong, type Statement } from './subject.ts';

/** An answer tells the changes of only these. */
export const TOLD_METRICS = [
  'highest_rate_per_s',
  'highest_concurrency',
  'output_tokens_per_s',
  'ttft_ms.p50',
  'tpot_ms.p50',
];

/** A change without an interval must be this large to be mentioned. */
const MIN_UNSURE_CHANGE = 0.1;

interface News {
  comparison: Comparison;
  /** Each of these is a metric's words, and how it moved. Those that are surely worse come first. */
  moves: [metric: string, change: string][];
  tone: Note['tone'];
  label: string;
}

export function worseFirst(a: Pick<Note, 'tone'>, b: Pick<Note, 'tone'>): number {
  return Number(b.tone === 'warn') - Number(a.tone === 'warn');
}

function newsIn(comparison: Comparison): News[] {
  const changed = shownOf(TOLD_METRICS, (metric) => comparison.metrics[metric]).flatMap(
    (metric) => {
      const change = comparison.metrics[metric];
      if (!change) return [];
      const { reading } = readingOf(metric, change);
      const isNews =
        reading !== 'within noise' &&
        Math.abs(change.change) >= (change.interval ? MIN_SURE_CHANGE : MIN_UNSURE_CHANGE);
      return isNews ? { metric, reading, change: change.change } : [];
    },
  );
  const [reading, ...others] = new Set(changed.map((item) => item.reading));
  if (!reading) return [];
  const label = others.length > 0 ? 'mixed' : reading === 'noise unknown' ? 'differs' : reading;
  return [
    {
      comparison,
      moves: sortBy(changed, [(item) => Number(item.reading !== 'worse')]).map(
        ({ metric, change }) => [metricInWords(metric), changeInWords(change)],
      ),
      tone: label === 'better' ? 'good' : label === 'differs' ? 'quiet' : 'warn',
      label,
    },
  ];
}

/** Gives a note for each cell that changed. */
export function changeNotes(comparisons: Comparison[]): Note[] {
  return comparisons.flatMap(newsIn).map(({ comparison, moves, tone, label }) => {
    const moved = capitalised(listed(moves.map((move) => move.join(' '))));
    const doubt = label === 'differs' ? ' The noise is unknown.' : '';
    const message = `${moved} against ${comparison.baseline}.${doubt}`;
    return { tone, label, heading: cellInWords(comparison), message };
  });
}

/** Words a comparison that no gate judges. A change for the worse comes first. */
export function changeStatement(comparisons: Comparison[]): Statement {
  const [first, ...others] = comparisons.flatMap(newsIn).sort(worseFirst);
  const isNoiseKnown = comparisons.every(({ metrics }) =>
    Object.values(metrics).some(({ interval }) => interval),
  );
  const next = isNoiseKnown
    ? undefined
    : 'To tell a change from noise, measure both sides in one run, with --repeats 3.';
  const doubt = isNoiseKnown ? '' : ', but the noise is unknown';
  if (!first) {
    const clause = `No change stands out in ${plural(comparisons.length, 'cell')}${doubt}`;
    return { clause, next };
  }

  const { comparison, moves, label } = first;
  const [metric = '', change] = moves[0] ?? [];
  const moved = phrase(capitalised(metric), placesAmong(comparisons)(comparison), change);
  const more = others.length > 0 ? `, and ${plural(others.length, 'more cell')} changed` : '';
  return {
    clause: `${moved} against ${comparison.baseline}${more}${label === 'differs' ? doubt : ''}`,
    next,
  };
}
