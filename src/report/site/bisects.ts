/** Reads the bisections that came to their end, which lie below a store or are the store itself. */

import { join } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../core/base/errors.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import { BISECT_FILE, BISECT_FOLDER, type Bisection } from '../../core/schema/bisection.ts';
import type { Comparison } from '../../core/schema/comparison.ts';
import type { Run } from '../../core/schema/run.ts';
import { DamagedRun, tryRun } from '../../core/store/read.ts';
import { namesIn, RUN_FILE } from '../../core/store/run-folder.ts';
import { isFileInside } from './files.ts';

export interface BisectSummary extends Pick<Bisection, 'outcome' | 'good' | 'bad'> {
  id: string;
  sentence: string;
}

/** The data at the path `bisect/ID`. */
export interface BisectPage {
  bisection: Bisection;
  /** The comparisons of each of its runs, in the order in which they were made. */
  comparisons: Comparison[][];
}

export interface ListedBisect {
  summary: BisectSummary;
  read(): BisectPage;
}

const MAX_FILE_MIB = 10;

const list = z.array(z.looseObject({}));
const shape = z.looseObject({
  outcome: z.string(),
  reason: z.string(),
  good: z.string(),
  bad: z.string(),
  notes: z.array(z.string()),
  culprit: z.looseObject({ commit: z.string(), subject: z.string() }).optional(),
  followed: z.looseObject({ load: z.looseObject({}).optional() }).optional(),
  steps: list,
  unresolved: list,
  skipped: list,
  runs: z.array(z.string()),
  run: z.string().optional(),
});

type Stored = Omit<Bisection, 'run'> & { run?: string };

/** The newest comes first. */
export function bisectsIn(store: string, warn: (message: string) => void): ListedBisect[] {
  const below = namesIn(join(store, BISECT_FOLDER)).filter((name) => /^\w[\w-]*$/.test(name));
  const folders = [['own', '.'], ...below.map((name) => [name, join(BISECT_FOLDER, name)])];
  return folders
    .flatMap(([id = '', folder = '']) => {
      const stored = readStored(store, join(folder, BISECT_FILE), warn);
      return stored ? { id, folder, stored } : [];
    })
    .sort((a, b) => String(b.stored.runs[0]).localeCompare(String(a.stored.runs[0])))
    .map(({ id, folder, stored }) => {
      const { outcome, good, bad } = stored;
      return {
        summary: { id, outcome, good, bad, sentence: stored.reason },
        read: () => pageOf(stored, store, folder),
      };
    });
}

function readStored(
  store: string,
  file: string,
  warn: (message: string) => void,
): Stored | undefined {
  if (!isFileInside({ path: store }, file)) return undefined;
  try {
    const data = JSON.parse(readTextFile(join(store, file), MAX_FILE_MIB));
    if (shape.safeParse(data).success) return data;
    warn(`${join(store, file)} is not the result of a bisection.`);
  } catch (error) {
    warn(`${join(store, file)} is damaged: ${messageOf(error)}`);
  }
  return undefined;
}

function pageOf(stored: Stored, store: string, folder: string): BisectPage {
  const runOf = (id: string): Run | undefined => {
    const file = join(folder, id, RUN_FILE);
    const found = isFileInside({ path: store }, file) ? tryRun(join(store, file)) : undefined;
    return found instanceof DamagedRun ? undefined : found?.run;
  };
  return {
    // The stored path is that of the machine which ran it.
    bisection: { ...stored, store: folder, run: stored.run ? runOf(stored.run) : undefined },
    comparisons: stored.runs.map((id) => runOf(id)?.comparisons ?? []),
  };
}
