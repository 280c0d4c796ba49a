import { groupBy } from '../../core/base/collections.ts';
import { formatChange, plural } from '../../core/format/numbers.ts';
import { cellInWords, variantInWords } from '../../core/format/words.ts';
import type { HistoryPoint, HistorySeries, HistoryStep } from '../../core/schema/comparison.ts';
import { figure, type Note, numbers, type Row, type Section, words } from './section.ts';

/** The metrics whose history a page offers. */
export const HISTORY_METRICS = [
  'output_tokens_per_s',
  'total_tokens_per_s',
  'inputs_per_s',
  'ttft_ms.p50',
  'ttft_ms.p99',
  'tpot_ms.p50',
  'tpot_ms.p99',
  'e2e_ms.p50',
  'highest_rate_per_s',
  'highest_concurrency',
];

const BARS = '▁▂▃▄▅▆▇█';
const POINTS_DRAWN = 30;
const FAILURES_NAMED = 3;

/** A sparkline spans at least this share of its highest value, so that noise does not fill its height. */
const MIN_RANGE = 0.2;

export function historySections(all: HistorySeries[]): Section[] {
  return [...groupBy(all, ({ metric }) => metric)].map(([metric, series]) => ({
    title: metric,
    about: [],
    columns: [
      words('Cell'),
      words('Hardware', 1),
      numbers('Runs'),
      numbers('Failed'),
      numbers('Latest'),
      words('Trend', 2),
      words('Last step'),
    ],
    rows: series.map(rowOf),
    notes: series.flatMap((one) => [...changeNotes(one), ...failureNotes(one)]),
  }));
}

export function describeSeries(series: HistorySeries): string {
  return cellInWords(series) + (series.variant ? ` (${variantInWords(series.variant)})` : '');
}

function hasJustFailed({ points, failures }: HistorySeries): boolean {
  return (failures.at(-1)?.order ?? -1) > (points.at(-1)?.order ?? -1);
}

function rowOf(series: HistorySeries): Row {
  const { points, failures, steps, unconfirmed, hardware } = series;
  const step = unconfirmed ?? steps.at(-1);
  return {
    values: [
      describeSeries(series),
      hardware,
      String(points.length + failures.length),
      String(failures.length),
      hasJustFailed(series)
        ? String(failures.at(-1)?.verdict)
        : figure(points.at(-1)?.value, series.metric),
      sparkline(points),
      step ? `${formatChange(step.change)}${unconfirmed ? ', unconfirmed' : ''}` : 'none',
    ],
    tone: unconfirmed ? toneOfUnconfirmed(unconfirmed) : step ? toneOf(step) : 'quiet',
  };
}

function changeNotes(series: HistorySeries): Note[] {
  const { steps, unconfirmed } = series;
  const heading = describeSeries(series);
  const notes = steps.map(
    (step): Note => ({
      tone: toneOf(step),
      label: step.regression ? 'regression' : 'improvement',
      heading,
      message: describeStep(step) + commandLineOf(step),
    }),
  );
  return unconfirmed ? [...notes, unconfirmedNote(series, unconfirmed)] : notes;
}

export function unconfirmedNote(series: HistorySeries, change: HistoryStep): Note {
  return {
    tone: toneOfUnconfirmed(change),
    label: 'unconfirmed',
    heading: describeSeries(series),
    message: `${describeStep(change)} It is a step once it has held for three runs, so measure it again.${commandLineOf(change)}`,
  };
}

function commandLineOf({ bisect }: HistoryStep): string {
  return bisect ? `\n${bisect}` : '';
}

function failureNotes(series: HistorySeries): Note[] {
  const { failures } = series;
  if (failures.length === 0) return [];
  const nights = failures
    .slice(-FAILURES_NAMED)
    .map(({ date, commit, verdict, finding }) =>
      [date.slice(0, 10), commit && `at ${commit.slice(0, 10)}`, `(${finding ?? verdict})`]
        .filter(Boolean)
        .join(' '),
    );
  const lead = failures.length > FAILURES_NAMED ? ', most recently' : ':';
  return [
    {
      tone: hasJustFailed(series) ? 'bad' : 'quiet',
      label: 'failed',
      heading: describeSeries(series),
      message: `${plural(failures.length, 'run')} gave no trusted figure${lead} ${nights.join(', ')}.`,
    },
  ];
}

function toneOfUnconfirmed({ regression }: HistoryStep): 'warn' | 'quiet' {
  return regression ? 'warn' : 'quiet';
}

function toneOf({ regression }: HistoryStep): 'bad' | 'good' {
  return regression ? 'bad' : 'good';
}

export function describeStep({ change, from, to }: HistoryStep): string {
  const [before, after] = [from, to].map(({ commit }) => commit?.slice(0, 10));
  const commits =
    before === after ? `, both at commit ${after}` : `, in commits ${before}..${after}`;
  const [first, second] = [from, to].map(({ date }) => date.slice(0, 10));
  const dates = from.date > to.date ? `runs of ${first} and ${second}` : `${first} and ${second}`;
  return `${formatChange(change)} between ${dates}${before && after ? commits : ''}.`;
}

function sparkline(points: HistoryPoint[]): string {
  const values = points.slice(-POINTS_DRAWN).map(({ value }) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const range = Math.max(high - low, MIN_RANGE * high);
  return values
    .map(
      (value) => BARS[Math.round((0.5 + (value - (low + high) / 2) / range) * (BARS.length - 1))],
    )
    .join('');
}
