/** Records which processes use an entry of the build cache, so that no other one changes or removes it. */

import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync, statSync } from 'node:fs';
import { utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { parseObject } from '../../../core/base/json.ts';
import { writeTextFile } from '../../../core/base/text-file.ts';
import { namesIn } from '../../../core/store/run-folder.ts';
import { isAlive } from '../../../measure/server/process-table.ts';

/** A process that has the `use` of an entry reads it, and one that has its `build` also runs setups there. */
type Purpose = 'use' | 'build';

export interface Claim {
  file: string;
  /** Whether another live process had claimed the entry for the same purpose. */
  isContested: boolean;
  release(): void;
}

const RENEW_MS = 60_000;
/** A process on another host cannot be asked, so its claim lapses when it has not been renewed for this long. */
const LAPSE_MS = 5 * RENEW_MS;

/** Claims lie outside their entry, since they must outlast its removal. */
function folderOf(entry: string): string {
  return join(dirname(entry), 'claims');
}

/** Lists the claims of live processes, and removes the others. */
export function claimsOn(entry: string, purpose: Purpose): string[] {
  return namesIn(folderOf(entry))
    .filter((name) => name.startsWith(`${basename(entry)}.`) && name.endsWith(`.${purpose}`))
    .map((name) => join(folderOf(entry), name))
    .filter((file) => {
      if (isLive(file)) return true;
      rmSync(file, { force: true });
      return false;
    });
}

function isLive(file: string): boolean {
  try {
    const { host, pids } = parseObject(readFileSync(file, 'utf8')) ?? {};
    const isRenewed = Date.now() - statSync(file).mtimeMs < LAPSE_MS;
    return host === hostname() ? Array.isArray(pids) && pids.some(isAlive) : isRenewed;
  } catch {
    // Its holder has just released it.
    return false;
  }
}

/**
 * Each process writes its claim and then looks for others, so two that start together cannot both
 * find the entry free. The claim holds while any of `pids` is alive.
 */
export function claim(entry: string, purpose: Purpose, pids = [process.pid]): Claim {
  const file = join(folderOf(entry), `${basename(entry)}.${randomUUID()}.${purpose}`);
  writeTextFile(file, JSON.stringify({ host: hostname(), pids }));
  const renew = (): void => void utimes(file, new Date(), new Date()).catch(() => {});
  const timer = setInterval(renew, RENEW_MS).unref();
  return {
    file,
    isContested: claimsOn(entry, purpose).some((other) => other !== file),
    release() {
      clearInterval(timer);
      rmSync(file, { force: true });
    },
  };
}
