/** Stores each attempt at a trial in its own file, so that a run can be rebuilt from the files. */

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { union } from 'es-toolkit';
import {
  type CheckIdentity,
  type CheckResult,
  checkIdentityOf,
  isJudged,
} from '../schema/checks.ts';
import { hashOf } from '../schema/fingerprint.ts';
import { type Cell, type CellIdentity, type Finding, filesOf, type Trial } from '../schema/run.ts';
import type { ServerReport } from '../schema/server-report.ts';
import { CHANGED, checkSum, damaged, damageOf, type FileSum, sumsOf } from './checksum.ts';
import { intactInventory } from './inventory.ts';
import { checkCounts, migrateTrial } from './migrate.ts';
import { readPrivateFile, savePrivateFile } from './private-file.ts';
import type { StoredRun } from './read.ts';
import { ATTEMPTS, attemptNamesIn, CHECKS, copyInto, type RunFolder } from './run-folder.ts';

export interface Attempt {
  cell: CellIdentity;
  round: number;
  trial?: Trial;
  report?: ServerReport;
  /** The result that another program measured, in place of a trial. */
  imported?: Cell;
  /** This says why there is no trial. */
  failure?: Finding;
  /** This is true only if the trial ran to its end. A resumed run repeats the others. */
  isWhole: boolean;
  /** The record count and checksum of each of the trial's files. Saving the attempt adds them. */
  files?: Record<string, FileSum>;
}

/** An attempt or a check that cannot be used, because one of its files is damaged or missing. */
export interface DamagedWork {
  key: string;
  /** A check has no round. */
  round?: number;
  message: string;
}

export interface Work {
  attempts: Attempt[];
  checks: CheckResult[];
  damaged: DamagedWork[];
}

/** Gives a key that is the same for the same cell of the same suite in any run. */
export function keyOf({ server, workload, load, fingerprint }: CellIdentity): string {
  return hashOf([server, workload, load, fingerprint]);
}

export function checkKeyOf(check: CheckIdentity): string {
  return hashOf(checkIdentityOf(check));
}

export function keysOfWork(work: { cells: CellIdentity[]; checks?: CheckIdentity[] }): string[] {
  return [...work.cells.map(keyOf), ...(work.checks ?? []).map(checkKeyOf)];
}

function nameOfAttempt(cell: CellIdentity, round: number): string {
  return `${ATTEMPTS}/${keyOf(cell)}-${Number(round)}.json`;
}

function nameOfCheck(check: CheckIdentity): string {
  return `${CHECKS}/${checkKeyOf(check)}.json`;
}

/** Gives the key of the cell or check that a file of `attempts/` belongs to. */
export function keyInName(name: string): string {
  return basename(name).replace(/[-.].*/, '');
}

export function saveCheck(folder: RunFolder, result: CheckResult): void {
  savePrivateFile(folder, nameOfCheck(result), JSON.stringify(result));
}

export function saveAttempt(folder: RunFolder, attempt: Attempt): void {
  const { cell, round, trial, files = sumsOf(folder, filesOf(trial)) } = attempt;
  savePrivateFile(folder, nameOfAttempt(cell, round), JSON.stringify({ ...attempt, files }));
}

/**
 * Reads a run's attempts and checks, and checks each with its records. `expected` names files that must be
 * there, besides those that the run itself tells of.
 */
export function readWork(
  { run, folder }: StoredRun,
  { isWanted = (_key: string): boolean => true, expected = [] as string[] } = {},
): Work {
  const told = existsSync(join(folder.path, ATTEMPTS))
    ? [
        ...run.cells.flatMap((cell) => cell.trials.map(({ round }) => nameOfAttempt(cell, round))),
        ...(run.checks ?? []).filter(isJudged).map(nameOfCheck),
      ]
    : [];
  const listed = intactInventory(folder)?.attempts ?? [];
  const work: Work = { attempts: [], checks: [], damaged: [] };
  for (const name of union(attemptNamesIn(folder), [...listed, ...told, ...expected])) {
    const key = keyInName(name);
    if (!isWanted(key)) continue;
    const isCheck = name.startsWith(CHECKS);
    const message = damageOf(() =>
      isCheck
        ? work.checks.push(readNamed<CheckResult>(folder, name, nameOfCheck))
        : work.attempts.push(readAttempt(folder, name)),
    );
    const round = isCheck ? undefined : Number(/-(\d+)\.json$/.exec(name)?.[1]);
    if (message) work.damaged.push({ key, round, message });
  }
  return work;
}

function readNamed<Item>(folder: RunFolder, name: string, nameOf: (item: Item) => string): Item {
  const item = readPrivateFile<Item>(folder, name);
  if (!item) throw damaged(folder, name, 'it is missing');
  if (nameOf(item) !== name) throw damaged(folder, name, CHANGED);
  return item;
}

function readAttempt(folder: RunFolder, name: string): Attempt {
  const attempt = readNamed<Attempt>(folder, name, ({ cell, round }) => nameOfAttempt(cell, round));
  for (const [file, sum] of Object.entries(attempt.files ?? {})) checkSum(folder, file, sum);
  if (attempt.trial) migrateTrial(attempt.trial);
  return attempt;
}

/** Throws a `DamagedFile` unless the files of a trial that `run.json` holds are whole. */
export function checkTrial(folder: RunFolder, cell: CellIdentity, trial: Trial): void {
  const name = nameOfAttempt(cell, trial.round);
  // A copy of a run may have left its attempts out.
  const attempt = existsSync(join(folder.path, name)) ? readAttempt(folder, name) : undefined;
  if (!attempt?.files?.[trial.records]) checkCounts(folder, trial);
}

/** Copies a trial from another run, marked with the run that measured it and holds its logs. */
export function takeOver(attempt: Attempt, from: RunFolder, to: RunFolder): void {
  const { trial, imported: cell } = attempt;
  for (const name of filesOf(trial)) copyInto(to, from, name);
  saveAttempt(to, {
    ...attempt,
    trial: trial && { ...trial, reused_from: trial.reused_from ?? from.id },
    imported: cell?.imported && { ...cell, imported: { reused_from: from.id, ...cell.imported } },
  });
}
