/** Holds the rules for gates whose baseline is the same server at another commit. */

import type { RunPlan } from '../../core/schema/run-plan.ts';
import type { PairsJudgement } from '../../judge/gates/judge.ts';
import type { Pair } from '../../judge/gates/series.ts';

/** Marks the pairs whose server the other commit lacks, or gives another model. */
export function withNewWork(pairs: Pair[], { servers }: RunPlan): Pair[] {
  const added = new Set(servers.flatMap(({ name, isNewWork }) => (isNewWork ? name : [])));
  return pairs.map((pair) =>
    added.has(pair.candidate?.server ?? '') ? { ...pair, isNewWork: true } : pair,
  );
}

/** New work is excused only beside work that was compared, or a renamed server would pass any gate. */
export function requireComparison(
  judged: PairsJudgement,
  pairs: Pair[],
  { servers }: RunPlan,
): PairsJudgement {
  const added = new Set(servers.flatMap(({ name, isNewWork }) => (isNewWork ? name : [])));
  const revisions = new Set(servers.flatMap(({ name, revision }) => (revision ? name : [])));
  const cell = pairs.find(({ candidate }) => added.has(candidate?.server ?? ''))?.candidate;
  if (!cell || judged.comparisons.some((one) => revisions.has(one.baseline) && !one.obstacle))
    return judged;
  const { server, workload, load } = cell;
  const message =
    'Nothing could be compared, since the other commit lacks this server or gives it another model. Measure a server that both commits have, or run without --against.';
  return {
    ...judged,
    gates: [
      ...judged.gates,
      { server, workload, load, gate: 'comparable', outcome: 'not-comparable', message },
    ],
  };
}
