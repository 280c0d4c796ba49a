/** Finds what a change affects, and drafts the changelog entries for it. */

import { uniq } from 'es-toolkit';
import { groupBy, Memo } from '../../core/base/collections.ts';
import { describeCell, describeCheck } from '../../core/format/names.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import type { FileChange, Reason } from '../../core/schema/reasons.ts';
import type { PlannedCell } from '../../core/schema/run-plan.ts';
import { type ChangelogEntry, type ScenarioType, scenarioOf } from '../../run/changelog/entries.ts';
import type { RunContext } from '../../run/context.ts';
import { selectedServers } from '../../run/plan.ts';
import type { Changes } from '../../run/select/changes.ts';
import { TrackedFiles } from '../../run/select/tracked-files.ts';
import { planSuite } from '../../run/suite/plan.ts';
import { selectsWorkBeside } from '../inferencex/entry-work.ts';
import { type Job, rootOf as masterRootOf } from '../inferencex/jobs.ts';
import { selectMasterJobs } from '../inferencex/plan.ts';
import { changedSharedCode, keysWithSharedCode } from '../inferencex/shared-code.ts';
import { kindOf } from './kind.ts';
import { isYaml, scriptChanges } from './script-changes.ts';

/** What has changed for one server of a suite, one key of a master config, or the code that its keys share. */
export interface Affected {
  key: string;
  /** For shared code, these are the keys that depend on it, and `key` is `*`. */
  sharedBy?: string[];
  /** For shared code, these are the files that have changed. */
  files?: FileChange[];
  /** For shared code, only an entry that passes this test can cover a file. */
  selectsWork?: (entry: ChangelogEntry) => boolean;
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
  const all =
    kindOf(file) === 'master'
      ? await affectedInMaster(file, ref, context)
      : await affectedInSuite(file, ref, context);
  return all.filter(({ reasons }) => reasons.length > 0);
}

async function affectedInMaster(
  file: string,
  ref: string,
  { secrets }: RunContext,
): Promise<Affected[]> {
  const { jobs, changes } = await selectMasterJobs(file, { changedSince: ref });
  const shared = await changedSharedCode(file, ref);
  const sharedNames = new Set(shared.map(({ name }) => name));
  const reasonsOf = ({ cells, recipe }: Job): Affected['reasons'] =>
    reasonsIn(changes, cells, cellId, describeCell).filter(({ reason }) =>
      reason.kind === 'file'
        ? !sharedNames.has(reason.name) || reason.name in recipe.watched
        : reason.kind !== 'more-files',
    );
  const ofKeys = [...groupBy(jobs, ({ key }) => key)].map(([key, all]): Affected => {
    const own = all.filter((job) => reasonsOf(job).length > 0);
    return {
      key,
      hasCells: true,
      scenarioTypes: uniq(own.map(({ entry }) => entry['scenario-type'] ?? 'fixed-seq-len')),
      reasons: own.flatMap(reasonsOf),
    };
  });

  const sharedBy = shared.length > 0 ? keysWithSharedCode(file) : [];
  const reasons = sharedBy.length > 0 ? shared.map((reason) => ({ reason, subject: '*' })) : [];
  const ofShared = {
    key: '*',
    sharedBy,
    files: shared,
    selectsWork: selectsWorkBeside(file),
    hasCells: true,
    scenarioTypes: [],
    reasons,
  };
  return inDetail([...ofKeys, ofShared], scriptChanges([masterRootOf(file)], ref, secrets));
}

async function affectedInSuite(
  file: string,
  ref: string,
  context: RunContext,
): Promise<Affected[]> {
  const { plan, changes = new Map() } = await planSuite(
    file,
    { changedSince: ref, out: OUTPUT.out.default },
    context,
  );
  const affected = [...groupBy(selectedServers(plan), ({ family }) => family)].map(
    ([key, rows]) => {
      const reasonsOf = (cell: PlannedCell): Affected['reasons'] =>
        reasonsIn(changes, [cell], cellId, describeCell);
      const cells = rows.flatMap((row) => row.cells).filter((cell) => reasonsOf(cell).length > 0);
      return {
        key,
        hasCells: cells.length > 0,
        scenarioTypes: uniq(cells.map(scenarioOf)),
        reasons: [
          ...cells.flatMap(reasonsOf),
          ...rows.flatMap(({ checks }) => reasonsIn(changes, checks, checkId, describeCheck)),
        ],
      };
    },
  );

  const tracked = await TrackedFiles.around(file, plan.suite?.stores ?? []);
  const secrets = context.secrets.collect(plan);
  const ofScript = scriptChanges([plan.folder, tracked?.root ?? plan.folder], ref, secrets);
  const watched = new Set(plan.servers.flatMap(({ recipe }) => Object.keys(recipe.watched)));
  // Of all that git tracks, most YAML is no recipe.
  const detailsOf = async (reason: Reason): Promise<Reason[]> =>
    reason.kind === 'file' && isYaml(reason.name) && !watched.has(reason.name)
      ? [reason]
      : ofScript(reason);
  return inDetail(affected, async (reason) => {
    if (reason.kind !== 'more-files') return detailsOf(reason);
    // A script may be among the files that were only counted.
    const details: Reason[] = [];
    for (const change of (await tracked?.changesSince(ref)) ?? [])
      details.push(...(await detailsOf(change)).filter(({ kind }) => kind === 'setting'));
    return [...details, reason];
  });
}

/** Replaces each reason with its details, which are worked out once however many cells have it. */
async function inDetail(
  affected: Affected[],
  detailsOf: (reason: Reason) => Promise<Reason[]>,
): Promise<Affected[]> {
  const known = new Memo<Promise<Reason[]>>();
  const detailed: Affected[] = [];
  for (const one of affected) {
    const reasons: Affected['reasons'] = [];
    for (const { reason, subject } of one.reasons) {
      const details = await known.get(JSON.stringify(reason), () => detailsOf(reason));
      reasons.push(...details.map((detail) => ({ reason: detail, subject })));
    }
    detailed.push({ ...one, reasons });
  }
  return detailed;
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
      ...uniq(same.map(({ key }) => key)).map(
        (key) => `    - ${/^[a-z][\w.-]*$/i.test(key) ? key : JSON.stringify(key)}`,
      ),
      ...(same[0].hasCells ? [] : ['  evals-only: true']),
      '  description:',
      ...describeAffected(same[0]).map((reason) => `    - ${JSON.stringify(reason)}`),
      '  pr-link: XXX',
    ].join('\n'),
  );
}
