/** The results of comparing and gating. They are part of `run.json`, and what `compare` prints. */

import type { Outcome } from './checks.ts';
import type { Explanation } from './explanation.ts';
import type { Load } from './settings.ts';

export interface CellName {
  server: string;
  workload: string;
  load: Load;
}

/** Changes are shares of the baseline, so -0.05 means 5% lower. */
export interface Change {
  baseline: number;
  candidate: number;
  change: number;
  /** The interval has 95% confidence, or more if the number of repeats adapts. It is absent if the noise is unknown. */
  interval?: [low: number, high: number];
}

export interface Comparison extends CellName {
  /** The cell is compared with this server, run or history. */
  baseline: string;
  trials: { baseline: number; candidate: number };
  paired: boolean;
  /** Whether the audit found either side suspect. */
  suspect: boolean;
  /** This says why the two sides are not comparable. */
  obstacle?: string;
  notes: string[];
  /** The changes are keyed by the metric's address, such as `ttft_ms.p99`. */
  metrics: Record<string, Change>;
}

export interface GateResult extends CellName, Partial<Change> {
  /** This is the key or flag that asked for the gate, or `comparable`. */
  gate: string;
  metric?: string;
  limit?: number;
  /** A gate on a change names its baseline, as `baseline` does in the cell's comparison. */
  against?: string;
  /** Against a history, the baseline's figure comes from this many earlier nights. */
  nights?: number;
  outcome: Outcome;
  message: string;
  /** The first failed gate of each cell has this, for all of that cell's gates. */
  explanation?: Explanation;
  /** An inconclusive gate would have caught a change of at least this size four times in five. */
  detectable?: number;
  /** This many more trials on each side would settle an inconclusive gate, if the figures stay the same. */
  more_trials?: number;
  /** The cell's history needs this many more runs. The run that was judged is not yet counted. */
  more_runs?: number;
  /** At the noise of an inconclusive gate, unchanged servers would pass this limit four times in five. */
  resolvable_limit?: number;
  /**
   * `not-yet` means that the work is new or that this run builds its baseline, so the gate does not block
   * the run. With `unpublished`, the gate blocks the run until enough results for the cell are published.
   */
  no_baseline?: 'not-yet' | 'unpublished';
}

export interface Judgement {
  comparisons: Comparison[];
  gates: GateResult[];
}

/** These outcomes can keep a run from exiting 0, besides those that always do. */
export type FailOn = 'inconclusive' | 'suspect';

/** Holds the overall result of a run or a comparison. Every output takes it from `conclude`. */
export interface Conclusion {
  outcome: Outcome;
  /** Every gate and check was made, and passed. */
  passed: boolean;
  /** The code is also 0 if the only gates that did not pass are advisory, or cannot have a baseline yet. */
  exit_code: 0 | 1 | 3;
  /** This says what decided the outcome, and what would settle it. */
  reason: string;
  fail_on: FailOn[];
}

/** What `compare --json` prints. */
export interface CompareResult extends Judgement, Conclusion {}

export interface HistoryNight {
  run: string;
  /** The cell's index in its run. */
  cell: number;
  /** The night's place in its series, among both the points and the failures. */
  order: number;
  date: string;
  commit?: string;
}

export interface HistoryPoint extends HistoryNight {
  value: number;
}

export interface HistoryFailure extends HistoryNight {
  /** The cell's verdict is `failed` or `invalid`. */
  verdict: string;
  /** The code of the finding that decided the verdict. */
  finding?: string;
}

export interface HistoryStep {
  change: number;
  /** `from` is the last run at the old level, and `to` is the first at the new one. */
  from: HistoryPoint;
  to: HistoryPoint;
  regression: boolean;
  /** This command looks for the commit. It is absent unless a suite starts the server, and the commits differ. */
  bisect?: string;
}

export interface HistorySeries extends CellName {
  hardware: string;
  suite?: string;
  /** This names the suite or settings that tell the series from others of the same cell and hardware. */
  variant?: string;
  metric: string;
  /** The points follow the order of their commits where the checkout knows it, and otherwise that of time. */
  points: HistoryPoint[];
  failures: HistoryFailure[];
  steps: HistoryStep[];
  /** This large change in the last one or two points has not lasted long enough to be a step. */
  unconfirmed?: HistoryStep;
}
