import * as Plot from '@observablehq/plot';
import { formatNumber } from '../../src/core/format/numbers.ts';
import { headingOf, metricInWords } from '../../src/core/format/words.ts';
import { type DistributionName, infoOf, type Metrics } from '../../src/core/schema/metrics.ts';
import type { Depth } from '../../src/report/site/depth.ts';
import { Chart } from './chart.tsx';

interface Props extends Pick<Depth, 'histograms'> {
  metrics: Metrics;
  /** These lines name the cell in a saved chart. */
  about: string[];
}

export function Histograms({ histograms, metrics, about }: Props) {
  return (
    <div class="columns charts">
      {Object.entries(histograms).map(([name, { edges, counts }]) => {
        const { unit } = infoOf(name);
        const [low = 1, high = 1] = [edges[0], edges.at(-1)];
        const marked = (['p50', 'p99'] as const).map((text) => ({
          text,
          x: Math.max(low, metrics[name as DistributionName]?.[text] ?? low),
        }));
        const options = (): Plot.PlotOptions => ({
          height: 180,
          marginLeft: 40,
          x: { type: 'log' },
          y: {
            label: name === 'itl_ms' ? 'Gaps' : 'Requests',
            labelArrow: false,
            ticks: 3,
            tickFormat: (count: number) =>
              count % 1 ? '' : count.toLocaleString('en', { notation: 'compact' }),
            insetTop: 14,
          },
          marks: [
            // A logarithmic scale would leave some of the ticks without a label, if it formatted them.
            Plot.axisX([low, Math.sqrt(low * high), high], {
              text: formatNumber,
              label: `${headingOf(name)}, ${unit}`,
              labelArrow: false,
              labelAnchor: 'center',
            }),
            Plot.rectY(counts, {
              x1: (_, at) => edges[at],
              x2: (_, at) => edges[at + 1],
              y: Plot.identity,
              fill: 'var(--series-0)',
              insetRight: 0.5,
            }),
            Plot.ruleY([0], { strokeOpacity: 0.4 }),
            Plot.ruleX(marked, { x: 'x', strokeDasharray: '2 3' }),
            ...marked.map((mark, at) =>
              Plot.text([mark], {
                x: 'x',
                text: 'text',
                frameAnchor: 'top',
                textAnchor: 'end',
                dx: -3,
                dy: 12 * at - 12,
                fontSize: 11,
              }),
            ),
          ],
        });
        return (
          <Chart
            key={name}
            label={`The distribution of ${metricInWords(name)}`}
            about={about}
            options={options}
          />
        );
      })}
    </div>
  );
}
