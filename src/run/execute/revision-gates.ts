/** Holds the rules for gates whose baseline is the same server at another commit. */

import type { CellName } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedCell, RunPlan } from '../../core/schema/run-plan.ts';
import type { PairsJudgement } from '../../judge/gates/judge.ts';
import type { Pair } from '../../judge/gates/series.ts';

/** The keys are the ids of the cells that must also improve on another server. */
function improvementsIn({ servers }: RunPlan): Map<string, PlannedCell['improvement']> {
  const improving = servers.flatMap(({ cells }) => cells.filter(({ improvement }) => improvement));
  return new Map(improving.map((cell) => [cellId(cell), cell.improvement]));
}

/** Gives the ids of the suite's own baselines of these cells, where `min-improvement` still needs them. */
export function improvedIdsOf(cells: CellName[], plan: RunPlan): string[] {
  const improvements = improvementsIn(plan);
  return cells.flatMap((cell) => {
    const server = improvements.get(cellId(cell))?.over;
    return server ? cellId({ ...cell, server }) : [];
  });
}

/** Marks new work, and adds a pair for each cell that must also improve on another server. */
export function withRevisionRules(pairs: Pair[], plan: RunPlan): Pair[] {
  const added = new Set(plan.servers.flatMap(({ name, isNewWork }) => (isNewWork ? name : [])));
  const byId = new Map(pairs.map(({ candidate }) => [candidate && cellId(candidate), candidate]));
  const improvements = improvementsIn(plan);
  return pairs.flatMap((pair): Pair[] => {
    const { candidate } = pair;
    if (!candidate) return [pair];
    const own = added.has(candidate.server) ? { ...pair, isNewWork: true } : pair;
    const improvement = improvements.get(cellId(candidate));
    if (!improvement) return [own];
    const { over, gates } = improvement;
    const baseline = byId.get(cellId({ ...candidate, server: over }));
    return [own, { baseline, candidate, baselineName: over, gates }];
  });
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
