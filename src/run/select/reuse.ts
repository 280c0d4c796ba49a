/** Takes over stored results that measuring again would only repeat. */

import { uniq } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import { type Cell, hostOf, identityOf, machineOf } from '../../core/schema/run.ts';
import type { PlannedCell, PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import { isSettled } from '../../core/stats/search.ts';
import { checkKeyOf, checkTrial, keyOf, saveCheck, takeOver } from '../../core/store/attempts.ts';
import { damageOf } from '../../core/store/checksum.ts';
import { readStore, type StoredRun } from '../../core/store/read.ts';
import { isSameRevision } from '../../measure/server/revision.ts';
import { subjectOfCell } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import type { RunResults } from '../execute/results.ts';
import { selectedLaunchers, selectedServers } from '../plan.ts';
import { areJudgedAlike } from './judging.ts';
import { launcherChangesSince } from './launchers.ts';
import { sourcesOf } from './sources.ts';
import { counterpartsIn } from './whole-rounds.ts';

interface Offer extends StoredRun {
  cell: Cell;
}

/** Each server that has a matching result is set up and asked for its version. */
export async function reuseResults(
  plan: RunPlan,
  results: RunResults,
  context: RunContext,
): Promise<void> {
  const stored = [...readStore(plan.reuse ?? plan.out, remarkerOf(context))];
  const others = stored.filter(({ run }) => run.id !== results.run.id);
  const valid = others.flatMap((source) =>
    source.run.cells
      .filter(({ verdict, revision }) => verdict === 'valid' && !revision)
      // A stored search keeps its verdict, even if its points no longer count as an answer.
      .filter(({ trials }) => trials.every(({ search }) => !search || isSettled(search.ending)))
      .map((cell): Offer => ({ ...source, cell })),
  );
  const byFingerprint = groupBy(valid, ({ cell }) => cell.fingerprint);
  const machine = machineOf(results.run.provenance.host);
  const paired = counterpartsIn(plan);
  const names = new Set(selectedServers(plan).map(({ name }) => name));
  const servers = selectedServers(plan).filter(({ name }) => !paired.has(name));

  for (const server of servers.filter(({ spec }) => spec.processes.length > 0)) {
    const offersFor = (planned: PlannedCell): Offer[] =>
      (byFingerprint.get(planned.fingerprint) ?? []).filter(
        ({ run, cell }) =>
          machineOf(hostOf(run, cell)) === machine &&
          cell.labels?.hardware === server.labels.hardware &&
          areJudgedAlike(cell.settings, planned.settings) &&
          // The same measurement under a second name would be compared with itself.
          (cell.server === server.name || !names.has(cell.server)),
      );

    const from: string[] = [];
    let refusal: Reason | undefined;

    for (const planned of server.cells.filter((cell) => !results.isDone(cell, 1))) {
      for (const offer of offersFor(planned)) {
        const { run, cell, folder } = offer;
        const change = await changeSince(offer, planned, server, plan, context);
        refusal ??= change;
        if (change) continue;
        const damage = damageOf(() => {
          for (const trial of cell.trials) checkTrial(folder, cell, trial);
        });
        if (damage) {
          remarkerOf(context)(`${damage} Its cell is not reused.`);
          continue;
        }
        for (const trial of cell.trials) {
          const attempt = { cell: identityOf(planned), round: trial.round, trial, isWhole: true };
          takeOver({ ...attempt, report: cell.server_report }, folder, results.folder);
        }
        from.push(run.id);
        break;
      }
    }
    announceReuse(server.name, { cells: from }, refusal, context);
  }
  await reuseLaunched(others, plan, results, context);
  await results.load();
}

async function changeSince(
  { run, cell }: Offer,
  planned: PlannedCell,
  server: PlannedServer,
  plan: RunPlan,
  context: RunContext,
): Promise<Reason | undefined> {
  const state = await sourcesOf(plan, context);
  const change = await state.changeSince(run.provenance, server.name, cell.server);
  if (change) return change;
  const [entry] = await state.entriesSince(run.provenance, subjectOfCell(server, planned));
  if (entry) return entry;
  const revision = await context.revisionOf(server, plan);
  if (!revision || (revision.images ? revision.images.includes('') : !revision.version))
    return { kind: 'unversioned' };
  return cell.trials.every(({ launch }) => isSameRevision(launch, revision))
    ? undefined
    : { kind: 'new-version' };
}

/** A launcher's own client gives no audit, so the lack of one does not count against its result. */
function isReusable({ verdict }: Cell): boolean {
  return verdict === 'valid' || verdict === 'unaudited';
}

/**
 * A launcher may measure on other machines than this one, so its fingerprints alone say which hardware and
 * image a result is of. Its results have no records, so `run.json` holds all that is needed.
 */
async function reuseLaunched(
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
    announceReuse(server, from, refusal, context);
  }
}

/** `from` holds the id of a run for each cell and check that was taken over. */
function announceReuse(
  server: string,
  from: { cells: string[]; checks?: string[] },
  refusal: Reason | undefined,
  { emit }: RunContext,
): void {
  const ids = uniq([...from.cells, ...(from.checks ?? [])]);
  const counts = { cells: from.cells.length, ...(from.checks && { checks: from.checks.length }) };
  if (ids.length > 0) emit({ kind: 'results-reused', server, ...counts, from: ids });
  else if (refusal) emit({ kind: 'reuse-refused', server, reason: refusal });
}
