/** Refuses a workload that the server cannot take, before any of its cells is measured. */

import { UsageError } from '../../core/base/errors.ts';
import { isObject } from '../../core/base/json.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import type { Target } from '../server/target.ts';
import { adviceAboutTools, blamesTools, probeTools } from '../server/tool-probe.ts';
import type { Workload } from '../workload/outline.ts';
import { checkLengths } from './lengths.ts';

export async function checkFit(
  target: Target,
  workload: Workload,
  cells: CellSettings[],
  signal: AbortSignal,
): Promise<void> {
  const unchecked = cells.filter((settings) => !target.fitting.has(JSON.stringify(settings)));
  if (unchecked.length === 0) return;

  await checkLengths(target, workload, unchecked, signal);
  if (workload.hasTools) await checkTools(target, workload, signal);
  for (const settings of unchecked) target.fitting.add(JSON.stringify(settings));
}

async function checkTools(
  { wire, engine, leastLimit }: Target,
  { settings }: Workload,
  signal: AbortSignal,
): Promise<void> {
  // A choice that names one of the workload's tools would be refused for the probe's.
  if (isObject(wire.shape.fields.tool_choice)) return;
  engine.probes++;
  const refusal = await probeTools(wire, leastLimit, signal);
  if (!refusal || !blamesTools(refusal)) return;
  throw new UsageError(
    `${settings.name} has tools, and the server refuses them: ${refusal.message.replace(/\.$/, '')}. ${adviceAboutTools(refusal, engine.dialect)}`,
  );
}
