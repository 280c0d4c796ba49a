import { cellId } from '../../core/schema/ids.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import type { Attempt } from '../../core/store/attempts.ts';

/** Maps each server that is compared with itself at another commit to the other side, in both directions. */
export function counterpartsIn({ servers }: RunPlan): Map<string, string> {
  const revisions = new Set(servers.flatMap(({ name, revision }) => (revision ? name : [])));
  return new Map(
    servers.flatMap(({ name, baseline = '' }): [string, string][] =>
      revisions.has(baseline)
        ? [
            [name, baseline],
            [baseline, name],
          ]
        : [],
    ),
  );
}

/** Leaves out a trial whose round lacks the other revision, since the two must be measured next to each other. */
export function inWholeRounds(attempts: Attempt[], plan: RunPlan): Attempt[] {
  const counterparts = counterpartsIn(plan);
  const present = new Set(attempts.map(({ cell, round }) => `${round} ${cellId(cell)}`));
  return attempts.filter(({ cell, round }) => {
    const server = counterparts.get(cell.server);
    return server === undefined || present.has(`${round} ${cellId({ ...cell, server })}`);
  });
}
