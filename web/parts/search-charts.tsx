/** Draws a search: each limited figure against the load, with its limit and every load that was tried. */

import * as Plot from '@observablehq/plot';
import { compact, meanBy, uniq } from 'es-toolkit';
import { groupBy } from '../../src/core/base/collections.ts';
import { formatNumber } from '../../src/core/format/numbers.ts';
import { headingOf } from '../../src/core/format/words.ts';
import { infoOf } from '../../src/core/schema/metrics.ts';
import type { Cell } from '../../src/core/schema/run.ts';
import { type SearchPlot, searchPlotsOf, type Try } from '../../src/report/site/search-plots.ts';
import { capacityOf } from '../../src/report/tables/capacity.ts';
import { Chart } from './chart.tsx';
import { ring } from './interaction.ts';
import type { LegendEntry } from './legend.tsx';
import { CIRCLE, CROSS, DIAMOND, drawnAs } from './markers.ts';

const OUTCOMES: Record<Try['outcome'], LegendEntry> = {
  met: { name: 'held', shape: CIRCLE, fill: 'var(--good)', stroke: 'var(--good)' },
  missed: { name: 'did not hold', shape: CROSS, fill: 'var(--bad)', stroke: 'var(--bad)' },
  unsettled: { name: 'in doubt', shape: DIAMOND, fill: 'var(--surface)', stroke: 'var(--warn)' },
};

/** An axis is logarithmic if its ends are further apart than this ratio, or the loads near the limit would crowd. */
const MAX_LINEAR_RATIO = 12;

interface Props {
  cell: Cell;
  /** These lines name the cell in a saved chart. */
  about: string[];
}

export function SearchCharts({ cell, about }: Props) {
  const plots = searchPlotsOf(cell);
  if (plots.length === 0) return null;
  return (
    <div class="columns searches">
      {plots.map((plot) => (
        <SearchChart key={plot.kind + plot.metric} plot={plot} cell={cell} about={about} />
      ))}
    </div>
  );
}

function isWide(values: number[]): boolean {
  const least = Math.min(...values);
  return least > 0 && Math.max(...values) > MAX_LINEAR_RATIO * least;
}

function SearchChart({ plot, cell, about }: Props & { plot: SearchPlot }) {
  const { metric, limit, kind, tries } = plot;
  const { unit } = infoOf(metric);
  const name = headingOf(metric);
  const inUnits = (figure: string): string => `${figure}${unit === '%' ? '' : ' '}${unit}`.trim();
  const isByRate = cell.load.search === 'rate';
  const rateUnit = cell.settings?.multi_turn ? 'Conversations/s' : 'Requests/s';
  const loadName = isByRate ? rateUnit : 'Users';

  const loads = uniq(tries.map(({ load }) => load)).sort((a, b) => a - b);
  const measured = tries.flatMap(({ load, value }) => (value === undefined ? [] : { load, value }));
  const means = [...groupBy(measured, ({ load }) => load)].map(([load, same]) => ({
    load,
    value: meanBy(same, ({ value }) => value),
  }));
  const values = [limit, ...measured.map(({ value }) => value)];
  const [bottom, top] = [Math.min(...values), Math.max(...values)];
  const isLogY = kind !== 'min' && isWide(values);
  const domain = isLogY ? [bottom / 1.3, 1.3 * top] : [0, unit === '%' ? 100 : 1.1 * top];
  // A try without a figure goes to the edge beyond the limit, so that every load is still shown.
  const at = { x: 'load', y: ({ value }: Try) => value ?? domain[kind === 'min' ? 0 : 1] };
  const unmeasured = tries.filter(({ value }) => value === undefined);

  const searches = cell.trials.flatMap(({ search }) => search ?? []);
  const found = searches.every(({ confirmed }) => confirmed)
    ? [Math.min(...searches.map(({ low = 0 }) => low))]
    : [];
  const titleOf = ({ load, round, outcome, reason, value }: Try): string =>
    compact([
      `${loadName}: ${load}, ${OUTCOMES[outcome].name}`,
      `${name}: ${value === undefined ? 'none' : inUnits(formatNumber(value))}`,
      searches.length > 1 && `Trial ${round}`,
      reason,
    ]).join('\n');
  const outcomes = Object.entries(OUTCOMES)
    .map(([outcome, entry]) => ({ entry, own: tries.filter((one) => one.outcome === outcome) }))
    .filter(({ own }) => own.length > 0);
  const hasOtherMisses = tries.some(
    ({ outcome, value }) =>
      outcome === 'missed' &&
      value !== undefined &&
      (kind === 'min' ? value >= limit : value <= limit),
  );
  const halo = { stroke: 'var(--surface)', strokeWidth: 4, fontWeight: 600 };

  const options = (width: number): Plot.PlotOptions => {
    const [left, right] = [loads[0] ?? 0, loads.at(-1) ?? 0];
    const isLogX = isWide(loads);
    const placeOf = (load: number): number =>
      isLogX ? Math.log(load / left) / Math.log(right / left) : (load - left) / (right - left);
    // The ticks are the loads that were tried, without those whose labels would overlap.
    const ticks = [...found];
    for (const load of loads) {
      const room = 10 + 7 * String(load).length;
      if (ticks.every((tick) => (width - 120) * Math.abs(placeOf(load) - placeOf(tick)) > room))
        ticks.push(load);
    }
    return {
      height: Math.max(280, Math.min(380, 0.45 * width)),
      x: { type: isLogX ? 'log' : 'linear', inset: 24 },
      y: {
        type: isLogY ? 'log' : 'linear',
        label: compact([name, unit]).join(', ') + (isLogY ? ' (log scale)' : ''),
        labelArrow: false,
        domain,
        insetTop: 10,
        grid: true,
        ticks: 6,
        tickFormat: ',~f',
      },
      marks: [
        // A logarithmic scale would leave some of the ticks without a label, if it formatted them.
        Plot.axisX(ticks, {
          text: (load: number) => String(load),
          label: loadName + (isLogX ? ' (log scale)' : ''),
          labelAnchor: 'center',
          labelArrow: false,
        }),
        Plot.ruleX(found, { strokeDasharray: '2 3', strokeOpacity: 0.7 }),
        Plot.ruleY([limit], {
          stroke: 'var(--bad)',
          strokeWidth: 1.5,
          strokeDasharray: '6 4',
          ariaDescription: 'limit',
        }),
        Plot.line(means, { x: 'load', y: 'value', sort: 'load', stroke: 'var(--series-0)' }),
        Plot.text([limit], {
          y: Plot.identity,
          text: () => `${kind === 'slo' ? 'SLO' : 'Limit'}: ${inUnits(String(limit))}`,
          // The label goes where the figures are not: they rise to a maximum, and fall to a minimum.
          frameAnchor: kind === 'min' ? 'right' : 'left',
          dx: kind === 'min' ? -4 : 4,
          dy: -11,
          fill: 'var(--bad)',
          ...halo,
        }),
        ...outcomes
          .toReversed()
          .map(({ entry: { shape, fill, stroke }, own }) =>
            Plot.dot(own, { ...at, ...drawnAs(shape), fill, stroke, ariaLabel: titleOf }),
          ),
        Plot.text(unmeasured, { ...at, text: () => '?', dx: 12, ...halo, fill: 'currentColor' }),
        ring(tries, at),
      ],
    };
  };
  return (
    <Chart
      label={`${name} against load`}
      about={compact([...about, capacityOf(cell)])}
      legend={outcomes.map(({ entry }) => entry)}
      keys={[
        'A mark for each time that a load was tried',
        means.length > 1 && 'line: their mean',
        found.length > 0 && 'dotted: the highest load that held',
        hasOtherMisses && '✕ within the limit: it missed another, or requests failed or queued up',
        unmeasured.length > 0 && '?: no request gave this figure',
        kind === 'slo' && 'the SLO is judged by the share of requests that met it',
      ]}
      options={options}
      tipOf={titleOf}
    />
  );
}
