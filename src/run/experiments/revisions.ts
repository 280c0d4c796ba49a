/** Plans a suite's servers as they are at another commit, for the work of the working tree. */

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fingerprintOf } from '../../core/schema/fingerprint.ts';
import type {
  Deployment,
  PlannedServer,
  RunPlan,
  SuiteOrigin,
} from '../../core/schema/run-plan.ts';
import type { RunContext } from '../context.ts';
import type { Overrides } from '../suite/layers.ts';
import { readServers } from '../suite/read.ts';
import { checkOut } from './checkout.ts';

export function nameAt(server: string, commit: string): string {
  return `${server}@${commit.slice(0, 7)}`;
}

/**
 * Gives each of the plan's servers that the commit has too, with the same cells and no checks. Its
 * `revision.server` names the server of the plan that it stands for.
 */
export async function serversAt(
  commit: string,
  plan: RunPlan,
  overrides: Overrides,
  context: RunContext,
): Promise<PlannedServer[]> {
  const { path } = plan.suite as SuiteOrigin;
  const folder = await checkOut(plan.folder, commit, context.env);
  const own = join(folder, basename(path));
  const { servers, setup } = await readServers(existsSync(own) ? own : path, folder, overrides);
  const checkout = { commit, folder, setup };

  return plan.servers.flatMap((current): PlannedServer[] => {
    const past = servers.find((server) => server.name === current.name);
    if (!past) return [];
    const name = nameAt(current.name, commit);
    const moved = ({ spec, recipe }: Deployment): Deployment => ({
      spec: { ...spec, name, checkout },
      recipe,
    });
    const cells = current.cells.map((cell) => ({
      ...cell,
      server: name,
      fingerprint: fingerprintOf(past.recipe, cell.settings),
    }));
    return [
      {
        ...past,
        ...moved(past),
        name,
        family: nameAt(past.family, commit),
        revision: { commit, server: current.name },
        forChecks: past.forChecks && moved(past.forChecks),
        // Both sides run on this machine, whatever the suite said of it then.
        labels: current.labels,
        slurm: current.slurm,
        dependsOnCheckout: false,
        files: [],
        cells,
      },
    ];
  });
}
