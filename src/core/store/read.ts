/** Reads stored runs. */

import { createReadStream, existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import { messageOf, UsageError } from '../base/errors.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { readTextFile } from '../base/text-file.ts';
import { validate } from '../options/validate.ts';
import type { RequestRecord } from '../schema/record.ts';
import { FORMAT, type Run, VERDICTS } from '../schema/run.ts';
import { CHANGED, checksumOf, DamagedFile } from './checksum.ts';
import { INVENTORY, intactInventory, readInventory, textOfRun } from './inventory.ts';
import { migrate, withSecretsBlanked } from './migrate.ts';
import { withProgress } from './progress.ts';
import { namesIn, RUN_FILE, type RunFolder } from './run-folder.ts';

export interface StoredRun {
  run: Run;
  folder: RunFolder;
}

/** A run that was read from a single file has no folder. */
export type Found = Pick<StoredRun, 'run'> & Partial<StoredRun>;

/** A run of a store that cannot be read. */
export class DamagedRun extends UsageError {
  readonly folder: RunFolder;
  /** The run without its results, if that much is still known. */
  readonly outline: Run | undefined;

  constructor(message: string, folder: RunFolder, outline?: Run) {
    super(message);
    this.folder = folder;
    this.outline = outline;
  }

  get id(): string {
    return this.folder.id;
  }
}

export type OnDamaged = (message: string, run?: DamagedRun) => void;

/** This is close to the longest string that Node can hold. */
const MAX_RUN_MIB = 500;

const measurement = z.looseObject({
  verdict: z.enum(VERDICTS),
  findings: z.array(z.looseObject({ code: z.string(), message: z.string() })),
  requests: z.looseObject({ sent: z.number(), ok: z.number() }),
  tokens: z.looseObject({ input: z.number(), output: z.number().optional() }),
  metrics: z.looseObject({}),
});

/** Checks just enough to tell a run from a damaged file. Fields that a later version added are kept. */
const shape = z.looseObject({
  format: z.literal(FORMAT, `is not ${FORMAT}.`),
  id: z.string().regex(/^\w[\w-]*$/, 'is no name for a folder.'),
  provenance: z.looseObject({ started_at: z.string() }),
  cells: z.array(
    measurement.extend({
      server: z.string(),
      workload: z.string(),
      load: z.looseObject({}),
      tokens: measurement.shape.tokens.partial(),
      trials: z.array(measurement.extend({ engine: z.looseObject({}) })),
    }),
  ),
});

export function requireStore(store: string): void {
  if (!existsSync(store)) throw new UsageError(`there is no store ${store}. Name it with --out.`);
}

/** `name` is a path from `folder`, or else the id of a run in the store. */
export function locateRun(name: string, store: string, folder = '.'): string {
  const path = folder === '.' ? name : resolve(folder, name);
  return !existsSync(path) && existsSync(join(store, name)) ? join(store, name) : path;
}

/** A folder that has lost its `run.json` is still a run, if it holds what only a run has. */
function isRunFolder(path: string): boolean {
  return [RUN_FILE, INVENTORY, 'records'].some((name) => existsSync(join(path, name)));
}

/** Lists the folders of a store's runs, newest first. */
export function runNamesIn(store: string): string[] {
  return namesIn(store)
    .filter((name) => isRunFolder(join(store, name)))
    .sort()
    .reverse();
}

/** `path` is a run's folder, its `run.json`, or a file that holds what `--json` printed. */
export function readRun(path: string): StoredRun {
  const file = isRunFolder(path) ? join(path, RUN_FILE) : path;
  if (file === path && statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(
      `${path} has no ${RUN_FILE}, so it is not a run. For what is in it, write ${join(path, '*')}.`,
    );
  }
  const folder = { id: basename(resolve(dirname(file))), path: dirname(file) };
  const isInFolder = basename(file) === RUN_FILE;
  const refuse = (message: string): DamagedRun =>
    new DamagedRun(message, folder, isInFolder ? intactInventory(folder)?.outline : undefined);

  let text: string;
  let data: unknown;
  try {
    text = readTextFile(file, MAX_RUN_MIB);
    data = JSON.parse(text);
  } catch (error) {
    throw refuse(`${file} is damaged, or not a run: ${messageOf(error).replace(/\.?$/, '.')}`);
  }
  if (isObject(data) && Number(data.format) > FORMAT) {
    const message = `${file} has format ${Number(data.format)}, so it was written by a newer tokendyno. Upgrade to read it.`;
    throw new DamagedRun(message, folder);
  }
  const [problem] = validate(shape, data).problems ?? [];
  if (problem) throw refuse(`${file} is not a run: ${problem.path.join('.')}: ${problem.message}`);

  try {
    if (isInFolder && !matchesInventory(folder, text, data as Run)) {
      // The run's own process may have replaced both files between the two reads.
      if (readTextFile(file, MAX_RUN_MIB) !== text) return readRun(path);
      throw refuse(
        `${file} is damaged: ${CHANGED}. If you edited it, delete the ${INVENTORY} beside it.`,
      );
    }
    const migrated = migrate(folder, RUN_FILE, data as JsonObject) as Run;
    const hasInventory = isInFolder && existsSync(join(folder.path, INVENTORY));
    const run = hasInventory ? migrated : withSecretsBlanked(migrated);
    return {
      run: isInFolder && run.status === 'running' ? withProgress(folder, run) : run,
      folder,
    };
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    const message = `${error.message} Delete that file to read the run without it.`;
    throw new DamagedRun(message, folder, { ...(data as Run), cells: [], checks: undefined });
  }
}

/** A `run.json` without an inventory was copied alone, written by hand or stored by an earlier release. */
function matchesInventory(folder: RunFolder, text: string, run: Run): boolean {
  const inventory = readInventory(folder);
  if (!inventory || inventory.checksums.includes(checksumOf(text))) return true;
  // A copy that was given a new id and a folder of that name is another run, which the inventory is not about.
  if (run.id === folder.id && run.id !== inventory.outline.id) return true;
  // A formatter or git may have changed only the white space.
  return inventory.checksums.includes(checksumOf(textOfRun(run)));
}

/** Like `readRun`, but it returns the error of a damaged run. */
export function tryRun(path: string): StoredRun | DamagedRun {
  try {
    return readRun(path);
  } catch (error) {
    if (error instanceof DamagedRun) return error;
    throw error;
  }
}

/** Yields a store's runs, newest first. A damaged run is reported, and the others still load. */
export function* readStore(store: string, onDamaged: OnDamaged): Generator<StoredRun> {
  for (const name of runNamesIn(store)) {
    const stored = tryRun(join(store, name));
    if (stored instanceof DamagedRun) onDamaged(stored.message, stored);
    else yield stored;
  }
}

/** Returns data as it would be read back from JSON, without its undefined fields. */
export function asStored<Data>(data: Data): Data {
  return JSON.parse(JSON.stringify(data));
}

export async function* readLines<Line>(folder: RunFolder, name: string): AsyncGenerator<Line> {
  const input = createReadStream(join(folder.path, name));
  for await (const line of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY }))
    yield JSON.parse(line);
}

export const readRecords = readLines<RequestRecord>;
