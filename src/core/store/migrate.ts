/**
 * Gives what earlier releases stored today's shape. Every reader passes through `migrate`, so no other code
 * knows an old shape. The files themselves are never rewritten.
 */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { mapValues, partition, pick } from 'es-toolkit';
import { type JsonObject, parseObject } from '../base/json.ts';
import { KnownSecrets } from '../base/known-secrets.ts';
import { overridesInProvenance } from '../schema/overrides.ts';
import {
  type Cell,
  type CellIdentity,
  filesOf,
  identityOf,
  type Run,
  type Trial,
} from '../schema/run.ts';
import type { PlannedCell, RunPlan } from '../schema/run-plan.ts';
import type { SearchPoint } from '../schema/search.ts';
import { resultOf } from '../stats/search.ts';
import { CHANGED, chunksOf, damaged, sumsOf } from './checksum.ts';
import { ATTEMPTS, RUN_FILE, type RunFolder } from './run-folder.ts';

/** These private files had no checksum, so only their fields tell them from damaged ones. */
const FIELDS_BY_NAME: [name: RegExp, fields: string[]][] = [
  [/^attempts\/checks\//, ['kind', 'server', 'name', 'fingerprint', 'outcome', 'message']],
  [/^attempts\//, ['cell', 'round', 'isWhole']],
  [/^plan\.json$/, ['isWhole', 'plan']],
  [/^jobs\/manifest\.json$/, ['file', 'options', 'round', 'jobs']],
  [/^jobs\//, ['findings']],
  [/^published\//, ['run', 'published_at']],
];

/** `data` is the content of `run.json`, or of a private file without a checksum. */
export function migrate(folder: RunFolder, name: string, data: JsonObject): unknown {
  if (name === RUN_FILE) return withCellFacts(data as unknown as Run);

  const [, fields] = FIELDS_BY_NAME.find(([pattern]) => pattern.test(name)) ?? [];
  if (!fields?.every((field) => field in data)) throw damaged(folder, name, CHANGED);
  if (!data.trial) return data;

  // An attempt had no checksums of its files, so its records must at least add up to its trial's counts.
  const trial = data.trial as Trial;
  if (typeof trial.records !== 'string' || !trial.requests) throw damaged(folder, name, CHANGED);
  checkCounts(folder, trial);
  return { files: sumsOf(folder, filesOf(trial)), ...data };
}

function withCellFacts(run: Run): Run {
  for (const cell of run.cells) {
    migrateTrialsOf(cell);
    // Only suites and some imported files named their servers.
    cell.names_server ??= cell.imported?.names_server ?? run.provenance.suite !== undefined;
    if (cell.overrides) continue;
    // Only the run recorded its overrides, so each of its profiles is assumed to have changed the cell.
    cell.overrides = overridesInProvenance({ run, cell });
    if (cell.overrides.length > 0) cell.overrides_assumed = true;
  }
  return run;
}

/** Only a launcher stores cells that have their GPUs and framework as labels, and no trials. */
function isLaunched({ cells }: Run): boolean {
  const isOfLauncher = ({ trials, labels }: Cell) =>
    trials.length === 0 && labels?.framework && labels.gpus;
  return cells.length > 0 && cells.every(isOfLauncher);
}

/**
 * A run of a master config did not name its file. The name of each server starts with its key, which is unique
 * among a site's configs. So the run gets the file of the plan, or else of the first run, that has one of its servers.
 */
export function nameMasterRuns(runs: Run[], plan?: RunPlan): Run[] {
  const launched = runs.filter(isLaunched);
  const suites = new Map(plan?.launchers.map(({ name }) => [name, plan.suite?.provenance]));
  for (const { provenance, cells } of launched)
    for (const { server } of cells) suites.set(server, suites.get(server) ?? provenance.suite);
  for (const { provenance, cells } of launched) {
    const suite = cells.map(({ server }) => suites.get(server)).find(Boolean);
    if (suite) provenance.suite ??= { ...suite };
  }
  return runs;
}

interface LaunchedAttempt {
  cell: CellIdentity;
  round: number;
  imported: Cell;
  isWhole: boolean;
}

/** The first release stored no attempts for a master config. A launcher's cell holds all that its attempt does. */
export function attemptsInCells(run: Run, folder: RunFolder): LaunchedAttempt[] {
  const isFirstRelease = run.provenance.versions?.tokendyno === '0.1.0';
  if (!isFirstRelease || !isLaunched(run) || existsSync(join(folder.path, ATTEMPTS))) return [];
  return run.cells
    .filter(({ imported, verdict }) => imported && verdict !== 'failed' && verdict !== 'skipped')
    .map((cell) => ({ cell: identityOf(cell), round: 1, imported: cell, isWhole: true }));
}

/** A cell's peer was called `improvement`, and a job that is still queued must not lose its gates. */
export function migratePlan({ servers }: RunPlan): void {
  type Earlier = PlannedCell & { improvement?: { over: string; gates: PlannedCell['gates'] } };
  for (const cell of servers.flatMap(({ cells }): Earlier[] => cells)) {
    if (cell.improvement)
      cell.peer = { server: cell.improvement.over, gates: cell.improvement.gates };
  }
}

/** The progress of a run that was killed may hold a cell of an earlier release too. */
export function migrateTrialsOf(cell: Cell): void {
  for (const trial of cell.trials) migrateTrial(trial);
  if (cell.trials[0]) cell.clock ??= cell.trials[0].clock;
}

/** Attempts with a checksum may hold a trial of an earlier release too. */
export function migrateTrial(trial: Trial): void {
  // There was only one reader.
  trial.clock ??= 'process';
  migrateSearch(trial);
}

/**
 * A search had no ending, and took a load that the client did not hold for one that the server failed. Its
 * points are judged again.
 */
function migrateSearch({ search, findings }: Trial): void {
  if (!search || search.ending) return;
  const has = (wanted: string): boolean => findings.some(({ code }) => code === wanted);
  search.points = search.points.map(withCodes);
  const range = { by: search.by, start: search.points[0]?.value ?? 1 };
  const stop = has('interrupted') ? 'interrupted' : undefined;
  Object.assign(search, resultOf(range, search.points, stop));
  // A busy server was recorded only as the search's finding, and not in the point.
  if (search.ending === 'bracketed' && has('search-unsettled'))
    Object.assign(search, { ending: 'server-busy', confirmed: false, unsettled_at: search.high });
}

/** A point gave its causes only in words. */
function withCodes(point: SearchPoint): SearchPoint {
  const causes = point.reason?.replace('its queue kept growing', 'queue-growing').split('; ') ?? [];
  const [codes, misses] = partition(causes, (cause) => !cause.includes(' '));
  const [doubts, faults] = partition(codes, (code) => /^(client-bound|rate-missed)$/.test(code));
  if (point.client_bound && doubts.length === 0) doubts.push('client-bound');
  const unlessEmpty = (list: string[]): string[] | undefined => (list[0] ? list : undefined);
  return {
    ...point,
    passed: point.passed && doubts.length === 0,
    reason: point.reason ?? doubts[0],
    missed_limits: unlessEmpty(misses.map((miss) => miss.replace(/^there is no | is .*/, ''))),
    faults: unlessEmpty(faults),
    doubts: unlessEmpty(doubts),
    client_bound: doubts.length > 0 || undefined,
  };
}

/**
 * Earlier releases knew fewer secrets. Blanking the rest keeps them out of new reports, and makes the run's
 * settings equal to those that the same suite stores today.
 */
export function withSecretsBlanked(run: Run): Run {
  const { provenance, cells } = run;
  const { servers } = provenance;
  const written = cells.map((cell) => pick(cell, ['labels', 'variables', 'settings']));
  const secrets = new KnownSecrets().collect([Object.values(servers ?? {}), written]);
  if (secrets.echoes.values.length === 0) return run;

  const shown = secrets.hide(run);
  const settings = secrets.hideInSettings(written);
  if (servers) shown.provenance.servers = mapValues(servers, (own) => secrets.hideInSettings(own));
  return { ...shown, cells: shown.cells.map((cell, at) => ({ ...cell, ...settings[at] })) };
}

/** Checks the files of a trial that has no checksums, as far as its request counts allow. */
export function checkCounts(folder: RunFolder, trial: Trial): void {
  for (const name of filesOf(trial)) {
    const counts = { sent: 0, ok: 0 };
    for (const line of linesOf(folder, name)) {
      const record = parseObject(line);
      if (!record) throw damaged(folder, name, `line ${counts.sent + 1} is not JSON`);
      counts.sent++;
      if (record.status === 'ok') counts.ok++;
    }
    const { sent, ok } = trial.requests;
    if (name === trial.records && (counts.sent !== sent || counts.ok !== ok))
      throw damaged(
        folder,
        name,
        `it has ${counts.sent} requests with ${counts.ok} successful, and its trial had ${sent} with ${ok}`,
      );
  }
}

function* linesOf(folder: RunFolder, name: string): Generator<string> {
  const decoder = new StringDecoder();
  let rest = '';
  for (const chunk of chunksOf(folder, name)) {
    const lines = (rest + decoder.write(chunk)).split('\n');
    rest = lines.pop() ?? '';
    yield* lines;
  }
  if (rest) yield rest;
}
