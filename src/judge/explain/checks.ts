/** Says how a server that failed a check differs from its baseline, or from the server of its reference. */

import type { CheckResult } from '../../core/schema/checks.ts';
import type { CheckExplanation } from '../../core/schema/explanation.ts';
import type { Run } from '../../core/schema/run.ts';
import { type PlannedServer, recipesOf } from '../../core/schema/run-plan.ts';
import { commitsBetween, type ExplainContext } from './commits.ts';
import { betweenRecipes, bounded } from './differences.ts';

/** Resolves to nothing if the server has neither. */
export async function explainCheck(
  check: CheckResult,
  run: Run,
  servers: PlannedServer[],
  context: ExplainContext,
): Promise<CheckExplanation | undefined> {
  const server = servers.find(({ name }) => name === check.server);
  const planned = server?.checks.find(
    ({ kind, name }) => kind === check.kind && name === check.name,
  );
  const reference = planned?.kind === 'parity' ? planned.recording?.server : undefined;
  const other = servers.find(({ name }) => name === (server?.baseline ?? reference));
  if (!server || !other) return undefined;

  const recipeOf = (side: PlannedServer) => {
    const recipes = recipesOf(side, context.secrets);
    return recipes.for_checks ?? recipes;
  };
  const { commits } = await commitsBetween({ run, cell: other }, { run, cell: server }, context);
  const found = betweenRecipes(recipeOf(other), recipeOf(server));
  const differences = bounded(found);
  return {
    baseline: { server: other.name, run: run.id },
    commits,
    differences,
    omitted: { differences: found.length - differences.length },
  };
}
