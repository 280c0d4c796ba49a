/** Says whether the stored results of a plan's launchers still hold, and takes over those that do. */

import { uniq } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import type { PlannedLauncher, RunPlan } from '../../core/schema/run-plan.ts';
import { checkKeyOf, keyOf, saveCheck, takeOver } from '../../core/store/attempts.ts';
import { isPublishable } from '../../core/store/published.ts';
import type { StoredRun } from '../../core/store/read.ts';
import { entriesOf } from '../../judge/gates/series.ts';
import type { Subject } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import type { RunResults } from '../execute/results.ts';
import { selectedLaunchers } from '../plan.ts';
import type { Changes } from './changes.ts';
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
  const official = groupBy(
    entriesOf(published).filter(({ cell }) => isPublishable(cell)),
    ({ cell }) => cellId(cell),
  );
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

/** A launcher's own client gives no audit, so the lack of one does not count against its result. */
function isReusable({ verdict }: Cell): boolean {
  return verdict === 'valid' || verdict === 'unaudited';
}

/**
 * A launcher may measure on other machines than this one, so its fingerprints alone say which hardware and
 * image a result is of. Its results have no records, so `run.json` holds all that is needed.
 */
export async function reuseLaunched(
  stored: StoredRun[],
  plan: RunPlan,
  results: RunResults,
  context: RunContext,
): Promise<void> {
  const offers = stored.map((source) => ({
    ...source,
    cells: groupBy(source.run.cells, keyOf),
    checks: new Map(source.run.checks?.map((check) => [checkKeyOf(check), check])),
  }));
  for (const [server, launchers] of groupBy(selectedLaunchers(plan), ({ name }) => name)) {
    const from = { cells: [] as string[], checks: [] as string[] };
    let refusal: Reason | undefined;
    for (const launcher of launchers) {
      const firstThatHolds = async (
        own: typeof offers,
      ): Promise<(typeof offers)[0] | undefined> => {
        for (const offer of own) {
          const [change] = await launcherChangesSince(offer.run, launcher, plan, context);
          if (!change) return offer;
          refusal ??= change;
        }
        return undefined;
      };

      for (const cell of launcher.cells.filter((own) => !results.isDone(own, 1))) {
        const key = keyOf(cell);
        const offer = await firstThatHolds(
          offers.filter(({ cells }) => cells.get(key)?.every(isReusable)),
        );
        if (!offer) continue;
        // Each round of a launcher is stored as a cell of its own.
        for (const [at, imported] of offer.cells.get(key)?.entries() ?? [])
          takeOver({ cell, round: at + 1, imported, isWhole: true }, offer.folder, results.folder);
        from.cells.push(offer.run.id);
      }
      for (const key of launcher.checks.filter((own) => !results.isChecked(own)).map(checkKeyOf)) {
        // A later failure of the same eval is not overruled by an earlier pass.
        const offer = await firstThatHolds(offers.filter(({ checks }) => checks.has(key)));
        const check = offer?.checks.get(key);
        if (!offer || check?.outcome !== 'passed') continue;
        saveCheck(results.folder, { reused_from: offer.run.id, ...check });
        from.checks.push(offer.run.id);
      }
    }
    const ids = uniq([...from.cells, ...from.checks]);
    const counts = { cells: from.cells.length, checks: from.checks.length };
    if (ids.length > 0) context.emit({ kind: 'results-reused', server, ...counts, from: ids });
    else if (refusal) context.emit({ kind: 'reuse-refused', server, reason: refusal });
  }
}
