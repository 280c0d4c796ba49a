/** Says how far token counts may differ, where a cell's gates set a tolerance for their totals. */

import type { Gates } from '../../core/options/gates.ts';
import type { Cell, CellMeasurement, Finding } from '../../core/schema/run.ts';
import { type Entry, hasForcedLengths, type Pair, type Series } from './series.ts';

export type TokenSide = 'input' | 'output';
export type Tolerance = Pick<Gates, 'tokenTolerance' | 'expectedTokens'>;

export const DEFAULT_TOKEN_TOLERANCE = 0.01;

export function isWithin(counted: number, expected: number, share: number): boolean {
  return Math.abs(counted - expected) <= share * expected * (1 + 1e-9);
}

export function perTrial(total: number | undefined, { trials }: Cell): number {
  return (total ?? 0) / Math.max(1, trials.length);
}

/** Gives nothing for a total that no gate checks, since no tolerance was granted for it. */
function toleranceOf(
  cell: Cell,
  side: TokenSide,
  { tokenTolerance, expectedTokens }: Tolerance,
): number | undefined {
  if (expectedTokens)
    return expectedTokens[side] ? (tokenTolerance ?? DEFAULT_TOKEN_TOLERANCE) : undefined;
  return side === 'input' || hasForcedLengths(cell) ? tokenTolerance : undefined;
}

/**
 * Gives the share by which the candidate's lengths may differ from the baseline's. If both sides
 * meet an expected total, they may lie at opposite ends of its tolerance.
 */
export function toleratedGap(
  baseline: Series,
  candidate: Series,
  side: TokenSide,
  gates: Tolerance,
): number {
  const tolerance = toleranceOf(candidate.entries[0].cell, side, gates) ?? 0;
  const isAsExpected = ({ cell }: Entry): boolean => {
    const expected = gates.expectedTokens?.[side] ?? perTrial(cell.planned_tokens?.[side], cell);
    return expected > 0 && isWithin(perTrial(cell.tokens[side], cell), expected, tolerance);
  };
  return tolerance < 1 && [...baseline.entries, ...candidate.entries].every(isAsExpected)
    ? (1 + tolerance) / (1 - tolerance) - 1
    : tolerance;
}

/** Each of these findings says no more than that a total is off its plan. */
const SIDE_OF_FINDING: Record<string, TokenSide> = {
  'input-drift': 'input',
  'short-output': 'output',
};

/** A total that is off its plan by less than the tolerance puts no figure in doubt. */
export function withoutToleratedDoubts(pair: Pair, gates: Tolerance): Pair {
  if (gates.tokenTolerance === undefined) return pair;

  const inEntry = ({ run, cell }: Entry): Entry => {
    const isTolerated = ({ code }: Finding, part: CellMeasurement): boolean => {
      const side = SIDE_OF_FINDING[code];
      const tolerance = side && toleranceOf(cell, side, gates);
      if (!side || !tolerance || !part.planned_tokens) return false;
      return isWithin(part.tokens[side] ?? 0, part.planned_tokens[side] ?? 0, tolerance);
    };
    const inPart = <Part extends CellMeasurement>(part: Part): Part => ({
      ...part,
      findings: part.findings.filter((finding) => !isTolerated(finding, part)),
    });
    return { run, cell: { ...inPart(cell), trials: cell.trials.map(inPart) } };
  };
  const inSeries = (series: Series): Series => {
    const [first, ...others] = series.entries;
    return { ...series, entries: [inEntry(first), ...others.map(inEntry)] };
  };
  return {
    ...pair,
    baseline: pair.baseline && inSeries(pair.baseline),
    candidate: pair.candidate && inSeries(pair.candidate),
    history: pair.history?.map(inEntry),
  };
}
