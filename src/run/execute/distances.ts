/** Gives each cell the distance that a parity check measured for its server, so that gates and history can use it. */

import { omit } from 'es-toolkit';
import type { CheckResult } from '../../core/schema/checks.ts';
import { distanceOf } from '../../core/schema/checks.ts';
import { DISTANCES, type Metrics } from '../../core/schema/metrics.ts';
import type { Cell } from '../../core/schema/run.ts';

const NAMES = Object.keys(DISTANCES) as (keyof typeof DISTANCES)[];

/** A reused trial may bring the distance of its own run, which is replaced. */
export function withDistances(cells: Cell[], checks: CheckResult[] = []): Cell[] {
  const measured = checks.filter((check) => check.kind === 'parity' && check.distance);
  return cells.map((cell) => {
    const distance = distanceOf(cell.server, measured);
    if (!distance && cell.metrics.kl_divergence === undefined) return cell;
    const own: Metrics | undefined = distance && {
      kl_divergence: Number(distance.kl_divergence.value.toPrecision(4)),
      top_token_agreement_percent: Number(
        (100 * distance.top_token_agreement.value).toPrecision(4),
      ),
    };
    const withOwn = <Part extends { metrics: Metrics }>(part: Part): Part => ({
      ...part,
      metrics: { ...omit(part.metrics, NAMES), ...own },
    });
    return { ...withOwn(cell), trials: cell.trials.map(withOwn) };
  });
}
