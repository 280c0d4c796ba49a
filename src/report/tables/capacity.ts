/** Says what a cell's search found, and whether a cell met its SLO. The pages use it too. */

import { minBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { describeSearch, describeSlo } from '../../core/format/search.ts';
import type { GateResult } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import { DEFAULT_SLO_MET_PERCENT } from '../../core/schema/settings.ts';
import { isSettled } from '../../core/stats/search.ts';
import { type Section, section } from './section.ts';

/** Gives nothing for a cell that has not searched. Of several trials, the least favourable one speaks. */
export function capacityOf({ trials, settings }: Cell): string | undefined {
  const searches = trials.flatMap(({ search, round }) => (search ? { ...search, round } : []));
  const unsettled = searches.find(({ ending }) => !isSettled(ending));
  const shown = unsettled ?? minBy(searches, ({ low = 0 }) => low);
  if (!shown || !settings) return undefined;

  const highest = Math.max(...searches.map(({ low = 0 }) => low));
  const aside = unsettled
    ? searches.length > 1 && `trial ${shown.round} of ${searches.length}`
    : highest > (shown.low ?? 0) &&
      `the lowest of ${searches.length} trials, which found up to ${highest}`;
  return describeSearch(shown, settings, aside || undefined);
}

export function capacitiesOf(cells: Cell[]): NonNullable<Run['capacity']> {
  return cells.flatMap((cell) => {
    const { server, workload, load } = cell;
    const answer = capacityOf(cell);
    return answer ? { server, workload, load, answer } : [];
  });
}

export function isUnsettled({ trials }: Cell): boolean {
  return trials.some(({ search }) => search && !isSettled(search.ending));
}

/** Opens the terminal's report. The sentence needs no name if the run has only that cell. */
export function capacitySections(cells: Cell[]): Section[] {
  return capacitiesOf(cells).map(({ server, workload, answer }) =>
    section(cells.length > 1 ? `${server} ${workload}: ${answer}` : answer, {}),
  );
}

export interface SloResult {
  isMet: boolean;
  /** This percentage of the requests met the SLO, and `requiredPercent` had to. */
  percent: number;
  requiredPercent: number;
  /** The SLO in words, such as `500 ms (TTFT, 99% of requests)`. */
  slo: string;
}

/** Gives nothing for a cell without an SLO. A `min` on `slo_met_percent` among the run's gates sets what is required. */
export function sloResultOf(cell: Cell, gates: GateResult[] = []): SloResult | undefined {
  const { slo, search } = cell.settings ?? {};
  const percent = cell.metrics.slo_met_percent;
  if (!slo || percent === undefined) return undefined;
  const own = gates.find(
    (gate) =>
      gate.gate === 'min' && gate.metric === 'slo_met_percent' && cellId(gate) === cellId(cell),
  );
  const requiredPercent = own?.limit ?? search?.min.slo_met_percent ?? DEFAULT_SLO_MET_PERCENT;
  return {
    isMet: percent >= requiredPercent,
    percent,
    requiredPercent,
    slo: describeSlo(slo, requiredPercent),
  };
}

/** Gives the result of each cell that has an SLO. */
export function sloResultsOf(cells: Cell[], gates: GateResult[] = []): Map<Cell, SloResult> {
  const byCell = groupBy(gates, cellId);
  return new Map(
    cells.flatMap((cell) => {
      const result = cell.settings?.slo && sloResultOf(cell, byCell.get(cellId(cell)));
      return result ? [[cell, result]] : [];
    }),
  );
}
