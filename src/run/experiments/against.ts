/** `--against`: makes each server's baseline the same server at another commit, measured in the same run. */

import { omit } from 'es-toolkit';
import { resolveCommit } from '../../core/base/git.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import { keyOf } from '../../core/store/attempts.ts';
import type { RunContext } from '../context.ts';
import type { Overrides } from '../suite/layers.ts';
import { nameAt, serversAt } from './revisions.ts';

export async function planAgainst(
  ref: string,
  plan: RunPlan,
  overrides: Overrides,
  context: RunContext,
): Promise<RunPlan> {
  const commit = await resolveCommit(plan.folder, ref);
  const baselines = await serversAt(commit, plan, overrides, context);
  const selected = new Set(plan.selection);
  const counterparts = new Map<string, string>();
  const servers = plan.servers.flatMap((candidate) => {
    const baseline = baselines.find(({ revision }) => revision?.server === candidate.name);
    for (const [index, cell] of (baseline?.cells ?? []).entries()) {
      // The absolute gates `max` and `min` do not apply to a baseline.
      cell.gates = omit(cell.gates, ['max', 'min']);
      const own = candidate.cells[index];
      if (own && selected.has(keyOf(own))) counterparts.set(keyOf(own), keyOf(cell));
    }
    const held = { ...candidate, baseline: nameAt(candidate.name, commit) };
    return baseline ? [baseline, held] : [held];
  });
  const selection = plan.selection.flatMap((key) => [counterparts.get(key) ?? [], key].flat());
  return { ...plan, servers, selection };
}
