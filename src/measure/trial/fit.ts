/** Refuses a workload that the server cannot take, before any of its cells is measured. */

import { formOf } from '../../core/schema/request-kind.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { keyOf, prepareServices, type Service, settingsOn } from '../server/services.ts';
import type { Target } from '../server/target.ts';
import type { Outline, Workload } from '../workload/outline.ts';
import { checkLengths } from './lengths.ts';
import { checkUse } from './uses.ts';

/** All the cells have the same settings for their requests. */
export async function checkFit(
  target: Target,
  workload: Workload,
  cells: CellSettings[],
  signal: AbortSignal,
): Promise<void> {
  const unchecked = cells.filter((settings) => !target.fitting.has(JSON.stringify(settings)));
  const [first] = unchecked;
  if (!first) return;

  const targets = await prepareServices(target, workload, first.request, signal);
  const request = settingsOn(target.services, first.request);
  const keys = new Map(workload.kinds.map((kind) => [kind, keyOf(formOf(kind, request))]));
  const checked = new Set<string>();
  for (const [kind, key] of keys) {
    const own = targets.get(key) as Target;
    // Adapters have the context and the abilities of their model, which their calibration shows.
    const alike = JSON.stringify([
      own.wire.shape.api,
      own.engine.context_tokens,
      own.calibration.baseTokens,
    ]);
    const isOwn = ({ kind: other = workload.kinds[0] }: Outline): boolean =>
      other !== undefined && keys.get(other) === key;
    if (!checked.has(key) && !(kind.model && checked.has(alike)))
      await checkLengths(own, workload, unchecked, isOwn, signal);
    checked.add(key).add(alike);

    const service = target.services.byKey[key] as Service;
    for (const use of kind.uses.filter((one) => !kind.logged || one === 'tools')) {
      const usedAt = `${use} ${use === 'ids' ? key : alike}`;
      if (!checked.has(usedAt)) await checkUse(use, { target: own, service, workload, signal });
      checked.add(usedAt);
    }
  }
  for (const settings of unchecked) target.fitting.add(JSON.stringify(settings));
}
