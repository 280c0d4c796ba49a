/** `--against`: makes each server's baseline the same server at another commit, measured in the same run. */

import { basename } from 'node:path';
import { omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { resolveCommit } from '../../core/base/git.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import { checkKeyOf, keyOf } from '../../core/store/attempts.ts';
import type { RunContext } from '../context.ts';
import { selectedServers } from '../plan.ts';
import type { Selection } from '../select/selection.ts';
import type { Overrides } from '../suite/layers.ts';
import { nameAt, needsBaseline, serversAt, withReferenceFrom } from './revisions.ts';

export async function planAgainst(
  ref: string,
  { plan, changes }: Selection,
  overrides: Overrides,
  context: RunContext,
): Promise<Selection & { remarks: string[] }> {
  const commit = await resolveCommit(plan.folder, ref);
  const baselines = await serversAt(commit, plan, overrides, context);
  const baselineOf = new Map(baselines.map((server) => [server.revision?.server, server]));
  // Each key of the selection is replaced by these, in this order.
  const replacements = new Map<string, string[]>();
  const servers = plan.servers.flatMap((candidate): PlannedServer[] => {
    const baseline = baselineOf.get(candidate.name);
    const checks = candidate.checks.flatMap((check) => {
      const own = baseline
        ? [withReferenceFrom(baseline, check)]
        : needsBaseline(check)
          ? []
          : [check];
      replacements.set(checkKeyOf(check), own.map(checkKeyOf));
      return own;
    });
    const held = {
      ...candidate,
      baseline: nameAt(candidate.name, commit),
      isNewWork: !baseline || modelOf(baseline) !== modelOf(candidate),
      checks,
    };
    if (!baseline) return [held];

    for (const [index, cell] of baseline.cells.entries()) {
      // The absolute gates `max` and `min` do not apply to a baseline.
      cell.gates = omit(cell.gates, ['max', 'min']);
      const own = candidate.cells[index];
      if (!own) continue;
      // The canary is the first trial, and it is the candidate that is likely to be broken.
      replacements.set(keyOf(own), (plan.canary ? [own, cell] : [cell, own]).map(keyOf));
      changes?.set(cellId(cell), [{ kind: 'counterpart' }]);
    }
    return [baseline, held];
  });

  const replaced = (keys: string[]): string[] =>
    keys.flatMap((key) => replacements.get(key) ?? key);
  const selection = replaced(plan.selection);
  const compared = plan.compared && { ...plan.compared, work: replaced(plan.compared.work) };
  const added = selectedServers(plan)
    .map(({ name }) => name)
    .filter((name) => !baselineOf.has(name));
  const remarks = added.map((name) => `${name} is new since ${ref}, so it has no baseline.`);
  if (selection.length === 0 && plan.selection.length > 0)
    throw new UsageError(`nothing can be compared. ${remarks.join(' ')}`);
  if (!commit.startsWith(ref)) remarks.unshift(`The baseline, ${ref}, is ${commit.slice(0, 7)}.`);
  if (plan.reuse)
    remarks.push('Nothing that is compared is reused, since both sides must be measured now.');
  return { plan: { ...plan, servers, selection, compared }, changes, remarks };
}

/** A model that has only moved to another folder is the same one. */
function modelOf({ recipe }: PlannedServer): string {
  return basename(recipe.model ?? '');
}
