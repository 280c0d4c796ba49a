import type { CellIdentity, Labels, Recipe } from './run.ts';
import type { CellSettings } from './settings.ts';

export interface PlanCell extends CellIdentity {
  trials: number;
  /** Of all its trials, if every request ran to its timeout. */
  longest_s: number;
  labels: Labels;
  settings: CellSettings;
}

/** What `plan --json` prints. */
export interface Plan {
  cells: PlanCell[];
  servers: Record<string, Recipe>;
  /** Without restarts. */
  launches: number;
  longest_s: number;
  longest_s_by_part: Record<string, number>;
}
