/** Judges the gates that need no baseline: limits on a metric, token totals and completed requests. */

import { formatCount, formatFigure, formatPercent } from '../../core/format/numbers.ts';
import type { Gates } from '../../core/options/gates.ts';
import type { GateResult } from '../../core/schema/comparison.ts';
import { infoOf } from '../../core/schema/metrics.ts';
import type { Cell, Finding } from '../../core/schema/run.ts';
import { worstOf } from '../../core/schema/verification.ts';
import { natureOf } from '../../measure/audit/doubts.ts';
import { distrustOf } from './comparable.ts';
import { describeDoubt, doubtAbout, readingsOf } from './readings.ts';
import { hasForcedLengths, type Series } from './series.ts';
import { DEFAULT_TOKEN_TOLERANCE, isWithin, perTrial } from './tolerance.ts';

export type Ruling = Omit<GateResult, 'server' | 'workload' | 'load'>;

export function absoluteRulings(
  series: Series,
  baseline: Series | undefined,
  gates: Gates,
): Ruling[] {
  const cells = series.entries.map(({ cell }) => cell);
  const isInterrupted = cells.some(({ findings }) =>
    findings.some(({ code }) => code === 'interrupted'),
  );
  const distrust = isInterrupted
    ? 'The cell was interrupted. Measure it again.'
    : distrustOf(series, baseline ? 'candidate' : 'cell');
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
  // Failed requests make a cell invalid, but they are what `all-completed` tests, so it can fail an
  // invalid cell.
  const isMeasured = !isInterrupted && cells.every(({ requests }) => requests.sent > 0);
  // It passes only a trusted one, since a server that died between two requests failed none.
  const unlessFailed = (ruling: Ruling): Ruling =>
    isMeasured && ruling.outcome === 'failed' ? ruling : ifTrusted(ruling);
  const answers = cells.some(({ settings }) => settings?.verify) ? [judgeAnswers(cells)] : [];
  return [
    ...answers.map((ruling) => (ruling.outcome === 'passed' ? ifTrusted(ruling) : ruling)),
    ...[...levels, ...totals].map(ifTrusted),
    ...completion.map(unlessFailed),
  ];
}

function judgeAnswers(cells: Cell[]): Ruling {
  const worst = worstOf(
    cells.flatMap(({ trials }) => trials.flatMap(({ verification }) => verification ?? [])),
  );
  const {
    outcome = 'error',
    message = 'The cell was not measured, so its answers are not verified.',
  } = worst ?? {};
  return { gate: 'verify', outcome, message };
}

/** The limit must hold in every trial, because a mean would hide the one that broke it. */
function judgeLevel(cells: Cell[], gate: 'max' | 'min', metric: string, limit: number): Ruling {
  const ruling = { gate, metric, limit };
  const sign = gate === 'max' ? 1 : -1;
  const readings = cells.flatMap((cell) => readingsOf(cell, metric));
  const worstFirst = readings
    .flatMap(({ value, doubt }) => (value === undefined ? [] : { value, doubt }))
    .sort((a, b) => sign * (b.value - a.value));
  const past = worstFirst.filter(({ value }) => sign * value > sign * limit);
  const judged = (outcome: 'passed' | 'failed', candidate: number): Ruling => {
    const where = readings.length > 1 ? ` in the worst of ${readings.length} trials` : '';
    const message = `${metric} is ${formatFigure(candidate, metric)} ${infoOf(metric).unit}${where}, and must be at ${gate === 'max' ? 'most' : 'least'} ${limit}.`;
    return { ...ruling, candidate, outcome, message };
  };

  const broken = past.find(({ doubt }) => !doubt || !natureOf(doubt).mayWrongServer);
  if (broken) return judged('failed', broken.value);

  const [worst] = worstFirst;
  if (!worst || worstFirst.length < readings.length) {
    const where = worst
      ? ` in ${readings.length - worstFirst.length} of ${readings.length} trials`
      : '';
    // A buffered stream has no TPOT, and its finding says more than the absence does.
    const cause = readings.find(({ doubt }) => doubt?.code === 'buffered-stream')?.doubt;
    const message = `There is no ${metric}${where}. Measure it, or take the gate out.`;
    return unlessDoubted({ ...ruling, outcome: 'not-comparable', message }, cause);
  }
  return unlessDoubted(judged('passed', worst.value), past[0]?.doubt ?? doubtAbout(readings));
}

function unlessDoubted(ruling: Ruling, doubt: Finding | undefined): Ruling {
  if (!doubt || (ruling.outcome === 'failed' && !natureOf(doubt).mayWrongServer)) return ruling;
  const message = describeDoubt(doubt, ruling.metric ?? '', 'cell');
  return { ...ruling, outcome: 'not-comparable', message };
}

function judgeCompletion(cells: Cell[]): Ruling {
  const gate = 'all-completed';
  if (cells.some(({ imported }) => imported?.lacks_counts || imported?.lacks_failures)) {
    const message = 'Its file does not count failed requests. Take the gate out for such files.';
    return { gate, outcome: 'not-comparable', message };
  }
  const short = cells.find(({ requests }) => requests.ok < requests.sent + requests.unsent);
  const { ok, sent, unsent } = (short ?? (cells[0] as Cell)).requests;
  return {
    gate,
    outcome: short ? 'failed' : 'passed',
    message: `${formatCount(ok)} of ${formatCount(sent + unsent)} requests completed.`,
  };
}

/**
 * The expected totals are those of `expected-tokens`, or else the planned ones, or else the
 * baseline's.
 */
function judgeTotals(
  cells: Cell[],
  baseline: Cell | undefined,
  { tokenTolerance: limit = DEFAULT_TOKEN_TOLERANCE, expectedTokens }: Gates,
): Ruling[] {
  const sides = (['input', 'output'] as const).filter(
    (side) => !expectedTokens || expectedTokens[side],
  );

  return sides.flatMap((side): Ruling[] => {
    const ruling = { gate: 'token-tolerance', metric: `tokens.${side}`, limit };
    if (cells.some(({ imported, tokens }) => imported && !tokens[side])) {
      const message = `Its file does not count ${side} tokens. Take the gate out for such files.`;
      return [{ ...ruling, outcome: 'not-comparable', message }];
    }
    const gaps = cells.flatMap((cell) => {
      const isFree = side === 'output' && !hasForcedLengths(cell);
      const planned = cell.planned_tokens && perTrial(cell.planned_tokens[side], cell);
      const usual = planned ?? (baseline && perTrial(baseline.tokens[side], baseline));
      const expected = expectedTokens?.[side] ?? (isFree ? undefined : usual);
      return expected ? { expected, counted: perTrial(cell.tokens[side], cell) } : [];
    });
    const gapOf = ({ counted, expected }: (typeof gaps)[number]): number =>
      Math.abs(counted - expected) / expected;
    const [worst] = gaps.sort((a, b) => gapOf(b) - gapOf(a));
    if (!worst) {
      const message = 'No total of input tokens is known to expect. Give one with expected-tokens.';
      return side === 'input' ? [{ ...ruling, outcome: 'not-comparable', message }] : [];
    }

    const { counted: candidate, expected } = worst;
    const message = `${formatCount(candidate)} ${side} tokens were counted and ${formatCount(expected)} expected; ${formatPercent(limit)} is allowed.`;
    const outcome = isWithin(candidate, expected, limit) ? 'passed' : 'failed';
    const change = candidate / expected - 1;
    const doubt = doubtAbout(cells.flatMap((cell) => readingsOf(cell, ruling.metric)));
    return [
      unlessDoubted({ ...ruling, baseline: expected, candidate, change, outcome, message }, doubt),
    ];
  });
}
