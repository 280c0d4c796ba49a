/** Which runs are official. A run stays as it is; each publication is a small file beside it. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../base/errors.ts';
import { writeTextFile } from '../base/text-file.ts';
import type { Cell, Run } from '../schema/run.ts';
import { describeCell } from '../schema/settings.ts';
import { readRun } from './read.ts';

const PUBLISHED = 'published';

/** Only these replace what was official before. */
export function isPublishable({ verdict }: Cell): boolean {
  return verdict === 'valid' || verdict === 'suspect' || verdict === 'unaudited';
}

export function publish(store: string, id: string): Run {
  if (!existsSync(join(store, id)))
    throw new UsageError(`${store} holds no run ${id}. Copy its folder there first.`);
  const { run } = readRun(join(store, id));
  if (run.status === 'running') throw new UsageError(`the run ${id} has not ended.`);
  if (!run.cells.some(isPublishable))
    throw new UsageError(`the run ${id} has no cell that can be trusted.`);

  const publishedAt = new Date().toISOString();
  writeTextFile(
    join(store, PUBLISHED, `${publishedAt.replace(/\D/g, '')}_${id}.json`),
    `${JSON.stringify({ run: id, published_at: publishedAt })}\n`,
  );
  return run;
}

/** Ids, newest publication first. */
export function publishedIn(store: string): string[] {
  const folder = join(store, PUBLISHED);
  const names = (existsSync(folder) ? readdirSync(folder) : []).sort().reverse();
  return [...new Set(names.flatMap((name) => /^\d+_(.+)\.json$/.exec(name)?.[1] ?? []))];
}

/** Each of these published runs, with only the cells that no later publication has. */
export function officialIn(runs: Run[]): Run[] {
  const seen = new Set<string>();
  return runs.flatMap((run) => {
    const cells = run.cells.filter((cell) => {
      const key = `${describeCell(cell)} ${cell.labels?.hardware}`;
      return isPublishable(cell) && !seen.has(key) && seen.add(key);
    });
    return cells.length > 0 ? { ...run, cells } : [];
  });
}

export function readPublished(store: string): Run[] {
  return officialIn(publishedIn(store).map((id) => readRun(join(store, id)).run));
}
