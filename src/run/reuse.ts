/** Takes over stored results that measuring again would only repeat. */
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../base/collections.ts';
import { ServerError, UsageError } from '../base/errors.ts';
import { plural } from '../base/format.ts';
import { type Cell, hostOf, identityOf, type LaunchFacts, machineOf } from '../schema/run.ts';
import { takeOver } from '../store/attempts.ts';
import type { StoredRun } from '../store/read.ts';
import type { PlannedServer } from '../suite/cells.ts';
import type { Ledger } from './ledger.ts';
import { Station, type Workshop } from './station.ts';

function revisionOf({ version, images, model_revision }: Partial<LaunchFacts> = {}): unknown {
  return [version, images, model_revision];
}

/** `stored` is newest first. Each server that has a match is set up and asked for its version. */
export async function reuseResults(
  servers: PlannedServer[],
  stored: StoredRun[],
  ledger: Ledger,
  workshop: Workshop,
): Promise<void> {
  const all = stored.flatMap((source) => source.run.cells.map((cell) => ({ ...source, cell })));
  const byFingerprint = groupBy(
    all.filter(({ run, cell }) => cell.verdict === 'valid' && run.id !== ledger.run.id),
    ({ cell }) => cell.fingerprint,
  );

  for (const server of servers.filter(({ spec }) => spec.processes.length > 0)) {
    const tell = (message: string): void =>
      workshop.controls.onProgress({ kind: 'notice', message: `${server.name}: ${message}` });
    const machine = machineOf(ledger.run.provenance.host);
    const offers = server.cells
      .filter((planned) => !ledger.isDone(planned, 1))
      .map((planned) => ({
        planned,
        found:
          byFingerprint
            .get(planned.fingerprint)
            ?.filter(
              ({ run, cell }) =>
                machineOf(hostOf(run, cell)) === machine &&
                cell.labels?.hardware === server.labels.hardware,
            ) ?? [],
      }))
      .filter(({ found }) => found.length > 0);
    if (offers.length === 0) continue;

    const facts = await new Station(server.spec, workshop).identify().catch((error: unknown) => {
      // The same failure will be that of its cells.
      if (
        error instanceof ServerError ||
        error instanceof UsageError ||
        workshop.controls.signal.aborted
      )
        return undefined;
      throw error;
    });
    if (!facts) continue;
    if (facts.images ? facts.images.includes('') : !facts.version) {
      tell(
        'nothing is reused, since without a version command or a pulled image a new engine would go unseen.',
      );
      continue;
    }

    const isSame = ({ trials }: Cell): boolean =>
      trials.every(({ launch }) => isDeepStrictEqual(revisionOf(launch), revisionOf(facts)));
    const taken = offers.flatMap(({ planned, found }) => {
      // The same measurement under a second name would be compared with itself.
      const match = found.find(
        ({ cell }) =>
          isSame(cell) &&
          (cell.server === planned.server || !servers.some(({ name }) => name === cell.server)),
      );
      for (const trial of match?.cell.trials ?? [])
        takeOver(
          { cell: identityOf(planned), round: trial.round, trial, isWhole: true },
          (match as StoredRun).folder,
          ledger.folder,
        );
      return match?.run.id ?? [];
    });
    tell(
      taken.length > 0
        ? `${plural(taken.length, 'cell')} taken over from ${[...new Set(taken)].join(', ')}.`
        : 'its version, image or model is new, so nothing is reused.',
    );
  }
  await ledger.load();
}
