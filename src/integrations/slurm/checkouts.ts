/** Makes sure that the nodes of a job can see the checkout of its baseline. */

import { existsSync } from 'node:fs';
import { UsageError } from '../../core/base/errors.ts';
import { outputOf } from '../../core/base/programs.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import type { Allocation } from '../../measure/server/child.ts';

/**
 * Where a node lacks the working folder, `srun` starts the command in /tmp. It might then run an
 * installed engine in place of the baseline's own, so each node is asked before anything starts.
 */
export async function requireCheckouts(
  servers: PlannedServer[],
  allocation: Allocation,
  env: Environment,
): Promise<void> {
  const checkout = servers.find(({ spec }) => spec.checkout)?.spec.checkout;
  if (!checkout) return;
  const { commit, folder } = checkout;

  const isSeenFrom = async (node: number): Promise<boolean> => {
    if (node === 0) return existsSync(folder);
    // The script answers on stdout, so that a failure of `srun` itself is not taken for a missing folder.
    const script = '[ ! -d "$0" ] || echo seen';
    const [program = '', ...args] = [...allocation.wordsOn([node]), 'sh', '-c', script, folder];
    return (await outputOf(program, args, { env })).includes('seen');
  };
  const seen = await Promise.all(allocation.nodes.map((_, node) => isSeenFrom(node)));
  const names = allocation.nodes.filter((_, node) => !seen[node]).map(({ name }) => name);
  if (names.length > 0)
    throw new UsageError(
      `${names.join(', ')} cannot see the checkout of ${commit.slice(0, 7)} at ${folder}. The build cache is not shared with the nodes, or this build was removed from it. Set TOKENDYNO_BUILDS to a folder that all nodes see, and submit again.`,
    );
}
