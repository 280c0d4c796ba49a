import type { CellIdentity, Measurement } from '../schema/run.ts';

export interface Running {
  kind: 'running';
  cell: CellIdentity;
  phase: 'warm-up' | 'measuring';
  /** From 0 to 1, by count or by duration, whichever is further along. */
  share: number;
  finished: number;
  failed: number;
  inFlight: number;
  elapsedMs: number;
  outputTokensPerS?: number;
  meanTtftMs?: number;
  meanTpotMs?: number;
}

export type Progress =
  | { kind: 'status'; message: string }
  | Running
  | { kind: 'measured'; cell: CellIdentity; measurement: Measurement };

/** What a caller passes to anything that takes time. */
export interface Controls {
  signal: AbortSignal;
  env: Record<string, string | undefined>;
  onProgress(progress: Progress): void;
}
