import * as Plot from '@observablehq/plot';
import { uniq } from 'es-toolkit';
import { formatChange, formatNumber } from '../../src/core/format/numbers.ts';
import { headingOf } from '../../src/core/format/words.ts';
import type {
  HistoryFailure,
  HistoryNight,
  HistoryPoint,
  HistorySeries,
  HistoryStep,
} from '../../src/core/schema/comparison.ts';
import { infoOf } from '../../src/core/schema/metrics.ts';
import type { History, Milestone, RunSummary } from '../../src/report/site/pages.ts';
import {
  describeSeries,
  HISTORY_METRICS,
  historySections,
} from '../../src/report/tables/history.ts';
import type { Note } from '../../src/report/tables/section.ts';
import { among, hrefTo, hrefWith } from '../address.ts';
import { useData } from '../data.ts';
import { Chart } from '../parts/chart.tsx';
import { Select } from '../parts/controls.tsx';
import { ring } from '../parts/interaction.ts';
import { Defined } from '../parts/terms.tsx';
import { Card, Notes, Table, Waiting } from '../parts/text.tsx';
import { describeDate, type ViewProps } from './view.ts';

const nameOf = (series: HistorySeries): string =>
  [describeSeries(series), series.hardware].filter(Boolean).join(', ');

export function HistoryView({ overview: { runs, points, metrics }, choices }: ViewProps) {
  const metric = among(choices.metric, [...metrics, ...HISTORY_METRICS]) as string;
  const history = useData<History>(`history/${metric}`);
  if (!history) return <Waiting on={history} />;

  const changesOf = ({ steps, unconfirmed }: HistorySeries): number =>
    steps.length + (unconfirmed ? 1 : 0);
  const lastOf = (one: HistorySeries): string => one.points.at(-1)?.date ?? '';
  const all = history.series.toSorted(
    (a, b) =>
      changesOf(b) - changesOf(a) ||
      b.points.length - a.points.length ||
      lastOf(b).localeCompare(lastOf(a)),
  );
  const series = all.find((one) => nameOf(one) === choices.series) ?? all[0];
  const [table] = historySections(all);
  const milestones = (series?.milestones ?? [])
    .flatMap((at) => history.milestones[at] ?? [])
    .filter(({ date }) => series?.points.some((point) => point.date <= date));
  const entries = milestones.map(
    ({ date, description, link }, at): Note => ({
      tone: 'quiet',
      label: `entry ${at + 1}`,
      heading: `${date.slice(0, 10)}${link.endsWith('XXX') ? '' : `, ${link}`}`,
      message: description.join('; '),
    }),
  );
  const latest = series?.points.at(-1);
  const isSimulated = points.some(
    ({ run, cell, simulated }) => simulated && run === latest?.run && cell === latest.cell,
  );
  const unofficial =
    runs.some((run) => run.isPublished) &&
    runs.find(({ id, isPublished }) => !isPublished && id === latest?.run);

  return (
    <>
      <Card>
        <h1 class="unseen">History</h1>
        <div class="controls">
          <Select
            label="Cell"
            name="series"
            value={series && nameOf(series)}
            options={all.map(nameOf)}
          />
          <Select
            label="Metric"
            name="metric"
            value={metric}
            options={uniq([...metrics, metric]).map((name) => [name, headingOf(name)])}
          />
          {unofficial && (
            <a
              href={hrefTo('curves', {
                from: 'published',
                over: unofficial.id,
                workload: points.find(
                  ({ run, cell }) => run === latest?.run && cell === latest.cell,
                )?.workload,
              })}
            >
              Lay its latest run over the published curves →
            </a>
          )}
        </div>
        {series ? (
          <>
            <h2>
              <Defined text={headingOf(metric, series.load)} />
            </h2>
            <p class="muted">{nameOf(series)}</p>
            <Trend series={series} milestones={milestones} runs={runs} isSimulated={isSimulated} />
            <Notes notes={[...(historySections([series])[0]?.notes ?? []), ...entries]} />
          </>
        ) : (
          <p class="muted">No trusted cell has this metric.</p>
        )}
      </Card>
      {table && (
        <Card title="All cells">
          <Table
            columns={table.columns}
            rows={table.rows.map((row, at) => ({
              ...row,
              href: hrefWith({ series: nameOf(all[at] as HistorySeries) }),
            }))}
          />
        </Card>
      )}
    </>
  );
}

type Night = HistoryPoint | HistoryFailure;

interface TrendProps {
  series: HistorySeries;
  milestones: Milestone[];
  runs: RunSummary[];
  isSimulated: boolean;
}

function Trend({ series, milestones, runs, isSimulated }: TrendProps) {
  const { points, failures, steps, unconfirmed, metric } = series;
  const published = new Set(runs.filter((run) => run.isPublished).map(({ id }) => id));
  const nights = [...points, ...failures].sort((a, b) => a.order - b.order);
  // If commits were measured out of turn, an axis of dates would undo their order.
  const isByDate = nights.every(({ date }, at) => date >= (nights[at - 1]?.date ?? ''));
  const x = ({ date, order }: HistoryNight): Date | number => (isByDate ? new Date(date) : order);
  const dated = isByDate ? milestones : [];
  const dateOf = ({ date }: Milestone): Date => new Date(date);
  const values = points.length > 0 ? points.map(({ value }) => value) : [1];
  // The y axis is padded, so that noise does not fill its height.
  const [low, high] = [0.88 * Math.min(...values), 1.12 * Math.max(...values)];
  const y = (night: Night): number => ('value' in night ? night.value : low);
  const changes = unconfirmed ? [...steps, unconfirmed] : steps;
  const toneOf = (step: HistoryStep): string =>
    step === unconfirmed ? 'var(--warn)' : step.regression ? 'var(--bad)' : 'var(--good)';
  const title = (night: Night): string =>
    [
      'value' in night
        ? `${formatNumber(night.value)} ${infoOf(metric).unit}`
        : [night.verdict, night.finding].filter(Boolean).join(': '),
      describeDate(night.date),
      night.commit?.slice(0, 10) ?? '',
    ].join('\n');
  const hrefOf = (night: Night): string =>
    'value' in night
      ? hrefTo('summary', { run: night.run })
      : hrefTo('cell', { run: night.run, cell: String(night.cell) });
  const options = (width: number): Plot.PlotOptions => ({
    height: 340,
    color: { type: 'identity' },
    x: isByDate
      ? {
          type: 'utc',
          inset: 12,
          ticks: width / 100,
          tickFormat: nights.length === 1 ? '%Y-%m-%d' : undefined,
        }
      : {
          label: 'Runs, in the order of their commits',
          labelAnchor: 'center',
          labelArrow: false,
          inset: 12,
          ticks: nights
            .map(({ order }) => order)
            .filter((_, at) => at % Math.ceil((90 * nights.length) / width) === 0),
          tickFormat: (order: number) =>
            nights.find((night) => night.order === order)?.commit?.slice(0, 7) ?? '',
        },
    y: {
      label: `${infoOf(metric).unit}, ${infoOf(metric).better} is better`,
      labelArrow: false,
      grid: true,
      nice: true,
      domain: [low, high],
      ticks: points.length > 0 ? undefined : [],
    },
    marks: [
      Plot.rectX(changes, {
        x1: ({ from }) => x(from),
        x2: ({ to }) => x(to),
        fill: toneOf,
        fillOpacity: 0.15,
      }),
      Plot.text(steps, {
        x: ({ to }) => x(to),
        text: ({ change }) => formatChange(change),
        fill: toneOf,
        frameAnchor: 'top',
        textAnchor: 'start',
        dx: 5,
        dy: 4,
        fontWeight: 700,
      }),
      Plot.text(unconfirmed ? [unconfirmed] : [], {
        x: ({ to }) => x(to),
        text: ({ change }) => `${formatChange(change)}, unconfirmed`,
        fill: toneOf,
        frameAnchor: 'top',
        textAnchor: 'end',
        dx: -5,
        dy: 20,
        fontWeight: 700,
      }),
      Plot.ruleX(dated, { x: dateOf, strokeDasharray: '2 3', strokeOpacity: 0.6 }),
      Plot.text(dated, {
        x: dateOf,
        text: (_, at) => String(at + 1),
        frameAnchor: 'bottom',
        dx: 8,
        dy: -4,
        fontWeight: 700,
      }),
      Plot.line(points, { x, y: 'value', stroke: 'var(--series-0)' }),
      Plot.dot(points, {
        x,
        y: 'value',
        r: 4,
        stroke: 'var(--series-0)',
        ariaLabel: title,
        fill: ({ run }) => (published.has(run) ? 'var(--series-0)' : 'var(--surface)'),
        href: hrefOf,
      }),
      Plot.dot(failures, { x, y, symbol: 'times', r: 5, strokeWidth: 2.5, stroke: 'var(--bad)' }),
      Plot.dot(failures, { x, y, r: 8, fill: 'transparent', ariaLabel: title, href: hrefOf }),
      ring(nights, { x, y }, Plot.pointerX),
    ],
  });
  return (
    <Chart
      label={`${headingOf(metric, series.load)} over time`}
      about={[nameOf(series), ...(isSimulated ? ['simulated'] : [])]}
      keys={[
        'Filled: published · hollow: unofficial · band: a step change · ✕: failed or invalid · numbered: a changelog entry',
      ]}
      options={options}
      tipOf={title}
      hrefOf={hrefOf}
    />
  );
}
