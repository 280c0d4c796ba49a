/** Says what has changed for a plan's launchers since their results were stored. */

import { cellId } from '../../core/schema/ids.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { Run } from '../../core/schema/run.ts';
import type { PlannedLauncher, RunPlan } from '../../core/schema/run-plan.ts';
import type { Subject } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import { type Changes, officialCellsIn } from './changes.ts';
import { sourcesOf } from './sources.ts';

export function subjectOfLauncher(launcher: PlannedLauncher): Subject {
  const { family, checks, isAgentic, hasSharedCode } = launcher;
  return {
    key: family,
    kind: checks.length > 0 ? 'check' : 'cell',
    scenario: isAgentic ? 'agentic-coding' : 'fixed-seq-len',
    hasSharedCode,
  };
}

/** Lists what has changed for a launcher since a run, apart from its fingerprints. */
export async function launcherChangesSince(
  { provenance }: Run,
  launcher: PlannedLauncher,
  plan: RunPlan,
  context: RunContext,
): Promise<Reason[]> {
  const state = await sourcesOf(plan, context);
  const change = await state.changeSince(provenance, launcher.name);
  const entries = await state.entriesSince(provenance, subjectOfLauncher(launcher));
  return change ? [change, ...entries] : entries;
}

/** `published` are the file's own published runs, newest first. */
export async function launchedCellsChangedSince(
  published: Run[],
  plan: RunPlan,
  context: RunContext,
): Promise<Changes> {
  const official = officialCellsIn(published);
  const changes: Changes = new Map();
  for (const launcher of plan.launchers) {
    for (const cell of launcher.cells) {
      const [latest] = official.get(cellId(cell)) ?? [];
      const reasons: Reason[] = latest
        ? await launcherChangesSince(latest.run, launcher, plan, context)
        : [{ kind: 'new' }];
      if (latest && latest.cell.fingerprint !== cell.fingerprint)
        reasons.unshift({ kind: 'redefined' });
      if (reasons.length > 0) changes.set(cellId(cell), reasons);
    }
  }
  return changes;
}
