import { compact, uniq, uniqBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { formatChange, formatPercent } from '../../core/format/numbers.ts';
import { cellInWords, loadInWords, workloadInWords } from '../../core/format/words.ts';
import type { Change, Comparison, GateResult, Judgement } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import { infoOf, shownOf } from '../../core/schema/metrics.ts';
import { hasTwoBaselines } from '../../judge/outcome.ts';
import { explanationSections } from './explanation.ts';
import { notesOn, OUTCOME_TONES } from './outcome.ts';
import { figure, type Note, numbers, type Section, type Tone, words } from './section.ts';

/** The tables show only these metrics. The JSON has all of them. */
const SHOWN = [
  'highest_rate_per_s',
  'highest_concurrency',
  'output_tokens_per_s',
  'goodput_per_s',
  'ttft_ms.p50',
  'ttft_ms.p99',
  'tpot_ms.p50',
  'tpot_ms.p99',
];

export function judgementSections({ comparisons = [], gates = [] }: Partial<Judgement>): Section[] {
  const pairs = groupBy(comparisons, ({ server, baseline }) => JSON.stringify([server, baseline]));
  const tables = [...pairs.values()].map(comparisonSection);
  const filled = [...tables, gateSection(gates)].filter(({ rows }) => rows.length > 0);
  return [...filled, ...explanationSections(gates)];
}

function figuresOf(
  { baseline, candidate, change, interval }: Partial<Change>,
  metric?: string,
): string[] {
  return [
    figure(baseline, metric),
    figure(candidate, metric),
    change === undefined ? '-' : formatChange(change),
    interval?.map(formatChange).join(' to ') ?? '-',
  ];
}

const FIGURES = [
  numbers('Baseline', '', 1),
  numbers('Candidate', '', 2),
  numbers('Change'),
  numbers('Interval', '', 3),
];

function comparisonSection(comparisons: [Comparison, ...Comparison[]]): Section {
  const [{ server, baseline }] = comparisons;
  const counts = comparisons.map(
    ({ trials, paired }) =>
      `${trials.candidate} against ${trials.baseline}${paired ? ', paired' : ''}`,
  );
  const remarks = comparisons.flatMap((cell) => cell.notes.map((message) => ({ cell, message })));
  return {
    title: `${server} against ${baseline}`,
    about: [`Trials: ${[...new Set(counts)].join('; ')}`],
    columns: [words('Workload'), words('Load'), words('Metric'), ...FIGURES, words('Reading')],
    rows: comparisons.flatMap(({ workload, load, metrics }) =>
      shownOf(SHOWN, (metric) => metrics[metric]).flatMap((metric) => {
        const change = metrics[metric];
        if (!change) return [];
        const { reading, tone } = readingOf(metric, change);
        return {
          values: [
            workloadInWords(workload),
            loadInWords(load),
            metric,
            ...figuresOf(change, metric),
            reading,
          ],
          tone,
        };
      }),
    ),
    notes: [...groupBy(remarks, ({ message }) => message)].map(
      ([message, same]): Note => ({
        tone: 'quiet',
        label: 'note',
        heading: same
          .map(({ cell }) => `${workloadInWords(cell.workload)} at ${loadInWords(cell.load)}`)
          .join(', '),
        message,
      }),
    ),
  };
}

type Reading = 'better' | 'worse' | 'within noise' | 'noise unknown';

/**
 * Classifies a change by its own interval alone. Unlike a gate, it does not correct for multiple
 * comparisons.
 */
export function readingOf(metric: string, { interval }: Change): { reading: Reading; tone: Tone } {
  if (!interval) return { reading: 'noise unknown', tone: 'quiet' };
  const [low, high] = interval;
  if (low <= 0 && high >= 0) return { reading: 'within noise', tone: 'quiet' };
  const isBetter = low > 0 === (infoOf(metric).better === 'higher');
  return isBetter ? { reading: 'better', tone: 'good' } : { reading: 'worse', tone: 'warn' };
}

function gateSection(gates: GateResult[]): Section {
  const isLevel = ({ gate }: GateResult): boolean => gate === 'max' || gate === 'min';
  const tally = [...groupBy(gates, ({ outcome }) => outcome)].map(
    ([outcome, same]) => `${same.length} ${outcome}`,
  );
  const namesBaselines = hasTwoBaselines(gates);
  const headingOf = (gate: GateResult): string =>
    cellInWords(gate) + (namesBaselines && gate.against ? ` against ${gate.against}` : '');
  const distinct = uniqBy(gates, (gate) =>
    JSON.stringify([cellId(gate), namesBaselines && gate.against, gate.message]),
  );
  const servers = uniq(gates.map(({ server }) => server));
  const workloads = uniq(gates.map(({ workload }) => workloadInWords(workload)));
  const shared = [
    servers.length === 1 && `Server: ${servers[0]}`,
    workloads.length === 1 && `Workload: ${workloads[0]}`,
  ];
  return {
    title: `Gates: ${tally.join(', ')}`,
    about: compact([compact(shared).join('; ')]),
    columns: [
      ...(servers.length > 1 ? [words('Server')] : []),
      ...(workloads.length > 1 ? [words('Workload')] : []),
      words('Load'),
      ...(namesBaselines ? [words('Against')] : []),
      words('Gate', 4),
      words('Metric'),
      numbers('Limit'),
      ...FIGURES,
      words('Outcome'),
    ],
    rows: gates.map((gate) => {
      const limit =
        gate.limit === undefined || isLevel(gate)
          ? figure(gate.limit, gate.metric)
          : formatPercent(gate.limit);
      return {
        values: [
          ...(servers.length > 1 ? [gate.server] : []),
          ...(workloads.length > 1 ? [workloadInWords(gate.workload)] : []),
          loadInWords(gate.load),
          ...(namesBaselines ? [gate.against ?? '-'] : []),
          gate.gate,
          gate.metric ?? '-',
          limit,
          ...figuresOf(gate, gate.metric),
          gate.no_baseline === 'not-yet' ? 'no baseline yet' : gate.outcome,
        ],
        tone: OUTCOME_TONES[gate.outcome],
      };
    }),
    notes: distinct
      .sort((a, b) => Number(b.outcome === 'failed') - Number(a.outcome === 'failed'))
      .flatMap((gate) => notesOn(gate, headingOf(gate))),
  };
}
