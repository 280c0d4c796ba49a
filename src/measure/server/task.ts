import { now, sleep } from '../../core/base/clock.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { Task } from '../../core/schema/server.ts';
import {
  type Child,
  type ChildOptions,
  type Ending,
  type ProcessContext,
  startChild,
} from './child.ts';
import { LaunchError } from './failure.ts';

const REPORT_MS = 1000;

/** Runs a command until it exits, and ends any process that it leaves behind. */
export async function runTask(
  task: Task,
  context: ProcessContext,
  { signal, onWaiting }: Watch,
  options?: ChildOptions,
): Promise<Pick<Child, 'log' | 'stdout'>> {
  signal.throwIfAborted();
  const { log, stdout, ended, end } = await startChild(task, context, options);
  const deadline = now() + task.timeoutMs;
  const done = new AbortController();
  const stop = AbortSignal.any([signal, done.signal]);
  let ending: Ending | undefined;
  void ended.then((result) => {
    ending = result;
    done.abort();
  });

  while (!stop.aborted && now() < deadline) {
    onWaiting(log.lastLine());
    await sleep(Math.min(REPORT_MS, deadline - now()), stop);
  }
  const outcome = ending;
  await end();
  signal.throwIfAborted();
  if (outcome?.code === 0) return { log, stdout };

  const what = outcome?.description ?? `did not end within ${formatDuration(task.timeoutMs)}`;
  throw new LaunchError(`${task.kind}-failed`, `The ${task.kind} command ${what}.`, log, outcome);
}
