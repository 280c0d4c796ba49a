/** Each try at a trial is a file of its own, from which a run can be put together again. */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CellIdentity, Finding, Trial } from '../schema/run.ts';
import { copyInto, type RunFolder, saveFile } from './run-folder.ts';

export interface Attempt {
  cell: CellIdentity;
  round: number;
  trial?: Trial;
  /** Why there is no trial. */
  failure?: Finding;
  /** False unless the trial ran to its end, so that a resumed run tries again. */
  isWhole: boolean;
}

const ATTEMPTS = 'attempts';

/** The same for the same cell of the same suite, in any run. */
export function keyOf({ server, workload, load, fingerprint }: CellIdentity): string {
  const parts = JSON.stringify([server, workload, load.concurrency, load.rate, fingerprint]);
  return createHash('sha256').update(parts).digest('hex').slice(0, 12);
}

export function saveAttempt(folder: RunFolder, attempt: Attempt): void {
  saveFile(
    folder,
    `${ATTEMPTS}/${keyOf(attempt.cell)}-${attempt.round}.json`,
    JSON.stringify(attempt),
  );
}

export function readAttempts(folder: RunFolder): Attempt[] {
  const path = join(folder.path, ATTEMPTS);
  const names = existsSync(path) ? readdirSync(path).filter((name) => name.endsWith('.json')) : [];
  return names.map((name) => JSON.parse(readFileSync(join(path, name), 'utf8')));
}

/** Copies a trial from another run, marked with the run that measured it and holds its logs. */
export function takeOver(attempt: Attempt, from: RunFolder, to: RunFolder): void {
  const { trial } = attempt;
  if (!trial) return;
  copyInto(to, from, trial.records);
  saveAttempt(to, { ...attempt, trial: { ...trial, reused_from: trial.reused_from ?? from.id } });
}
