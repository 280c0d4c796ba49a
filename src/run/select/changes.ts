/**
 * Finds the cells and checks that have changed since a commit or since their publication, and says
 * why.
 */

import { basename } from 'node:path';
import { isEqual } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { inThePast } from '../../core/base/past.ts';
import { splitSecrets } from '../../core/base/secrets.ts';
import type { CheckResult } from '../../core/schema/checks.ts';
import { cellId, checkId } from '../../core/schema/ids.ts';
import { overridesOf } from '../../core/schema/overrides.ts';
import {
  abridged,
  differencesBetween,
  distinctReasons,
  type Reason,
} from '../../core/schema/reasons.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import {
  deploymentForChecks,
  type PlannedCell,
  type PlannedCheck,
  type PlannedServer,
  type RunPlan,
  type SuiteOrigin,
} from '../../core/schema/run-plan.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { checkKeyOf } from '../../core/store/attempts.ts';
import { isPublishable } from '../../core/store/published.ts';
import { entriesOf } from '../../judge/gates/series.ts';
import type { Revision } from '../../measure/server/managed-server.ts';
import { isSameVersion } from '../../measure/server/version.ts';
import { Changelog } from '../changelog/changelog.ts';
import { reasonsFrom, type Subject, subjectOfCell, subjectOfChecks } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import { selectedServers } from '../plan.ts';
import type { Overrides } from '../suite/layers.ts';
import { readSuite } from '../suite/read.ts';
import { areJudgedAlike } from './judging.ts';
import {
  canBeAsked,
  evalCommandOf,
  scriptsNamedIn,
  sourcesOf,
  versionChangeSince,
} from './sources.ts';
import { TrackedFiles } from './tracked-files.ts';
import { unhashedChanges, unhashedOf } from './unhashed.ts';

/** Why each cell or check must run, by its id. */
export type Changes = Map<string, Reason[]>;

/** A cell, with what its server contributes to it. */
type ComparedCell = Pick<Cell, 'fingerprint' | 'settings' | 'labels'> & { recipe: object };

function comparedCellOf(cell: PlannedCell, { recipe, labels }: PlannedServer): ComparedCell {
  return { ...cell, recipe, labels };
}

function reasonsForCell(old: ComparedCell, cell: ComparedCell, secrets: KnownSecrets): Reason[] {
  const factsOf = ({ recipe, settings }: ComparedCell): object => {
    const { visible } = splitSecrets({ ...settings });
    const { audit, slo, counters, multi_turn, workload, ...rest } = visible;
    return { recipe, settings: rest, workload: { ...workload, name: undefined } };
  };
  const hardware = differencesBetween(
    { hardware: old.labels?.hardware },
    { hardware: cell.labels?.hardware },
  );
  if (old.fingerprint !== cell.fingerprint)
    return [...reasonsBetween(factsOf(old), factsOf(cell), secrets), ...hardware];
  return areJudgedAlike(old.settings, cell.settings as CellSettings)
    ? hardware
    : [{ kind: 'judged-anew' }, ...hardware];
}

/** The fingerprints differ, so there must be a reason even if no visible setting differs. */
function reasonsBetween(before: object, after: object, secrets: KnownSecrets): Reason[] {
  const differences = differencesBetween(
    secrets.hideInSettings(before),
    secrets.hideInSettings(after),
  );
  return differences.length > 0 ? differences : [{ kind: 'reworded' }];
}

function add(changes: Changes, id: string, reasons: Reason[]): void {
  const known = changes.get(id) ?? [];
  if (reasons.length > 0 && known[0]?.kind !== 'new')
    changes.set(id, distinctReasons([...known, ...reasons]));
}

export async function changedSince(
  ref: string,
  plan: RunPlan,
  overrides: Overrides,
): Promise<Changes> {
  const { path, stores } = plan.suite as SuiteOrigin;
  const oldSuite = await inThePast(path, ref, (old) => readSuite(old, overrides));
  const before = oldSuite?.servers ?? [];
  const secrets = new KnownSecrets().collect([before, plan]);
  const oldServers = new Map(before.map((server) => [server.name, server]));
  const oldCells = new Map(
    before.flatMap(({ cells }) => cells.map((cell) => [cellId(cell), cell])),
  );
  const files = (await (await TrackedFiles.around(path, stores))?.changesSince(ref)) ?? [];
  const fileReasons = abridged(files);
  const dependent = new Set(
    plan.servers.filter((server) => server.dependsOnCheckout).map(({ name }) => name),
  );

  const unhashed = new Map(
    plan.servers.map((server) => [
      server.name,
      unhashedChanges(
        unhashedOf(oldServers.get(server.name) ?? server, oldSuite?.settings.setup),
        unhashedOf(server, plan.setup?.command),
      ),
    ]),
  );

  const entries = await (await Changelog.of(path)).sinceRef(ref);
  const changes: Changes = new Map();
  for (const server of selectedServers(plan)) {
    const oldServer = oldServers.get(server.name);
    for (const cell of server.cells) {
      const id = cellId(cell);
      const old = oldCells.get(id);
      if (!oldServer || !old) changes.set(id, [{ kind: 'new' }]);
      else {
        add(
          changes,
          id,
          reasonsForCell(comparedCellOf(old, oldServer), comparedCellOf(cell, server), secrets),
        );
        if (
          !isEqual(
            [old.gates, old.peer, oldServer.baseline],
            [cell.gates, cell.peer, server.baseline],
          )
        )
          add(changes, id, [{ kind: 'judged-anew' }]);
      }
      if (dependent.has(server.name)) add(changes, id, fileReasons);
      add(changes, id, unhashed.get(server.name) ?? []);
      add(changes, id, reasonsFrom(entries, subjectOfCell(server, cell)));
    }

    for (const check of server.checks) {
      const id = checkId(check);
      const old = oldServer?.checks.find((other) => checkId(other) === id);
      if (!oldServer || !old) changes.set(id, [{ kind: 'new' }]);
      else if (old.fingerprint !== check.fingerprint)
        add(
          changes,
          id,
          reasonsBetween(factsOfCheck(oldServer, old), factsOfCheck(server, check), secrets),
        );
      // A parity check also depends on the server that its reference is recorded from, and an eval on its scripts.
      const source = check.kind === 'parity' ? check.recording?.server : undefined;
      if (dependent.has(server.name) || dependent.has(source ?? '')) add(changes, id, fileReasons);
      for (const name of [server.name, source ?? '']) add(changes, id, unhashed.get(name) ?? []);
      const scripts = [...scriptsNamedIn(evalCommandOf(check), plan).keys()];
      const edited = files.filter(({ name }) =>
        scripts.some((script) => basename(script) === basename(name)),
      );
      add(changes, id, edited);
      add(changes, id, reasonsFrom(entries, subjectOfChecks(server)));
    }
  }
  return changes;
}

/** Paths are left out, since the earlier suite is read in another folder. */
function factsOfCheck(server: PlannedServer, check: PlannedCheck): object {
  const { server: _, kind, name, fingerprint, ...settings } = check;
  const json = JSON.stringify(settings, (key, value: unknown) =>
    ['reference', 'prompts', 'fileName', 'files'].includes(key) ? undefined : value,
  );
  return {
    recipe: deploymentForChecks(server).recipe,
    settings: splitSecrets(JSON.parse(json)).visible,
  };
}

/** Groups the cells that these runs made official by their id, in the order of the runs. */
export function officialCellsIn(published: Run[]): Map<string, ReturnType<typeof entriesOf>> {
  return groupBy(
    entriesOf(published).filter(({ cell }) => isPublishable(cell)),
    ({ cell }) => cellId(cell),
  );
}

/**
 * Only the machine that measures can tell whether a server's version and variables are new. `here` sets the server up
 * and asks it. `in-jobs` selects it, so that it gets a job that does so.
 */
export type Measured = 'here' | 'in-jobs';

/** `published` are the suite's own published runs, newest first. */
export async function changedSincePublished(
  published: Run[],
  plan: RunPlan,
  context: RunContext,
  measured?: Measured,
): Promise<Changes> {
  const state = await sourcesOf(plan, context);
  const official = officialCellsIn(published);
  const changes: Changes = new Map();
  for (const server of selectedServers(plan)) {
    const changeOnRunner = async (
      { provenance }: Run,
      { kind }: Subject,
      launch?: Revision,
    ): Promise<Reason | undefined> => {
      if (measured === 'in-jobs')
        return canBeAsked(launch) || provenance.sources?.[server.name]?.variables
          ? { kind: 'known-to-job' }
          : undefined;
      if (!measured || !canBeAsked(launch)) return undefined;
      if (kind === 'cell') return versionChangeSince(launch, server, plan, context);
      // A check stores its server's version, but no image or model.
      const now = await context.revisionOf(server, plan);
      return isSameVersion(launch?.version, now?.version) ? undefined : { kind: 'new-version' };
    };
    const addSince = async (
      id: string,
      run: Run,
      subject: Subject,
      launch?: Revision,
    ): Promise<void> => {
      const change =
        (await state.changeSince(run.provenance, server.name)) ??
        (!changes.has(id) && (await changeOnRunner(run, subject, launch)));
      add(changes, id, change ? [change] : []);
      add(changes, id, await state.entriesSince(run.provenance, subject));
    };

    for (const cell of server.cells) {
      const id = cellId(cell);
      const latest = official
        .get(id)
        ?.find(
          (entry) =>
            entry.cell.fingerprint === cell.fingerprint ||
            isEqual(overridesOf(entry), cell.overrides),
        );
      if (!latest) {
        changes.set(id, [{ kind: 'new' }]);
        continue;
      }
      const { version, for_checks, ...recipe } = {
        ...latest.run.provenance.servers?.[cell.server],
      };
      add(
        changes,
        id,
        reasonsForCell({ ...latest.cell, recipe }, comparedCellOf(cell, server), context.secrets),
      );
      if (hasNewLevels(cell, latest.run)) add(changes, id, [{ kind: 'judged-anew' }]);
      await addSince(id, latest.run, subjectOfCell(server, cell), latest.cell.trials[0]?.launch);
    }

    // An entry says for itself whether it asks for the checks.
    const hasChanged = server.cells.some((cell) =>
      changes.get(cellId(cell))?.some(({ kind }) => kind !== 'changelog'),
    );
    for (const check of server.checks) {
      const isItsPass = (old: CheckResult): boolean =>
        old.outcome === 'passed' && checkKeyOf(old) === checkKeyOf(check);
      const run = published.find(({ checks }) => checks?.some(isItsPass));
      const version = server.spec.version && run?.checks?.find(isItsPass)?.version;
      if (run && !hasChanged)
        await addSince(checkId(check), run, subjectOfChecks(server), { version });
      else changes.set(checkId(check), [{ kind: hasChanged ? 'server-changed' : 'new' }]);
    }
  }
  return changes;
}

/** Whether the cell has a `max` or `min` that this run did not hold it to. */
function hasNewLevels(cell: PlannedCell, { gates = [] }: Run): boolean {
  const earlier = gates.filter((old) => cellId(old) === cellId(cell));
  return (['max', 'min'] as const).some((gate) =>
    Object.entries(cell.gates[gate] ?? {}).some(
      ([metric, limit]) =>
        !earlier.some((old) => old.gate === gate && old.metric === metric && old.limit === limit),
    ),
  );
}
