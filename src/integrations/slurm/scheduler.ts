/**
 * The interface that a cluster's scheduler must provide. Jobs and the process that submitted them
 * must share a file system.
 */

import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import type { PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import type { Allocation } from '../../measure/server/child.ts';

export interface Order {
  /** All jobs of a run have this name. */
  name: string;
  /** The servers of each job. */
  jobs: PlannedServer[][];
  plan: RunPlan;
  /** Each job runs this command, with its index in `jobs` as the last argument. */
  command: string[];
  /** Each job's output goes to `ID.log` in this folder. */
  logs: string;
  /** No script may hold one of these. */
  secrets: KnownSecrets;
}

/** Jobs that are submitted together. */
export interface Batch {
  script: string;
  /** The resources that the script asks for, as command-line flags. */
  flags: string[];
  /** Whether it must wait for the batch before it. */
  waits: boolean;
  /** The indexes of these jobs in `Order.jobs`. */
  jobs: number[];
}

export interface JobState {
  /** The state in the scheduler's own words, such as `RUNNING` or `TIMEOUT (TimeLimit)`. */
  state: string;
  isOver: boolean;
  isSuccess: boolean;
}

/** A job that was submitted. Its id means something only on its cluster. */
export interface Queued {
  id: string;
  /** It is absent for the cluster that the scheduler's commands reach by default. */
  cluster?: string;
}

export interface Scheduler {
  batchesOf(order: Order): Batch[];
  /** Resolves to each job of the batch. `last` is a job of the batch before. */
  submit(batch: Batch, last?: Queued): Promise<Queued[]>;
  /**
   * Resolves to the state of each job by its id. Jobs that are over may be missing. `ids` are the
   * jobs that the caller knows of.
   */
  statesOf(name: string, ids?: string[], cluster?: string): Promise<Map<string, JobState>>;
  /** Reads from a job's log why it ended, for a job that the scheduler has forgotten. */
  endingIn(log: string): string | undefined;
  cancel(name: string, cluster?: string): Promise<void>;
  /** Resolves to the nodes of the current job. It works only inside a job. */
  allocation(): Promise<Allocation>;
}
