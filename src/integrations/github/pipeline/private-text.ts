/** Decides whether a run's logs may go into an artifact, which anyone who sees the repository can download. */

import type { PlannedCheck, RunPlan } from '../../../core/schema/run-plan.ts';

function hasOwnText(check: PlannedCheck): boolean {
  if (check.kind === 'parity')
    return Boolean(check.reference ?? check.recording?.prompts ?? check.settings.cases);
  return check.kind === 'eval' || Boolean(check.settings.prompts);
}

/** A server may log its requests. What a launcher sends is unknown. */
export function maySendPrivateText({ workloads, servers, launchers }: RunPlan): boolean {
  return (
    launchers.length > 0 ||
    servers.some(({ checks }) => checks.some(hasOwnText)) ||
    servers.some(({ cells }) => cells.some(({ verifyReference }) => verifyReference)) ||
    Object.values(workloads).some(({ source }) => {
      const { dataset, mix = {}, filler = 'natural' } = source.options;
      return dataset || Object.values(mix).some((part) => part.dataset) || filler !== 'natural';
    })
  );
}
