/** Ends a process and its descendants. Both the run and the cleanup process use this. */

import { now, sleep } from '../../core/base/clock.ts';
import type { Stopping } from '../engines/engine.ts';
import { type ContainerClient, removeContainers } from './container.ts';
import { listProcesses, type ProcessEntry, withDescendants } from './process-table.ts';

/** Identifies everything that a command may have left behind. */
export interface Footprint {
  group: number;
  /** The name of a variable that its descendants inherit. It also labels its container. */
  mark: string;
  graceMs: number;
  stopping?: Stopping;
  containerClient?: ContainerClient;
}

const POLL_MS = 25;
const SHELL = /(^|\/)(a|ba|da|k|z)?sh$/;

/** A process that holds a GPU can take many seconds to die. */
const KILL_PATIENCE_MS = 60_000;

/** Resolves to a description of each process or container that could not be ended. */
export async function tearDown(footprint: Footprint): Promise<string[]> {
  const { graceMs, stopping, containerClient, mark } = footprint;
  const known = new Set<number>();
  const waitUntilGone = async (
    patienceMs: number,
    signal: (living: ProcessEntry[]) => void,
  ): Promise<ProcessEntry[]> => {
    const deadline = now() + patienceMs;
    for (;;) {
      const living = findMembers(footprint, known);
      signal(living);
      if (living.length === 0 || now() >= deadline) return living;
      await sleep(POLL_MS);
    }
  };

  // SIGTERM is sent only once. A second one makes some servers skip their cleanup, and
  // processes that the cleanup starts should be left to finish.
  let unsignalled: Set<number> | undefined;
  const stubborn = await waitUntilGone((stopping?.delayMs ?? 0) + graceMs, (living) => {
    unsignalled ??= new Set(living.map(({ pid }) => pid));
    for (const { pid } of stopping?.termTo === 'leader' ? leadersAmong(living) : living)
      if (unsignalled.delete(pid)) send(pid, 'SIGTERM');
  });
  const kill = (living: ProcessEntry[]): void => {
    for (const { pid } of living) send(pid, 'SIGKILL');
  };
  const survivors = stubborn.length > 0 ? await waitUntilGone(KILL_PATIENCE_MS, kill) : [];
  const containers = containerClient ? await removeContainers(containerClient, mark) : [];
  return [...survivors.map(({ pid }) => `process ${pid}`), ...containers];
}

/**
 * A leader has only shells above it, since a shell passes no signal on. If another wrapper ends
 * without passing it on, its children are the leaders at the next poll.
 */
function leadersAmong(members: ProcessEntry[]): ProcessEntry[] {
  const isLeader = ({ parent }: ProcessEntry): boolean => {
    const above = members.find(({ pid }) => pid === parent);
    return !above || (SHELL.test(above.program()) && isLeader(above));
  };
  return members.filter(isLeader);
}

export function isInFootprint(entry: ProcessEntry, { group, mark }: Footprint): boolean {
  return entry.group === group || entry.environment().includes(mark);
}

/** A process that left the group is still found by its parent or by the mark. */
export function findMembers(footprint: Footprint, known: Set<number>): ProcessEntry[] {
  const table = listProcesses();
  const isMember = (entry: ProcessEntry): boolean =>
    known.has(entry.pid) || isInFootprint(entry, footprint);
  const members = withDescendants(
    table,
    table.filter(isMember).map(({ pid }) => pid),
  );

  known.clear();
  for (const pid of members) known.add(pid);
  return table.filter(({ pid }) => members.has(pid));
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has just ended, or belongs to another user. The next poll shows which.
  }
}
