/** Lets two models be compared on purpose, if a distance says how far apart their answers are. */

import { uniq } from 'es-toolkit';
import { describeEstimate, formatKl } from '../../core/format/estimates.ts';
import { type Distance, distanceOf, distancesIn } from '../../core/schema/checks.ts';
import { DISTANCES } from '../../core/schema/metrics.ts';
import type { RelativeGate } from './relative.ts';
import type { Entry } from './series.ts';

function ownDistance({ run, cell }: Entry): Distance | undefined {
  return distanceOf(cell.server, run.checks);
}

/** Says why a gate on a change in distance cannot be judged, if it cannot. */
export function describeUnlikeDistances(
  { gate, metric }: RelativeGate,
  entries: Entry[],
): string | undefined {
  if (!Object.hasOwn(DISTANCES, metric)) return undefined;
  if (uniq(entries.flatMap((entry) => ownDistance(entry)?.text_hash ?? [])).length > 1)
    return 'The distances are from different references. Measure both sides against one.';
  // A run measures a distance once, so its trials would show no noise.
  const isOneRun = uniq(entries.map(({ run }) => run.id)).length === 1;
  return isOneRun && gate !== 'threshold'
    ? `Within one run, ${metric} has no noise between trials. Use threshold, max or min for it.`
    : undefined;
}

/**
 * Gives a note on the distances, if every side was measured on the same reference or is the server that it was
 * recorded from.
 */
export function describeDistances(entries: Entry[]): string | undefined {
  const isSource = ({ run, cell }: Entry, { text_hash }: Distance): boolean =>
    distancesIn(run.checks).some(
      (one) => one.text_hash === text_hash && one.from_server === cell.server,
    );
  const [common] = entries.flatMap((entry) => ownDistance(entry) ?? []);
  const isTied = (entry: Entry): boolean =>
    common !== undefined &&
    (ownDistance(entry)?.text_hash === common.text_hash || isSource(entry, common));
  if (!entries.every(isTied)) return undefined;

  const figures = entries.flatMap((entry) => {
    const distance = ownDistance(entry);
    return distance
      ? `${describeEstimate(distance.kl_divergence, formatKl)} for ${entry.cell.server}`
      : [];
  });
  return `KL divergence from their reference is ${uniq(figures).slice(-2).join(' and ')}.`;
}
