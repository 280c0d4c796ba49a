/** Finds what a change affects, and drafts the changelog entries for it. */

import { uniq } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { describeCell, describeCheck } from '../../core/format/names.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { ScenarioType } from '../../run/changelog/entries.ts';
import type { RunContext } from '../../run/context.ts';
import { selectedServers } from '../../run/plan.ts';
import type { Changes } from '../../run/select/changes.ts';
import { planSuite } from '../../run/suite/plan.ts';
import { selectMasterJobs } from '../inferencex/plan.ts';
import { kindOf } from './kind.ts';

/** What has changed for one server of a suite, or one key of a master config. */
export interface Affected {
  key: string;
  /** It is false if only checks have changed. */
  hasCells: boolean;
  scenarioTypes: ScenarioType[];
  /** `subject` is the name of the cell or check. */
  reasons: { reason: Reason; subject: string }[];
}

/**
 * A changed gate or SLO needs no entry, and neither does a cell that is selected only to be
 * compared with a changed one.
 */
export async function affectedIn(
  file: string,
  ref: string,
  context: RunContext,
): Promise<Affected[]> {
  if (kindOf(file) === 'master') {
    const { jobs, changes } = await selectMasterJobs(file, { changedSince: ref });
    return [...groupBy(jobs, ({ key }) => key)].map(([key, own]) => ({
      key,
      hasCells: true,
      scenarioTypes: uniq(own.map(({ entry }) => entry['scenario-type'] ?? 'fixed-seq-len')),
      reasons: own.flatMap(({ cells }) => reasonsIn(changes, cells, cellId, describeCell)),
    }));
  }
  const { plan, changes = new Map() } = await planSuite(
    file,
    { changedSince: ref, out: OUTPUT.out.default },
    context,
  );
  return [...groupBy(selectedServers(plan), ({ family }) => family)].flatMap(([key, rows]) => {
    const ofCells = rows.flatMap(({ cells }) => reasonsIn(changes, cells, cellId, describeCell));
    const reasons = [
      ...ofCells,
      ...rows.flatMap(({ checks }) => reasonsIn(changes, checks, checkId, describeCheck)),
    ];
    return reasons.length > 0
      ? { key, hasCells: ofCells.length > 0, scenarioTypes: [], reasons }
      : [];
  });
}

function reasonsIn<Item>(
  changes: Changes,
  items: Item[],
  idOf: (item: Item) => string,
  nameOf: (item: Item) => string,
): Affected['reasons'] {
  return items.flatMap((item) =>
    (changes.get(idOf(item)) ?? [])
      .filter(({ kind }) => !['judged-anew', 'counterpart', 'changelog'].includes(kind))
      .map((reason) => ({ reason, subject: nameOf(item) })),
  );
}

/** The lines that an entry's description would have. */
export function describeAffected({ reasons }: Affected): string[] {
  return uniq(
    reasons.map(({ reason, subject }) =>
      reason.kind === 'new' ? `new: ${subject}` : describeReason(reason),
    ),
  );
}

/** Drafts an entry for each set of keys that changed in the same way. Its link is a placeholder. */
export function draftEntries(affected: Affected[]): string[] {
  const groups = groupBy(affected, (one) => JSON.stringify([describeAffected(one), one.hasCells]));
  return [...groups.values()].map((same) =>
    [
      '- config-keys:',
      ...same.map(({ key }) => `    - ${/^[a-z][\w.-]*$/i.test(key) ? key : JSON.stringify(key)}`),
      ...(same[0].hasCells ? [] : ['  evals-only: true']),
      '  description:',
      ...describeAffected(same[0]).map((reason) => `    - ${JSON.stringify(reason)}`),
      '  pr-link: XXX',
    ].join('\n'),
  );
}
