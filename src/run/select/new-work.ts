/** Tells the cells that a change has added or redefined from those whose baseline is only missing. */

import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { withCheckout } from '../../core/base/past.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedServer, RunPlan, SuiteOrigin } from '../../core/schema/run-plan.ts';
import type { Baseline } from '../../judge/gates/baseline.ts';
import { isSameSuite } from '../../judge/gates/eligible.ts';
import { workOf } from '../../judge/gates/work.ts';
import type { Overrides } from '../suite/layers.ts';
import { readSuite } from '../suite/read.ts';

/** Resolves to the ids of the added and redefined cells, or to nothing if git cannot tell. */
export async function findNewWork(
  plan: RunPlan,
  baseline: Baseline,
  options: Overrides & { changedSince?: string },
): Promise<string[] | undefined> {
  const { path, provenance } = plan.suite as SuiteOrigin;
  const named = options.changedSince === 'published' ? undefined : options.changedSince;
  // Without a named base, the change began where this branch left the commit that was last measured.
  const latest = baseline.runs.find(
    (run) => baseline.source && isSameSuite(run.provenance.suite, provenance),
  );
  const measured = baseline.commit ?? latest?.provenance.commit;
  const ref = named ?? (measured && `${measured}...`);
  // The suite may have been under its present name or a former one.
  const paths = [provenance.file, ...(plan.baseline?.formerFiles ?? [])].map((file) =>
    relative(dirname(provenance.file), file),
  );
  const read = (old: string): Promise<PlannedServer[]> => {
    const earlier = paths.map((name) => join(dirname(old), name)).find(existsSync);
    return earlier ? readEarlierSuite(earlier, path, options) : Promise.resolve([]);
  };
  const before =
    ref &&
    (await withCheckout(path, ref, read).catch((error: unknown) => {
      if (error instanceof UsageError) return undefined;
      throw error;
    }));
  // A stored run of a commit that had no suite came from an edited checkout, of which git knows nothing.
  if (!before || (before.length === 0 && !(named ?? baseline.commit))) return undefined;

  const known = workIn(before);
  return [...workIn(plan.servers)].filter(([id, work]) => known.get(id) !== work).map(([id]) => id);
}

async function readEarlierSuite(
  old: string,
  present: string,
  overrides: Overrides,
): Promise<PlannedServer[]> {
  try {
    return (await readSuite(old, overrides)).servers;
  } catch (error) {
    // The change may have added a profile or a file that this run needs.
    if (error instanceof UsageError && !readFileSync(old).equals(readFileSync(present))) return [];
    throw error;
  }
}

function workIn(servers: PlannedServer[]): Map<string, string> {
  return new Map(
    servers.flatMap(({ cells, recipe }) =>
      cells.map((cell) => [cellId(cell), workOf(cell.settings, recipe.model)]),
    ),
  );
}
