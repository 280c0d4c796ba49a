/** Defines the events that a run emits. They carry ids and figures, and a renderer turns them into text. */

import type { KnownSecrets } from '../base/known-secrets.ts';
import type { Environment } from '../base/variables.ts';
import type { CheckIdentity, CheckResult } from './checks.ts';
import type { Reason } from './reasons.ts';
import type { CellIdentity, CellMeasurement } from './run.ts';
import type { SearchPoint } from './search.ts';

export interface TrialProgress {
  kind: 'trial-progress';
  cell: CellIdentity;
  phase: 'warm-up' | 'measuring';
  /** Progress runs from 0 to 1, by request count or by duration, whichever is further along. */
  share: number;
  finished: number;
  failed: number;
  inFlight: number;
  elapsedMs: number;
  outputTokensPerS?: number;
  meanTtftMs?: number;
  meanTpotMs?: number;
}

/** An activity is a step that takes a while. Its event may come many times a second, each with a new detail. */
export type Activity =
  | { activity: 'setting-up'; server?: string }
  | {
      activity: 'starting' | 'reaching' | 'asking-version' | 'stopping' | 'launching';
      server: string;
    }
  | { activity: 'recording'; source: string }
  | { activity: 'checking'; check: CheckIdentity }
  | { activity: 'awaiting-jobs'; states: Record<string, number> }
  | { activity: 'warming' | 'awaiting-idle' }
  | { activity: 'awaiting-server' | 'awaiting-scheduler' | 'awaiting-cleanup' | 'calibrating' };

/** A detail is the last line of a command's output, the last error, or how much of the work is done. */
export type Detail = string | { done: number; total: number };

/** Says what differs from an earlier run, so that `resume` cannot continue it. */
export type RestartCause =
  'commit' | 'hardware' | 'sources' | 'plan' | 'pairing' | 'checkout' | 'host';

export type RunEvent =
  | ({ kind: 'activity'; detail?: Detail } & Activity)
  | { kind: 'server-ready'; server: string; startupMs: number }
  | TrialProgress
  | { kind: 'search-point'; cell: CellIdentity; point: SearchPoint }
  | {
      kind: 'trial-finished';
      cell: CellIdentity;
      round: number;
      maxRounds: number;
      measurement: CellMeasurement;
    }
  | { kind: 'check-finished'; result: CheckResult }
  | { kind: 'nothing-changed'; since: string }
  | { kind: 'nothing-to-resume'; store: string }
  | { kind: 'run-resumed'; run: string; trials: number }
  /**
   * `trials` counts the trials taken over from the earlier run. It is absent if the user must name that run
   * to get them.
   */
  | {
      kind: 'run-restarted';
      earlier: string;
      cause: RestartCause;
      reason?: Reason;
      trials?: number;
    }
  | { kind: 'results-reused'; server: string; cells: number; checks?: number; from: string[] }
  | { kind: 'reuse-refused'; server: string; reason: Reason }
  | { kind: 'baseline-empty'; baseline: string; store: string }
  | { kind: 'bisect-resumed'; store: string; runs: number }
  | { kind: 'bisect-step'; purpose: 'ends' | 'search' | 'confirm'; commits: string[] }
  | { kind: 'jobs-submitted'; run: string; jobs: number }
  | { kind: 'run-published'; run: string; cells: number; isForced: boolean }
  | { kind: 'publication-refused'; run: string }
  /** A message about the user's own input, such as the rows that a dataset lost or a damaged run. */
  | { kind: 'remark'; message: string };

/** What a caller passes to anything that takes time. */
export interface Controls {
  signal: AbortSignal;
  env: Environment;
  /** Work that is part of a run adds to its secrets. */
  secrets?: KnownSecrets;
  emit(event: RunEvent): void;
}

/** Lets one activity be aborted and report its progress. */
export interface Watch {
  signal: AbortSignal;
  onWaiting(detail?: Detail): void;
}

export function watchOf(activity: Activity, { signal, emit }: Controls): Watch {
  return { signal, onWaiting: (detail) => emit({ kind: 'activity', ...activity, detail }) };
}

export function remarkerOf({ emit }: Pick<Controls, 'emit'>): (message: string) => void {
  return (message) => emit({ kind: 'remark', message });
}
