/** Turns a cell's search into what its charts show: each limited figure at every load that was tried. */

import type { Cell } from '../../core/schema/run.ts';
import type { SearchPoint } from '../../core/schema/search.ts';
import { outcomeOf } from '../../core/stats/search.ts';

/** A load that was repeated has several tries. */
export interface Try extends Pick<SearchPoint, 'reason'> {
  load: number;
  round: number;
  outcome: ReturnType<typeof outcomeOf>;
  /** This is absent if no request gave the figure, as when all of them failed. */
  value?: number;
}

export interface SearchPlot {
  metric: string;
  limit: number;
  /** An SLO limits each request, so its percentile shows how near a load came, but does not decide it. */
  kind: 'max' | 'min' | 'slo';
  tries: Try[];
}

/** Gives a plot for each limit, with latencies first. A cell that has not searched has none. */
export function searchPlotsOf({ settings, trials }: Cell): SearchPlot[] {
  const points = trials.flatMap(({ search, round }) =>
    (search?.points ?? []).map((point) => ({ point, round })),
  );
  if (!settings?.search || points.length === 0) return [];

  const plotsOf = (limits: object, kind: SearchPlot['kind'], statistic = ''): SearchPlot[] =>
    Object.entries(limits).flatMap(([name, limit]: [string, number | undefined]) => {
      const metric = name + statistic;
      const tries = points.map(({ point, round }) => ({
        load: point.value,
        round,
        outcome: outcomeOf(point),
        reason: point.reason,
        value: point.figures[metric],
      }));
      return limit === undefined ? [] : { metric, limit, kind, tries };
    });
  // Earlier releases stored no latencies for a search by its SLO.
  const latencies = plotsOf(settings.slo ?? {}, 'slo', '.p99').filter(({ tries }) =>
    tries.some(({ value }) => value !== undefined),
  );
  return [
    ...plotsOf(settings.search.max, 'max'),
    ...(settings.search.min.slo_met_percent === undefined ? [] : latencies),
    ...plotsOf(settings.search.min, 'min'),
  ];
}
