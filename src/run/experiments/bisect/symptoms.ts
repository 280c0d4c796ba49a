/** Reads from a bisection's runs what fails at which commit, and by how much. */

import { sortBy, sumBy } from 'es-toolkit';
import type { GateSymptom, Symptom } from '../../../core/schema/bisection.ts';
import type { CheckResult } from '../../../core/schema/checks.ts';
import type { GateResult } from '../../../core/schema/comparison.ts';
import { cellId, checkId } from '../../../core/schema/ids.ts';
import { type Cell, isUntrusted, type Run } from '../../../core/schema/run.ts';
import type { PlannedServer } from '../../../core/schema/run-plan.ts';
import { isEvidence, readingsOf } from '../../../judge/gates/readings.ts';
import { nameAt } from '../revisions.ts';

export interface RelativeSymptom extends GateSymptom {
  metric: string;
  limit: number;
  change: number;
}

export function isRelative(symptom: Symptom): symptom is RelativeSymptom {
  return symptom.kind === 'gate' && symptom.metric !== undefined && symptom.change !== undefined;
}

/** Lists the gates and checks that fail at a commit. */
export function failuresAt(commit: string, run: Run, servers: PlannedServer[]): Symptom[] {
  return servers.flatMap(({ name: server }): Symptom[] => {
    const isFailure = (result: GateResult | CheckResult): boolean =>
      result.server === nameAt(server, commit) && result.outcome === 'failed';
    return [
      ...(run.checks ?? []).filter(isFailure).map(({ kind, name }) => ({ kind, server, name })),
      ...(run.gates ?? []).filter(isFailure).map(
        ({ workload, load, gate, metric, limit, change }): Symptom => ({
          kind: 'gate',
          server,
          workload,
          load,
          gate,
          metric,
          limit,
          change,
        }),
      ),
    ];
  });
}

/**
 * A check comes first, since it needs one launch for each commit. A cell costs what its trials took in the
 * run of the ends, where a gate with a clearer change needed fewer.
 */
export function cheapestFirst(symptoms: Symptom[], run: Run, bad: string): Symptom[] {
  return sortBy(symptoms, [
    (symptom) => sumBy(cellAt(bad, symptom, run)?.trials ?? [], ({ duration_s = 0 }) => duration_s),
    (symptom) => (isRelative(symptom) ? -Math.abs(symptom.change) : 0),
  ]);
}

function cellAt(commit: string, symptom: Symptom, run: Run): Cell | undefined {
  if (symptom.kind !== 'gate') return undefined;
  const id = cellId({ ...symptom, server: nameAt(symptom.server, commit) });
  return run.cells.find((cell) => cellId(cell) === id);
}

/** Gives nothing if the commit could not be judged. A gate that passes on an invalid cell shows nothing. */
export function failsAt(commit: string, symptom: Symptom, run: Run): boolean | undefined {
  const outcome = resultAt(commit, symptom, run)?.outcome;
  if (outcome === 'failed') return true;
  const cell = cellAt(commit, symptom, run);
  return outcome === 'passed' && !(cell && isUntrusted(cell)) ? false : undefined;
}

function resultAt(
  commit: string,
  symptom: Symptom,
  run: Run,
): GateResult | CheckResult | undefined {
  const server = nameAt(symptom.server, commit);
  if (symptom.kind !== 'gate')
    return run.checks?.find((check) => checkId(check) === checkId({ ...symptom, server }));
  return run.gates?.find(
    (gate) =>
      cellId(gate) === cellId({ ...symptom, server }) &&
      gate.gate === symptom.gate &&
      gate.metric === symptom.metric,
  );
}

/** Gives the logarithm of the commit's value over the baseline's, for each round that has both. */
export function logRatiosOf(
  commit: string,
  baseline: string,
  symptom: RelativeSymptom,
  run: Run,
): number[] {
  const valuesAt = (side: string): Map<number | undefined, number | undefined> => {
    const cell = cellAt(side, symptom, run);
    const readings = cell && !isUntrusted(cell) ? readingsOf(cell, symptom.metric) : [];
    return new Map(readings.filter(isEvidence).map(({ round, value }) => [round, value]));
  };
  const before = valuesAt(baseline);
  return [...valuesAt(commit)].flatMap(([round, value]) => {
    const other = before.get(round);
    return value && other ? Math.log(value / other) : [];
  });
}

/** Says why a run has no evidence on a commit. */
export function obstacleAt(commit: string, symptom: Symptom, run: Run): string {
  const cell = cellAt(commit, symptom, run);
  const finding =
    cell && isUntrusted(cell) && cell.findings.find((one) => one.severity === cell.verdict);
  return (
    (finding || resultAt(commit, symptom, run))?.message ??
    `The suite has no server ${symptom.server} at this commit.`
  );
}
