/** Starts a part without tokendyno, and follows the processes that a test has started. */

import { spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { freePort } from '../support/scripted.ts';
import { isRunning } from '../support/suites.ts';

/** Maps the id of each descendant of this process to its command line. */
export function descendants() {
  const table = readdirSync('/proc').flatMap((pid) => {
    try {
      const [, parent] = /\) \S (\d+)/.exec(readFileSync(`/proc/${Number(pid)}/stat`, 'utf8'));
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
      return { pid: Number(pid), parent: Number(parent), command };
    } catch {
      // The entry is no process, or the process has just ended.
      return [];
    }
  });
  const found = new Map([[process.pid, '']]);
  for (const [ancestor] of found)
    for (const { pid, parent, command } of table) if (parent === ancestor) found.set(pid, command);
  found.delete(process.pid);
  return found;
}

export async function startByHand({ processes }) {
  const cwd = mkdtempSync(join(tmpdir(), 'tokendyno-engine-'));
  const env = { ...process.env, PORT: await freePort(), PORT_LLAMA: await freePort() };
  const before = descendants();
  for (const command of Object.values(processes))
    spawn('sh', ['-c', command], { cwd, env, stdio: 'ignore' });
  const stop = async () => {
    const own = [...descendants().keys()].filter((pid) => !before.has(pid));
    for (const pid of own.filter(isRunning)) process.kill(pid, 'SIGKILL');
    while (own.some(isRunning)) await setTimeout(50);
    rmSync(cwd, { recursive: true });
  };
  return { url: `http://127.0.0.1:${env.PORT}`, stop };
}
