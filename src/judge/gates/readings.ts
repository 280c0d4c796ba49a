/** Reads one metric from a cell's trials, and marks the values that a gate cannot rely on. */

import { headlineOf } from '../../core/format/text.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import type { Cell, CellMeasurement, Finding } from '../../core/schema/run.ts';
import { TOLERATED_FAILURES } from '../../core/schema/settings.ts';
import { natureOf, putsInDoubt } from '../../measure/audit/doubts.ts';

export interface Reading {
  round?: number;
  /** The value is absent if the trial lacks the metric. */
  value?: number;
  /** The finding that puts the value in doubt. */
  doubt?: Finding;
}

/** This concerns a round of one comparison, so no trial or cell ever stores it. */
const MACHINE_DIFFERED: Finding = {
  code: 'machine-differed',
  severity: 'suspect',
  message: 'The machine differed between the sides in this round.',
};

/**
 * Gives one reading for each trial, or a single one for a cell without trials. In the rounds of
 * `leftOut`, the machine differed between the sides.
 */
export function readingsOf(cell: Cell, metric: string, leftOut: number[] = []): Reading[] {
  const codes = new Set(cell.trials.flatMap(({ findings }) => findings.map(({ code }) => code)));
  const shared = findingsOf(cell).filter(({ code }) => !codes.has(code));
  const parts: (CellMeasurement & { round?: number })[] =
    cell.trials.length > 0 ? cell.trials : [{ ...cell, findings: [] }];
  return parts.map((part) => {
    const { round, findings } = part;
    const machine = round && leftOut.includes(round) ? [MACHINE_DIFFERED] : [];
    const doubts = [...machine, ...findings, ...shared].filter((finding) =>
      putsInDoubt(finding, metric),
    );
    return {
      round,
      value: valueAt(part, metric),
      doubt: doubts.find((finding) => !natureOf(finding).isTransient) ?? doubts[0],
    };
  });
}

/** Another tool's result is never marked suspect, so the audit's limit on failed requests is applied here. */
function findingsOf({ findings, imported, requests }: Cell): Finding[] {
  const hasManyFailures = imported && requests.failed > TOLERATED_FAILURES * requests.sent;
  return findings.map((finding) =>
    hasManyFailures && finding.code === 'failed-requests' && finding.severity === 'note'
      ? { ...finding, severity: 'suspect' }
      : finding,
  );
}

/**
 * Gives the finding that keeps a gate from passing on these readings, if any. A trial that a busy
 * client disturbed says nothing about the server, so it is left out as long as at least half of the
 * trials remain.
 */
export function doubtAbout(all: Reading[]): Finding | undefined {
  const readings = all.filter(isOfEvenRound);
  const doubts = readings.flatMap(({ doubt }) => doubt ?? []);
  const lasting = doubts.find((finding) => !natureOf(finding).isTransient);
  return lasting ?? (doubts.length > readings.length / 2 ? doubts[0] : undefined);
}

/** A round in which the machine differed neither counts nor keeps a gate from passing. */
export function isOfEvenRound({ doubt }: Reading): boolean {
  return doubt !== MACHINE_DIFFERED;
}

/**
 * Whether a reading counts as evidence where its finding does not decide the gate. A trial in which
 * the server drifted does, since leaving out a server's bad trials would favour it.
 */
export function isEvidence({ doubt }: Reading): boolean {
  const nature = doubt && natureOf(doubt);
  return !nature || Boolean(nature.isTransient && !nature.mayWrongServer);
}

export function reliableValues(readings: Reading[]): number[] {
  return readings.filter(isEvidence).flatMap(({ value }) => value ?? []);
}

export function describeDoubt({ code, message }: Finding, metric: string, side: string): string {
  return `The ${side}'s ${metric} is in doubt (${code}). ${headlineOf(message)}`;
}
