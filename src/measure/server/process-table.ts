/** Lists the live processes of this machine. Zombies hold no resources, and are left out. */

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Returns the environment that the process started with, or '' if that cannot be read. */
  environment(): string;
  /** Returns the first word of its command line, which for a script is the interpreter. */
  program(): string;
}

export function listProcesses(): ProcessEntry[] {
  return process.platform === 'linux' ? listFromProc() : listFromPs();
}

export function isAlive(pid: number): boolean {
  return listProcesses().some((entry) => entry.pid === pid);
}

/** Reading can fail, since a process may end at any moment or belong to another user. */
function readProc(pid: string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}

/** Slim container images have no `ps`. The fields are those of proc(5). */
function listFromProc(): ProcessEntry[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    const stat = readProc(pid, 'stat');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, parent, group] = fields;
    // A zombie counts as alive while it has other threads, since they may still be releasing a GPU.
    if (!stat || (state === 'Z' && Number(fields[17]) <= 1)) return [];
    const environment = (): string => readProc(pid, 'environ');
    const program = (): string => readProc(pid, 'cmdline').split('\0')[0] ?? '';
    return { pid: Number(pid), parent: Number(parent), group: Number(group), environment, program };
  });
}

/** With -E, the `ps` of macOS prints the environment after the command. */
function listFromPs(): ProcessEntry[] {
  const table = execFileSync('ps', ['-axEww', '-o', 'pid=,ppid=,pgid=,stat=,command='], {
    encoding: 'latin1',
    maxBuffer: 2 ** 28,
  });
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(.*)$/gm)].map(
    ([, pid, parent, group, rest = '']) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      environment: () => rest,
      program: () => rest.split(' ')[0] ?? '',
    }),
  );
}
