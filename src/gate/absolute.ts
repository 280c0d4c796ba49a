/** Gates on a cell by itself. */
import { formatCount, formatNumber, formatPercent } from '../base/format.ts';
import type { GateResult } from '../schema/comparison.ts';
import type { Gates } from '../schema/gate-options.ts';
import { infoOf, valueAt } from '../schema/metrics.ts';
import type { Cell } from '../schema/run.ts';
import { meanOf } from '../stats/moments.ts';
import { distrustOf } from './comparable.ts';
import type { Series } from './series.ts';

export type Ruling = Omit<GateResult, 'server' | 'workload' | 'load'>;

const DEFAULT_TOKEN_TOLERANCE = 0.01;

export function absoluteRulings(
  series: Series,
  baseline: Series | undefined,
  gates: Gates,
): Ruling[] {
  const cells = series.entries.map(({ cell }) => cell);
  const isInterrupted = cells.some(({ findings }) =>
    findings.some(({ code }) => code === 'interrupted'),
  );
  const distrust = isInterrupted ? 'The cell was interrupted.' : distrustOf(series, 'cell');
  const ifTrusted = (ruling: Ruling): Ruling =>
    distrust
      ? { gate: ruling.gate, metric: ruling.metric, outcome: 'not-comparable', message: distrust }
      : ruling;

  const levels = (['max', 'min'] as const).flatMap((gate) =>
    Object.entries(gates[gate] ?? {}).map(([metric, limit]) =>
      judgeLevel(cells, gate, metric, limit),
    ),
  );
  const hasTotals = gates.tokenTolerance !== undefined || gates.expectedTokens;
  const totals = hasTotals ? judgeTotals(cells, baseline?.entries[0].cell, gates) : [];
  const completion = gates.allCompleted ? [judgeCompletion(cells)] : [];
  // Failed requests make a cell invalid, and that is what this last gate is about.
  const isMeasured = !isInterrupted && cells.every(({ requests }) => requests.sent > 0);
  return [
    ...[...levels, ...totals].map(ifTrusted),
    ...(isMeasured ? completion : completion.map(ifTrusted)),
  ];
}

function judgeLevel(cells: Cell[], gate: 'max' | 'min', metric: string, limit: number): Ruling {
  const values = cells.flatMap(({ metrics }) => valueAt(metrics, metric) ?? []);
  if (values.length === 0)
    return { gate, metric, limit, outcome: 'not-comparable', message: `There is no ${metric}.` };

  const candidate = meanOf(values);
  const isPast = gate === 'max' ? candidate > limit : candidate < limit;
  const { unit } = infoOf(metric);
  const message = `${metric} is ${formatNumber(candidate)} ${unit}, and must be at ${gate === 'max' ? 'most' : 'least'} ${limit}.`;
  return { gate, metric, limit, candidate, outcome: isPast ? 'failed' : 'passed', message };
}

function judgeCompletion(cells: Cell[]): Ruling {
  const gate = 'all-completed';
  if (cells.some(({ imported }) => imported?.lacks_counts)) {
    return { gate, outcome: 'not-comparable', message: 'Its file does not count requests.' };
  }
  const short = cells.find(({ requests }) => requests.ok < requests.sent + requests.unsent);
  const { ok, sent, unsent } = (short ?? (cells[0] as Cell)).requests;
  return {
    gate,
    outcome: short ? 'failed' : 'passed',
    message: `${formatCount(ok)} of ${formatCount(sent + unsent)} requests completed.`,
  };
}

/** Against the totals that were named, or else planned, or else those of the baseline. */
function judgeTotals(
  cells: Cell[],
  baseline: Cell | undefined,
  { tokenTolerance: limit = DEFAULT_TOKEN_TOLERANCE, expectedTokens }: Gates,
): Ruling[] {
  const perTrial = (total: number, { trials }: Cell): number => total / Math.max(1, trials.length);
  const sides = (['input', 'output'] as const).filter(
    (side) => !expectedTokens || expectedTokens[side],
  );

  return sides.flatMap((side): Ruling[] => {
    const ruling = { gate: 'token-tolerance', metric: `tokens.${side}`, limit };
    const gaps = cells.flatMap((cell) => {
      const isFree =
        side === 'output' && !(cell.imported?.forced ?? cell.trials[0]?.engine.ignore_eos);
      const planned = cell.planned_tokens && perTrial(cell.planned_tokens[side], cell);
      const usual = planned ?? (baseline && perTrial(baseline.tokens[side], baseline));
      const expected = expectedTokens?.[side] ?? (isFree ? undefined : usual);
      return expected ? { expected, counted: perTrial(cell.tokens[side], cell) } : [];
    });
    const gapOf = ({ counted, expected }: (typeof gaps)[number]): number =>
      Math.abs(counted - expected) / expected;
    const [worst] = gaps.sort((a, b) => gapOf(b) - gapOf(a));
    if (!worst)
      return side === 'input'
        ? [
            {
              ...ruling,
              outcome: 'not-comparable',
              message: 'No total of input tokens is known to expect.',
            },
          ]
        : [];

    const { counted: candidate, expected } = worst;
    const message = `${formatCount(candidate)} ${side} tokens were counted and ${formatCount(expected)} expected; ${formatPercent(limit)} is allowed.`;
    const outcome = gapOf(worst) <= limit * (1 + 1e-9) ? 'passed' : 'failed';
    return [
      {
        ...ruling,
        baseline: expected,
        candidate,
        change: candidate / expected - 1,
        outcome,
        message,
      },
    ];
  });
}
