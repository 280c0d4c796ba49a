import * as Plot from '@observablehq/plot';
import { formatCount, formatNumber } from '../../src/core/format/numbers.ts';
import { type DistributionName, infoOf, type Metrics } from '../../src/core/schema/metrics.ts';
import type { ServerSample } from '../../src/core/schema/record.ts';
import type { Depth, Span } from '../../src/report/site/depth.ts';
import { Chart } from './chart.tsx';
import { Card } from './text.tsx';

const SECONDS = {
  label: 'Seconds into the trial',
  labelArrow: false,
  labelAnchor: 'center',
} as const;

interface OfCell {
  /** These lines name the cell in a saved chart. */
  about: string[];
}

export function Histograms({
  histograms,
  metrics,
  about,
}: OfCell & Pick<Depth, 'histograms'> & { metrics: Metrics }) {
  return (
    <div class="columns charts">
      {Object.entries(histograms).map(([name, { edges, counts }]) => {
        const { label, unit } = infoOf(name);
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
              label: `${label}, ${unit}`,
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
            label={`The distribution of ${label}`}
            about={about}
            options={options}
          />
        );
      })}
    </div>
  );
}

export function Timeline({ spans, sent, about }: OfCell & { spans: Span[]; sent: number }) {
  if (spans.length === 0) return null;
  const height = Math.min(420, 90 + 8 * spans.length);
  const thickness = Math.max(1.5, Math.min(6, (0.7 * (height - 70)) / spans.length));
  const secondsAt =
    (step: number) =>
    ({ timesMs }: Span) =>
      (timesMs[step] ?? 0) / 1000;
  const y = (_: Span, at: number): number => at;
  const stretch = (step: number, stroke: string, share: number): Plot.Markish =>
    Plot.ruleY(spans, {
      y,
      x1: secondsAt(step),
      x2: secondsAt(step + 1),
      stroke,
      strokeWidth: share * thickness,
    });
  const options = (): Plot.PlotOptions => ({
    height,
    marginLeft: 20,
    marginTop: 10,
    x: { ...SECONDS, grid: true },
    y: { axis: null, reverse: true, inset: 6 },
    marks: [
      stretch(0, 'var(--muted)', 0.25),
      stretch(1, 'var(--series-1)', 0.5),
      stretch(2, 'var(--series-0)', 1),
      Plot.dot(spans, {
        y,
        x: secondsAt(3),
        filter: ({ status }: Span) => status !== 'ok',
        symbol: 'times',
        stroke: 'var(--bad)',
      }),
    ],
  });
  const keys = [
    spans.length < sent && `${spans.length} of its ${formatCount(sent)} requests`,
    'Hairline: waiting to be sent · thin: to the first token · thick: decoding · ✕: failed or cut off',
  ];
  return (
    <Card title="Requests of the first trial">
      <Chart
        label="A timeline of the first trial's requests"
        about={about}
        keys={keys}
        options={options}
      />
    </Card>
  );
}

const GAUGES: Partial<Record<keyof ServerSample, string>> = {
  running: 'Requests running',
  queued: 'Requests queued',
  kv_use_percent: 'KV cache in use, %',
  power_w: 'Power, W',
};

export function ServerCharts({ samples, about }: OfCell & { samples: ServerSample[] }) {
  const charts = Object.entries(GAUGES).flatMap(([field, label]) => {
    const line = samples.flatMap((sample) => {
      const value = sample[field as keyof ServerSample];
      return value === undefined ? [] : [[sample.at_ms / 1000, value]];
    });
    const options = (): Plot.PlotOptions => ({
      height: 170,
      marginLeft: 40,
      x: { ...SECONDS, ticks: 5 },
      y: {
        label,
        labelArrow: false,
        grid: true,
        ticks: 3,
        domain: [0, Math.max(1, ...line.map(([, value = 0]) => value))],
        nice: true,
      },
      marks: [
        Plot.line(line, {
          stroke: 'var(--series-0)',
          marker: line.length < 30 ? 'dot' : undefined,
        }),
      ],
    });
    return line.length > 0 ? (
      <Chart key={field} label={label} about={about} options={options} />
    ) : (
      []
    );
  });
  return charts.length > 0 ? (
    <Card title="As the server saw it">
      <div class="columns charts">{charts}</div>
    </Card>
  ) : null;
}
