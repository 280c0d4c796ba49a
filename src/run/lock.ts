/** Only one process at a time continues a run. */
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { sleep } from '../base/clock.ts';
import { UsageError } from '../base/errors.ts';
import { isAlive } from '../server/process-table.ts';
import { type RunFolder, saveFile } from '../store/run-folder.ts';
import type { Controls } from './progress.ts';

interface Holder {
  host: string;
  pid: number;
  warden?: number;
}

const POLL_MS = 100;

/**
 * Each process writes a claim and then looks for others, so two that start together cannot both go
 * on. A claim from another host cannot be checked, and is taken for that of a CI job that has ended.
 */
export async function lockRun(
  folder: RunFolder,
  warden: number | undefined,
  controls: Controls,
): Promise<() => void> {
  const own: Holder = { host: hostname(), pid: process.pid, warden };
  const ownName = `${own.pid}-${warden}.lock`;
  const remove = (name: string): void => rmSync(join(folder.path, name), { force: true });
  saveFile(folder, ownName, JSON.stringify(own));

  const others = readdirSync(folder.path).filter(
    (name) => name.endsWith('.lock') && name !== ownName,
  );
  for (const name of others) {
    const holder: Holder = JSON.parse(readFileSync(join(folder.path, name), 'utf8'));
    const isAtWork = (): boolean =>
      holder.host === own.host && isAlive(holder.warden ?? holder.pid);
    if (isAtWork() && isAlive(holder.pid)) {
      remove(ownName);
      throw new UsageError(`the run ${folder.id} is still going on, in process ${holder.pid}.`);
    }
    while (isAtWork() && !controls.signal.aborted) {
      controls.onProgress({
        kind: 'status',
        message: "Waiting for the killed run's servers to stop",
      });
      await sleep(POLL_MS, controls.signal);
    }
    remove(name);
  }
  return () => remove(ownName);
}
