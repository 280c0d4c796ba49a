/** Reads how the machine's CPU time was divided between two moments. */

import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { sum, sumBy } from 'es-toolkit';
import type { MachineReadings } from '../../core/schema/machine.ts';
import { containersOf } from '../server/container.ts';
import { MS_PER_TICK, type ProcessEntry, withDescendants } from '../server/process-table.ts';
import { type Footprint, isInFootprint } from '../server/teardown.ts';

/** Each time is summed over all cores, since the machine started. */
export interface CpuTimes {
  totalMs: number;
  /** This leaves out interrupts, most of which the trial's own traffic causes. */
  processesMs: number;
  stealMs?: number;
}

export function readCpuTimes(): CpuTimes | undefined {
  if (process.platform === 'linux') {
    try {
      return cpuTimesIn(readFileSync('/proc/stat', 'latin1'));
    } catch {
      // Some sandboxes refuse this file, which must not stop a trial.
      return undefined;
    }
  }
  const cores = cpus().map(({ times }) => times);
  const processesMs = sumBy(cores, ({ user, nice, sys }) => user + nice + sys);
  return {
    totalMs: processesMs + sumBy(cores, ({ idle }) => idle),
    processesMs,
  };
}

/** The columns are those of proc_stat(5). The two after steal are left out, since user and nice include them. */
export function cpuTimesIn(stat: string): CpuTimes {
  const [line = ''] = stat.split('\n', 1);
  const columnsMs = line
    .split(/ +/)
    .slice(1, 9)
    .map((ticks) => MS_PER_TICK * Number(ticks));
  return {
    totalMs: sum(columnsMs),
    processesMs: sum(columnsMs.slice(0, 3)),
    stealMs: columnsMs[7],
  };
}

/** `ownMs` is what tokendyno and the server used. If that is unknown, so is the others' share. */
export function cpuReadings(
  before: CpuTimes,
  after: CpuTimes,
  ownMs: number | undefined,
): MachineReadings {
  const totalMs = after.totalMs - before.totalMs;
  // The counters of a sandbox such as gVisor stand still.
  if (!(totalMs > 0)) return {};
  const percentOf = (ms: number): number => (100 * Math.max(0, ms)) / totalMs;
  return {
    other_cpu_percent:
      ownMs === undefined ? undefined : percentOf(after.processesMs - before.processesMs - ownMs),
    steal_percent:
      after.stealMs === undefined ? undefined : percentOf(after.stealMs - (before.stealMs ?? 0)),
  };
}

/**
 * Resolves to the CPU time that this process and the server used between two listings. It is unknown
 * if a container's processes are in neither, as when they run in a virtual machine.
 */
export async function ownCpuMs(
  before: ProcessEntry[],
  after: ProcessEntry[],
  footprints: Footprint[],
): Promise<number | undefined> {
  const roots = [process.pid];
  for (const footprint of footprints) {
    const { mark, containerClient } = footprint;
    const members = after.filter((entry) => isInFootprint(entry, footprint));
    roots.push(...members.map(({ pid }) => pid));
    if (!containerClient) continue;

    // A daemon starts a container's processes, so only the name of their cgroup shows whose they are.
    const ids = await containersOf(containerClient, mark).catch(() => []);
    const contained = after.filter((entry) => ids.some((id) => entry.cgroup().includes(id)));
    if (contained.length === 0) return undefined;
    roots.push(...contained.map(({ pid }) => pid));
  }

  const surviving = withDescendants(after, roots);
  // Linux adds the whole time of a child that has ended to its parent's, so the part from before
  // the trial must be taken off too.
  const earlier = process.platform === 'linux' ? withDescendants(before, surviving) : surviving;
  const usedBy = (pids: Set<number>, table: ProcessEntry[]): number =>
    sumBy(table, ({ pid, cpuMs }) => (pids.has(pid) ? cpuMs : 0));
  return usedBy(surviving, after) - usedBy(earlier, before);
}
