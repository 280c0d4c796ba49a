/** Builds a stored cell from what the plan says of it and from its attempts. */

import { splitSecrets } from '../../core/base/secrets.ts';
import {
  type Cell,
  type CellMeasurement,
  type Finding,
  identityOf,
  type Trial,
} from '../../core/schema/run.ts';
import type { PlannedCell, PlannedServer } from '../../core/schema/run-plan.ts';
import { poolReports } from '../../core/schema/server-report.ts';
import type { Attempt } from '../../core/store/attempts.ts';
import { readRecords } from '../../core/store/read.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import { unmeasured } from '../../measure/audit/assessment.ts';
import { poolRounds } from '../../measure/audit/pool.ts';
import { withCosts } from '../../measure/metrics/observed.ts';
import { Samples } from '../../measure/metrics/samples.ts';

/** What the plan says of a cell, apart from its measurement. */
export type CellFacts = Omit<Cell, keyof CellMeasurement | 'trials' | 'simulated' | 'clock'>;

export function factsOf(planned: PlannedCell, server: PlannedServer): CellFacts {
  return {
    ...identityOf(planned),
    names_server: !server.isAddress,
    synthetic_acceptance: server.syntheticLength,
    labels: server.labels,
    variables: splitSecrets(server.variables).visible,
    revision: server.revision,
    overrides: planned.overrides,
    settings: splitSecrets(planned.settings).visible,
  };
}

export function cellOf(facts: CellFacts, measurement: CellMeasurement, trials: Trial[] = []): Cell {
  return {
    // The identity comes first, for whoever reads the JSON.
    ...identityOf(facts),
    ...withCosts(measurement, facts.labels),
    ...facts,
    simulated: trials.some((trial) => trial.engine.simulated),
    clock: (trials.find(({ requests }) => requests.sent > 0) ?? trials[0])?.clock,
    trials: trials.map((trial) => withCosts(trial, facts.labels)),
  };
}

/** Pools the attempts into one cell, except that each result of another program stays a cell of its own. */
export async function cellsFrom(
  unsorted: Attempt[],
  facts: CellFacts,
  folder: RunFolder,
): Promise<Cell[]> {
  const attempts = unsorted.toSorted((a, b) => a.round - b.round);
  const [first, ...later] = attempts;
  const { settings } = facts;
  // Percentiles cannot be pooled without records, which another program's results lack.
  if (!first || !settings)
    return attempts.map(({ imported, failure }) => ({
      ...cellOf(facts, imported ?? unmeasured(failure as Finding)),
      simulated: imported?.simulated ?? false,
    }));

  // Records are read again, since the samples of every cell together might not fit in memory.
  const samplesOf = async ({ records, requests }: Trial): Promise<Samples> => {
    const samples = new Samples(settings);
    samples.requests.unsent = requests.unsent;
    for await (const record of readRecords(folder, records)) samples.add(record);
    return samples;
  };
  const measurement = await poolRounds([first, ...later], settings, samplesOf);
  return [
    cellOf(
      { ...facts, server_report: poolReports(attempts.flatMap(({ report }) => report ?? [])) },
      measurement,
      attempts.flatMap(({ trial }) => trial ?? []),
    ),
  ];
}
