import * as Plot from '@observablehq/plot';
import { compact, partition } from 'es-toolkit';
import { useMemo } from 'preact/hooks';
import { describeCell } from '../../src/core/format/names.ts';
import { formatChange, plural } from '../../src/core/format/numbers.ts';
import { excerpt } from '../../src/core/format/text.ts';
import type { CellName, Comparison } from '../../src/core/schema/comparison.ts';
import { cellId } from '../../src/core/schema/ids.ts';
import { describeMetric, infoOf } from '../../src/core/schema/metrics.ts';
import type { RunPage } from '../../src/report/site/site.ts';
import { judgementSections, readingOf } from '../../src/report/tables/comparison.ts';
import { HISTORY_METRICS } from '../../src/report/tables/history.ts';
import { words } from '../../src/report/tables/section.ts';
import { asGated, sideBySide } from '../../src/report/tables/side-by-side.ts';
import { among } from '../address.ts';
import { useData } from '../data.ts';
import { Chart } from '../parts/chart.tsx';
import { type Option, Select } from '../parts/controls.tsx';
import { Card, Sections, Table, Waiting } from '../parts/text.tsx';
import { runOptions, type ViewProps } from './view.ts';

/** This choice of a baseline stands for whatever the candidate's gates were judged against. */
const GATED = 'gates';

export function Compare({ overview: { runs }, choices }: ViewProps) {
  const newer =
    runs.find(({ id }) => id === choices.b) ??
    runs.find(({ previous, hasBaseline }) => previous || hasBaseline) ??
    runs[0];
  const named = choices.a === GATED ? undefined : choices.a;
  const isGated =
    newer?.hasBaseline && (choices.a === GATED || (!choices.a && !choices['a-server']));
  const usual = newer && (newer.previous ?? (runs[runs.indexOf(newer) + 1] ?? newer).id);
  const olderId = isGated ? newer.id : (named ?? usual);
  const [a, b] = [useData<RunPage>(`run/${olderId}`), useData<RunPage>(`run/${newer?.id}`)];
  const serversOf = (cells: CellName[] = []): string[] => [
    ...new Set(cells.map(({ server }) => server)),
  ];
  const gated = b?.run.comparisons ?? [];
  const baselines = [...new Set(gated.map(({ baseline }) => baseline))];
  const aServers = isGated ? [] : serversOf(a?.run.cells);
  const bServers = serversOf(isGated ? gated : b?.run.cells);

  // If both sides are the same run, two of its servers are compared, so "All" is not offered.
  const isOneRun = olderId === newer?.id;
  const all = isOneRun && !isGated ? [] : [''];
  const aServer = among(choices['a-server'], [
    ...all,
    ...baselines.filter((name) => aServers.includes(name)),
    ...aServers,
  ]);
  const bServer = among(choices['b-server'], [
    ...all,
    ...bServers.filter((name) => name !== aServer),
    ...bServers,
  ]);
  // Sides that were picked by hand may be the gates' own, whose intervals allow for repeated looks.
  const hasGatedSides =
    isGated ||
    (isOneRun && gated.some(({ server, baseline }) => server === bServer && baseline === aServer));
  const result = useMemo(() => {
    if (!a || !b) return a === null || b === null ? null : undefined;
    const candidate = { run: b.run, server: bServer || undefined };
    return hasGatedSides
      ? asGated(candidate, aServer || undefined)
      : sideBySide(
          { run: a.run, server: aServer || undefined },
          candidate,
          aServer || 'the baseline',
        );
  }, [a, b, aServer, bServer, hasGatedSides]);
  const serverOptions = (names: string[]): Option[] =>
    names.length < 2 ? [] : [...all.map((id): Option => [id, 'All']), ...names];
  const own: Option[] = newer?.hasBaseline
    ? [[GATED, `The suite's own: ${excerpt(baselines.join(', '), 60)}`]]
    : [];
  const sideOf = (id?: string, server?: string): string =>
    compact([server, runOptions(runs.filter((run) => run.id === id))[0]?.[1]]).join(' · ');
  const about = compact([
    `Candidate: ${sideOf(newer?.id, bServer)}`,
    `Baseline: ${isGated ? baselines.join(', ') : sideOf(olderId, aServer)}`,
    [a, b].some((page) => page?.run.cells.some(({ simulated }) => simulated)) &&
      'With figures of a simulated server',
  ]);

  return (
    <>
      <Card title="Side by side">
        <div class="controls">
          <Select
            label="Baseline"
            name="a"
            value={isGated ? GATED : olderId}
            options={[...own, ...runOptions(runs)]}
          />
          <Select
            label="Baseline's server"
            name="a-server"
            value={aServer}
            options={serverOptions(aServers)}
          />
          <Select label="Candidate" name="b" value={newer?.id} options={runOptions(runs)} />
          <Select
            label="Candidate's server"
            name="b-server"
            value={bServer}
            options={serverOptions(bServers)}
          />
        </div>
        {result ? (
          <Intervals comparisons={result.comparisons} chosen={choices.metric} about={about} />
        ) : (
          <Waiting on={result} />
        )}
      </Card>
      {result && (
        <>
          <Card
            title="Settings that differ"
            about={
              !result.differences
                ? 'The baseline is not part of this run. Choose one of its runs above to see them.'
                : result.differences.length > 0
                  ? undefined
                  : 'None that is recorded, in the cells that both have.'
            }
          >
            <Table
              columns={[words('Baseline → candidate'), words('Of')]}
              rows={(result.differences ?? []).map(({ setting, servers }) => ({
                values: [setting, servers.join(', ')],
              }))}
            />
          </Card>
          <Sections sections={judgementSections(result)} />
        </>
      )}
    </>
  );
}

interface IntervalsProps {
  comparisons: Comparison[];
  chosen?: string;
  about: string[];
}

function Intervals({ comparisons, chosen, about }: IntervalsProps) {
  const offered = HISTORY_METRICS.filter((name) =>
    comparisons.some(({ metrics }) => metrics[name]),
  );
  const metric = among(chosen, offered);
  if (!metric) return <p class="muted">They have no cell in common that did the same work.</p>;

  // A cell with two baselines has two bars, which need a row each.
  const namesBaselines = new Set(comparisons.map(cellId)).size < comparisons.length;
  const bars = comparisons.flatMap((comparison) => {
    const change = comparison.metrics[metric];
    if (!change) return [];
    const { reading, tone } = readingOf(metric, change);
    const [low, high] = change.interval ?? [change.change, change.change];
    return {
      name: describeCell(comparison) + (namesBaselines ? ` against ${comparison.baseline}` : ''),
      x: change.change,
      low,
      high,
      hasInterval: change.interval !== undefined,
      text: `${formatChange(change.change)}, ${reading}`,
      colour: `var(--${tone})`,
    };
  });
  const [sure, unsure] = partition(bars, ({ hasInterval }) => hasInterval);
  const undrawn = comparisons.length - bars.length;
  const reach = 1.1 * Math.max(0.05, ...bars.flatMap(({ low, high }) => [-low, high]));
  const bar = { y: 'name', stroke: 'colour', dy: 8 };
  const caption = (own: Plot.TextOptions, width: number): Plot.Markish =>
    Plot.text(bars, {
      ...own,
      y: 'name',
      dy: -8,
      lineWidth: width / 25,
      textOverflow: 'ellipsis-middle',
    });
  const options = (width: number): Plot.PlotOptions => ({
    height: 60 + 42 * bars.length,
    marginLeft: 24,
    marginRight: 24,
    marginTop: 10,
    color: { type: 'identity' },
    x: {
      domain: [-reach, reach],
      tickFormat: '~%',
      ticks: width / 110,
      grid: true,
      label: `Change${unsure.length === 0 ? ', with its interval' : ''}; ${infoOf(metric).better} is better`,
      labelArrow: false,
      labelAnchor: 'center',
    },
    y: { axis: null, domain: bars.map(({ name }) => name) },
    marks: [
      Plot.ruleX([0]),
      Plot.ruleY(sure, {
        ...bar,
        x1: 'low',
        x2: 'high',
        strokeWidth: 3,
        ariaDescription: 'intervals',
      }),
      Plot.dot(sure, { ...bar, x: 'x', fill: 'colour', r: 4.5 }),
      Plot.dot(unsure, { ...bar, x: 'x', fill: 'var(--surface)', r: 4.5 }),
      caption({ text: 'name', frameAnchor: 'left', textAnchor: 'start' }, width),
      caption({ text: 'text', frameAnchor: 'right', textAnchor: 'end' }, width),
    ],
  });
  const keys = [
    sure.length > 0 && 'Line: an interval of at least 95%',
    unsure.length > 0 && 'Hollow: no interval, since the noise is unknown',
    undrawn > 0 && `Not drawn: ${plural(undrawn, 'cell')} not comparable in this metric`,
  ];
  return (
    <>
      <div class="controls">
        <Select
          label="Metric"
          name="metric"
          value={metric}
          options={offered.map((name) => [name, describeMetric(name)])}
        />
      </div>
      <Chart
        label={`The change of ${describeMetric(metric)} in each cell`}
        about={about}
        keys={keys}
        options={options}
      />
    </>
  );
}
