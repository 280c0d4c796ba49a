import type { CheckIdentity } from './checks.ts';
import type { Recipes } from './provenance.ts';
import type { CellIdentity, Labels } from './run.ts';
import type { CellSettings } from './settings.ts';

export interface PlanCell extends CellIdentity {
  /** The cell gets at most this many trials. */
  trials: number;
  /** All the cell's trials would take this long if every request ran to its timeout. */
  longest_s: number;
  labels: Labels;
  /** With `--changed-since`, this lists what has changed, or says `new`. */
  why?: string[];
  /** The settings are absent if another tool does the measuring. */
  settings?: CellSettings;
}

/** What `plan --json` prints. */
export interface Plan {
  cells: PlanCell[];
  /** The notes say how the plan's datasets were read. */
  notes: string[];
  checks: CheckIdentity[];
  servers: Record<string, Recipes>;
  /** This counts the launches of servers, without restarts. */
  launches: number;
  longest_s: number;
  longest_s_by_part: Record<string, number>;
}
