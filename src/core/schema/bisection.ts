/** What `bisect --json` prints. */

import type { CheckIdentity } from './checks.ts';
import type { CellName } from './comparison.ts';
import type { Run } from './run.ts';

/** Each bisection has a store of its own under this folder of the user's store. */
export const BISECT_FOLDER = 'bisect';
/** A store that has this file holds a bisection that came to its end. */
export const BISECT_FILE = 'bisect.json';

export interface Commit {
  commit: string;
  subject: string;
  is_merge?: true;
}

export interface GateSymptom extends CellName {
  kind: 'gate';
  gate: string;
  metric?: string;
  limit?: number;
  /** For a relative gate, this is the change from the good end to the bad one. */
  change?: number;
}

/** A gate or check that fails at the bad end only. Its `server` is the name in the suite. */
export type Symptom = GateSymptom | Omit<CheckIdentity, 'fingerprint'>;

/** The change lies after the commit `from`, and at or before `to`. */
export interface CommitSpan {
  from: string;
  to: string;
  /** The number of commits after `from`. A step has more than one only where commits were skipped. */
  commits: number;
  /** For a relative gate, this is how much its metric moves over the span. */
  change?: number;
}

export interface Bisection {
  /**
   * `range` means that skipped commits leave several candidates, and `slope` that the change is spread over many.
   * `no-change` means that nothing fails at the bad end only, and `unconfirmed` that fresh trials bore out no step.
   */
  outcome: 'found' | 'range' | 'slope' | 'no-change' | 'unconfirmed' | 'error' | 'interrupted';
  exit_code: 0 | 3;
  reason: string;
  /** These say what else the user should know, such as that the culprit makes only part of the change. */
  notes: string[];
  good: string;
  bad: string;
  culprit?: Commit;
  /** One of these commits is the culprit. They are oldest first, and all but the last were skipped. */
  candidates?: Commit[];
  /** The search followed this gate or check. */
  followed?: Symptom;
  /** These also fail at the bad end only, and may have another cause. */
  not_followed: Symptom[];
  /** All the steps that were confirmed, oldest first. */
  steps: CommitSpan[];
  /** The metric also moves in these spans, where no step was found. */
  unresolved: CommitSpan[];
  skipped: { commit: string; reason: string }[];
  /** The store that holds the bisection's runs, and their ids in order. */
  store: string;
  runs: string[];
  trials: number;
  /** The run of the culprit against its parent. Without a culprit or candidates, it is that of the two ends. */
  run?: Run;
}
