import type { HistorySeries } from '../../core/schema/comparison.ts';
import type { Run } from '../../core/schema/run.ts';
import type { Answer } from '../tables/answer.ts';
import type { Tone } from '../tables/section.ts';
import type { BisectSummary } from './bisects.ts';
import type { Subject } from './digest.ts';
import type { FailedLog } from './logs.ts';
import type { Point } from './points.ts';
import type { Whole } from './wholes.ts';

export interface RunSummary {
  id: string;
  date: string;
  /** The run's suite, the file that it was imported from, or its workload. */
  name: string;
  suite?: string;
  /** The first few of its servers. */
  servers: string[];
  commit?: string;
  tone: Tone;
  /** This counts the run's verdicts. */
  headline: string;
  has: Subject[];
  /** Each is at the path `log/ID/INDEX`. */
  logs: FailedLog[];
  /** The run holds comparisons with its suite's baseline. */
  hasBaseline: boolean;
  isPublished: boolean;
  isImported: boolean;
  /** The id of the run before it in history, of the same suite, file or server and workload. */
  previous?: string;
}

/** The data at the path `overview`. Its runs and points are newest first. */
export interface Overview {
  answer: Answer;
  runs: RunSummary[];
  points: Point[];
  /** The metrics that have a history. The first is one that the newest result has. */
  metrics: string[];
  wholes: (Omit<Whole, 'points'> & { cells: number })[];
  bisects: BisectSummary[];
  warnings: string[];
}

/** The data at the path `run/ID`. A cell's details are at `cell/ID/INDEX`. */
export interface RunPage {
  run: Run;
  answer: Answer;
}

export interface Milestone {
  date: string;
  /** Globs that match the servers which the milestone concerns. */
  keys: string[];
  description: string[];
  link: string;
}

/**
 * The data at the path `history/METRIC`. A series refers to its milestones by their indexes in the
 * list.
 */
export interface History {
  series: (HistorySeries & { milestones: number[] })[];
  milestones: Milestone[];
}
