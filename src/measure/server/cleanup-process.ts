/**
 * Starts a second process that cleans up if this one is killed. It is told of every command that
 * starts or ends, and runs the remaining cleanup tasks when its pipe closes.
 */

import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { packagePath } from '../../core/base/package.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { Footprint } from './teardown.ts';

const PROGRAM = packagePath('dist/measure/server/cleanup-main.js');

export type CleanupTask =
  { footprint: Footprint } | { stop: string; folder: string; env: Environment };

/** A message without a task cancels the cleanup task that has this id. */
export interface CleanupMessage {
  id: number;
  task?: CleanupTask;
}

export const STOP_TIMEOUT_MS = 120_000;

/** The process starts with the first task, so a run that starts no command does not pay for it. */
export class CleanupProcess {
  /** It is called with the id of the process when that starts. */
  onStart: ((pid: number | undefined) => void) | undefined;
  #child: ChildProcessByStdio<Writable, null, null> | undefined;
  #ended: Promise<unknown> | undefined;
  #lastId = 0;

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Starts the process ahead of its first task, and gives its id. */
  start(): number {
    return (this.#child ?? this.#start()).pid as number;
  }

  /** Sends a task to the process, and then resolves to a function that cancels the task. */
  async assign(task: CleanupTask): Promise<() => void> {
    const id = ++this.#lastId;
    await this.#send({ id, task });
    return () => void this.#send({ id });
  }

  async close(): Promise<void> {
    this.#child?.stdin.end();
    await this.#ended;
  }

  #send(message: CleanupMessage): Promise<unknown> {
    const { stdin } = this.#child ?? this.#start();
    return new Promise((resolve) => stdin.write(`${JSON.stringify(message)}\n`, resolve));
  }

  #start(): ChildProcessByStdio<Writable, null, null> {
    // It gets a session of its own, which Ctrl-C and a kill of this process's group do not reach.
    this.#child = spawn(process.execPath, [PROGRAM], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.#child.stdin.on('error', () => {});
    this.#ended = once(this.#child, 'exit');
    this.onStart?.(this.#child.pid);
    return this.#child;
  }
}
