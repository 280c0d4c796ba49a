/** A run's plan is stored with it, so that its jobs do what was submitted and `resume` can find the run. */

import type { KnownSecrets } from '../base/known-secrets.ts';
import type { RunPlan } from '../schema/run-plan.ts';
import { migratePlan } from './migrate.ts';
import { readPrivateFile, savePrivateFile } from './private-file.ts';
import type { RunFolder } from './run-folder.ts';

const PLAN_FILE = 'plan.json';

export interface StoredPlan {
  plan: RunPlan;
  /** False if a secret was blanked out of the plan, which then cannot be executed as it is. */
  isWhole: boolean;
}

export function savePlan(folder: RunFolder, plan: RunPlan, secrets: KnownSecrets): void {
  const visible = JSON.stringify({
    ...secrets.hideInSettings(plan),
    name: secrets.hide(plan.name),
  });
  savePrivateFile(
    folder,
    PLAN_FILE,
    `{"isWhole":${visible === JSON.stringify(plan)},"plan":${visible}}`,
  );
}

export function readPlan(folder: RunFolder): StoredPlan | undefined {
  const stored = readPrivateFile<StoredPlan>(folder, PLAN_FILE);
  if (stored) migratePlan(stored.plan);
  return stored;
}
