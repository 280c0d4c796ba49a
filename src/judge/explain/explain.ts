/** Gathers the evidence on each cell that failed a gate. */

import { groupBy } from '../../core/base/collections.ts';
import type { GateResult, Judgement } from '../../core/schema/comparison.ts';
import type { Explanation } from '../../core/schema/explanation.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Pair } from '../gates/series.ts';
import type { ExplainContext } from './commits.ts';

/** Gives the gates, with an explanation on the first failed gate of each cell against each baseline. */
export async function explainFailures(
  { gates, comparisons, pairs }: Judgement & { pairs: Pair[] },
  context: ExplainContext,
): Promise<GateResult[]> {
  const explanations = new Map<GateResult, Explanation>();
  const failed = gates.filter(({ outcome }) => outcome === 'failed');
  const failedById = groupBy(failed, cellId);
  const comparisonsById = groupBy(comparisons, cellId);
  // A pair with gates of its own is the cell's second, with its peer.
  const pairedTwice = new Set(pairs.filter((pair) => pair.gates).map(({ candidate }) => candidate));
  for (const pair of pairs) {
    const { candidate } = pair;
    if (!candidate) continue;
    const id = cellId(candidate);
    const hasTwo = pairedTwice.has(candidate);
    const isOfPair = ({ against }: GateResult): boolean =>
      against === undefined ? !pair.gates : against === pair.baselineName;
    const gate = failedById.get(id)?.find(isOfPair);
    if (!gate) continue;
    const { explainCell } = await import('./cell.ts');
    const comparison = comparisonsById
      .get(id)
      ?.find((one) => !hasTwo || one.baseline === pair.baselineName);
    explanations.set(gate, await explainCell({ ...pair, candidate }, gate, comparison, context));
  }
  return gates.map((gate) =>
    explanations.has(gate) ? { ...gate, explanation: explanations.get(gate) } : gate,
  );
}
