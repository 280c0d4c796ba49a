/** Puts together the explanation of one cell. */

import { dropRightWhile } from 'es-toolkit';
import type { Comparison, GateResult } from '../../core/schema/comparison.ts';
import type { Explanation } from '../../core/schema/explanation.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import { tidy } from '../../measure/metrics/figures.ts';
import type { Entry, Pair, Series } from '../gates/series.ts';
import { commitsBetween, type ExplainContext } from './commits.ts';
import { bounded, differencesBetween } from './differences.ts';
import { figuresOf } from './figures.ts';

const MAX_LOG_LINES = 10;

export async function explainCell(
  pair: Pair & { candidate: Series },
  gate: GateResult,
  comparison: Comparison | undefined,
  context: ExplainContext,
): Promise<Explanation> {
  const [before, after] = [baselineEntries(pair, gate), pair.candidate.entries];
  // A search ends at another load on each side.
  const isLikeWork = !comparison?.obstacle && !pair.candidate.load.search;
  const figures = figuresOf(isLikeWork ? before : [], after, comparison?.paired ?? false);
  const [baseline, candidate] = [before.at(-1), after.at(-1) as Entry];
  if (!baseline) {
    const omitted = { differences: 0, new_log_lines: 0 };
    return tidy({ differences: [], new_log_lines: [], omitted, ...figures });
  }

  const { commits, unknown } = await commitsBetween(baseline, candidate, context);
  const found = differencesBetween(baseline, candidate);
  const listed = bounded(found.differences);
  return tidy({
    baseline: { server: baseline.cell.server, run: baseline.run.id },
    commits,
    differences: listed,
    new_log_lines: found.newLogLines.slice(0, MAX_LOG_LINES),
    omitted: {
      differences: found.differences.length - listed.length,
      new_log_lines: Math.max(0, found.newLogLines.length - MAX_LOG_LINES),
    },
    ...figures,
    unknown: [
      ...unknown,
      ...found.unknown,
      ...(isLikeWork ? [] : [{ what: 'work' as const }]),
      ...figures.unknown,
    ],
  });
}

/** The last nights of a history may have the regression already, and would hide what changed. */
function baselineEntries({ baseline, nights }: Pair, gate: GateResult): Entry[] {
  const entries = baseline?.entries ?? [];
  const { metric, baseline: usual, candidate: now } = gate;
  if (!nights) return entries;
  const isLikeCandidate = ({ cell }: Entry): boolean => {
    const value = metric && valueAt(cell, metric);
    if (!value || usual === undefined || now === undefined) return false;
    return Math.abs(value - now) < Math.abs(value - usual);
  };
  return dropRightWhile(entries, isLikeCandidate).slice(-nights);
}
