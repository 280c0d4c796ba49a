/** Lists the live processes of this machine. Zombies hold no resources, and are left out. */

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** The CPU time that it has used. On Linux, this includes its children that have ended. */
  cpuMs: number;
  /** Returns the environment that the process started with, or '' if that cannot be read. */
  environment(): string;
  /** Returns the first word of its command line, which for a script is the interpreter. */
  program(): string;
  /** Returns the paths of its control groups, or '' if it has none. */
  cgroup(): string;
}

/** Linux counts CPU time in ticks of USER_HZ, which is 100 wherever Node runs. */
export const MS_PER_TICK = 10;

export function listProcesses(): ProcessEntry[] {
  return process.platform === 'linux' ? listFromProc() : listFromPs();
}

export function isAlive(pid: number): boolean {
  return listProcesses().some((entry) => entry.pid === pid);
}

export function withDescendants(table: ProcessEntry[], pids: Iterable<number>): Set<number> {
  const members = new Set(pids);
  // Iterating over a Set also visits what is added meanwhile, so this finds all descendants.
  for (const pid of members) {
    for (const entry of table) if (entry.parent === pid) members.add(entry.pid);
  }
  return members;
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
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      cpuMs: MS_PER_TICK * fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0),
      environment,
      program,
      cgroup: () => readProc(pid, 'cgroup'),
    };
  });
}

/** With -E, the `ps` of macOS prints the environment after the command. */
function listFromPs(): ProcessEntry[] {
  const table = execFileSync('ps', ['-axEww', '-o', 'pid=,ppid=,pgid=,stat=,time=,command='], {
    encoding: 'latin1',
    maxBuffer: 2 ** 28,
  });
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(\S+) +(.*)$/gm)].map(
    ([, pid, parent, group, time = '', rest = '']) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      // The time is in minutes and seconds, such as 75:01.25.
      cpuMs: 1000 * time.split(':').reduce((seconds, part) => 60 * seconds + Number(part), 0),
      environment: () => rest,
      program: () => rest.split(' ')[0] ?? '',
      cgroup: () => '',
    }),
  );
}
