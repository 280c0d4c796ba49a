/**
 * The JSON messages between a job and the hosts that share its load. They hold secrets, so they
 * travel only through a pipe.
 */

import type { TrialProgress } from '../../core/schema/events.ts';
import type { Clock } from '../../core/schema/record.ts';
import type { Finding } from '../../core/schema/run.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import type { Share } from '../../measure/load/play.ts';
import type { Wire } from '../../measure/load/protocol.ts';
import type { Services } from '../../measure/server/services.ts';
import type { Phase } from '../../measure/trial/phase.ts';
import type { Calibration } from '../../measure/workload/calibrate.ts';
import type { Workload } from '../../measure/workload/outline.ts';

export interface ShardPhase
  extends Pick<Phase, 'name' | 'cell' | 'settings' | 'load' | 'salt' | 'isTagged'> {
  /** Each host draws the whole schedule from these, and writes only its own prompts. */
  source: Workload['source'];
  wire: Wire;
  calibration: Calibration;
  services: Services;
  wordTokens?: number;
  suiteFolder: string;
  lanes: Share['lanes'];
  folder: RunFolder;
  recordsFile: string;
}

export type ToShard =
  | { type: 'ping' }
  | { type: 'play'; phase: ShardPhase }
  /** Both times are on the shard's own clock. */
  | { type: 'start'; originAt: number; startAt: number }
  | { type: 'abort' };

export type FromShard =
  /** `at` is on the shard's monotonic clock, and `wallMs` is its time of day. */
  | { type: 'pong'; at: number; wallMs: number }
  | { type: 'ready' }
  | { type: 'alive'; running?: TrialProgress }
  | { type: 'done'; endings: Finding[]; clock: Clock; bytes: number };

export const ALIVE_MS = 1000;

export function wallClockMs(): number {
  return performance.timeOrigin + performance.now();
}
