/** Draws what a staged load got for what it asked, which shows where the server stopped keeping up. */

import * as Plot from '@observablehq/plot';
import { compact } from 'es-toolkit';
import { formatNumber } from '../../src/core/format/numbers.ts';
import type { Cell, Slice } from '../../src/core/schema/run.ts';
import { stageAt, timed } from '../../src/core/schema/stages.ts';
import { Chart, COLOURS } from './chart.tsx';
import { ring } from './interaction.ts';
import { drawnAs, SHAPES } from './markers.ts';
import { middleOf } from './panels.ts';

interface Props {
  cell: Cell;
  slices: Slice[];
  about: string[];
}

export function LoadCharts({ cell: { settings, metrics }, slices, about }: Props) {
  const stages = timed(settings?.load.stages ?? []);
  const stageOf = (slice: Slice): string => stageAt(stages, 1000 * middleOf(slice)).name;
  const legend = stages.map(({ name }, at) => ({
    name,
    shape: String(SHAPES[at % SHAPES.length]),
    fill: String(COLOURS[at % COLOURS.length]),
  }));
  const asked = settings?.load.stage_unit === 'rate' ? 'Requests/s offered' : 'Users';
  const knee = metrics.knee_rate_per_s ?? metrics.knee_concurrency;
  const fields: [keyof Slice, string][] = [
    metrics.output_tokens_per_s
      ? ['output_tokens_per_s', 'Output throughput (tokens/s)']
      : ['requests_per_s', 'Request throughput (requests/s)'],
    ['e2e_ms_p50', 'End-to-end latency (median, ms)'],
  ];
  return (
    <div class="columns searches">
      {fields.map(([field, label]) => {
        const own = slices.filter((slice) => slice[field] !== undefined);
        const at = { x: 'load', y: field };
        const options = (width: number): Plot.PlotOptions => ({
          height: 260,
          x: {
            label: asked,
            labelAnchor: 'center',
            labelArrow: false,
            zero: true,
            nice: true,
            ticks: width / 80,
          },
          y: { label, labelArrow: false, grid: true, zero: true, nice: true, ticks: 5 },
          marks: [
            Plot.ruleX(compact([knee]), { strokeDasharray: '2 3' }),
            ...legend.map(({ name, shape, fill }) =>
              Plot.dot(
                own.filter((slice) => stageOf(slice) === name),
                { ...at, ...drawnAs(shape), fill, fillOpacity: 0.7 },
              ),
            ),
            ring(own, at),
          ],
        });
        return (
          <Chart
            key={field}
            label={`${label} against the load`}
            about={about}
            legend={legend}
            keys={['A mark for each slice of time', knee !== undefined && 'dotted: the knee']}
            options={options}
            tipOf={(slice: Slice) =>
              [
                `Stage ${stageOf(slice)}, at ${formatNumber(middleOf(slice))} s`,
                `${asked}: ${formatNumber(slice.load ?? 0)}`,
                `${label}: ${formatNumber(slice[field] ?? 0)}`,
              ].join('\n')
            }
          />
        );
      })}
    </div>
  );
}
