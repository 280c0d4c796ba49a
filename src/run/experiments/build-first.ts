/** Sets up both sides of `--against` before anything is measured, so that a fault in either shows at once. */

import { join } from 'node:path';
import { partition, pickBy } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import type { ServerSpec } from '../../core/schema/server.ts';
import { LaunchError } from '../../measure/server/failure.ts';
import type { RunContext } from '../context.ts';
import { selectedServers, serversStartedFor } from '../plan.ts';
import { entryOf } from './builds/build-cache.ts';
import { changesSince, programsOf, splitKey } from './sides/installed.ts';
import { commonIn } from './sides/sides.ts';

/** The working tree comes last, so that whatever both sides install into is left as the user had it. */
export async function buildFirst(plan: RunPlan, context: RunContext): Promise<void> {
  const names = new Set(serversStartedFor(selectedServers(plan)));
  const specs = plan.servers.filter(({ name }) => names.has(name)).map(({ spec }) => spec);
  const [baselines, candidates] = partition(specs, ({ checkout }) => checkout !== undefined);
  const [first] = baselines;
  if (!first) return;
  const sides = await context.sides();
  const before = await Promise.all(
    candidates.map(async (spec) => {
      const side = sides.sideOf(spec, plan);
      const common = commonIn(side, await programsOf(side));
      return { side, files: pickBy(common, (_, key) => splitKey(String(key))[0] === 'file') };
    }),
  );

  for (const spec of baselines) {
    await sides.setUp(spec, plan).catch(async (error: unknown) => {
      if (spec.isOptional && error instanceof LaunchError && error.isNotInstalled) return;
      await sides.explain(spec, plan, error);
      throw asBadInput(error, spec, context);
    });
  }
  const afterBaselines = await Promise.all(before.map(({ side }) => programsOf(side)));
  // A candidate that does not build is a result, which its cells will report.
  for (const spec of candidates) await sides.setUp(spec, plan).catch(refuseWrongCode);
  for (const spec of baselines) await sides.beforeLaunch(spec, plan).catch(refuseWrongCode);

  // An incremental setup may find nothing to do, and leave the baseline's program in its place.
  for (const [at, { side, files }] of before.entries()) {
    const left = afterBaselines[at] ?? {};
    const renewed = await changesSince(left, {});
    const change = Object.keys(files).find(
      (key) => left[key] && left[key] !== files[key] && !renewed.includes(key),
    );
    if (change) refuseWrongCode(sides.overwritten(side, change, sides.sideOf(first, plan)));
  }
  context.signal.throwIfAborted();
}

function refuseWrongCode(error: unknown): void {
  if (error instanceof LaunchError && error.code === 'wrong-code')
    throw new UsageError(error.message);
  if (!(error instanceof ServerError || error instanceof UsageError)) throw error;
}

/** No run is stored, so the logs are kept beside the checkout. */
function asBadInput(error: unknown, { name, checkout }: ServerSpec, context: RunContext): unknown {
  if (!(error instanceof LaunchError) || !checkout) return error;
  if (error.code !== 'setup-failed') return new UsageError(error.message);
  const entry = entryOf(checkout.root);
  context.copyLogsTo(entry);
  return new UsageError(
    `the baseline ${name} does not build, so nothing was measured. Name a commit that does, or mend the cause. ${error.message}\nThe checkout is in ${checkout.root}, and the logs are in ${join(entry, 'logs')}.`,
  );
}
