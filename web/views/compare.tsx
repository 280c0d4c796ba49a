import { compact } from 'es-toolkit';
import { useMemo } from 'preact/hooks';
import { groupBy } from '../../src/core/base/collections.ts';
import { plural } from '../../src/core/format/numbers.ts';
import { excerpt } from '../../src/core/format/text.ts';
import {
  atLoad,
  cellInWords,
  headingOf,
  metricInWords,
  workloadInWords,
} from '../../src/core/format/words.ts';
import type { CellName, Comparison } from '../../src/core/schema/comparison.ts';
import { cellId } from '../../src/core/schema/ids.ts';
import { infoOf } from '../../src/core/schema/metrics.ts';
import type { Overview, RunPage } from '../../src/report/site/pages.ts';
import { compareWholes } from '../../src/report/site/wholes.ts';
import { judgementSections } from '../../src/report/tables/comparison.ts';
import { HISTORY_METRICS } from '../../src/report/tables/history.ts';
import { words } from '../../src/report/tables/section.ts';
import { asGated, sideBySide } from '../../src/report/tables/side-by-side.ts';
import { among } from '../address.ts';
import { useData } from '../data.ts';
import { type Option, Select } from '../parts/controls.tsx';
import { barOf, IntervalChart } from '../parts/interval-chart.tsx';
import { Defined } from '../parts/terms.tsx';
import { Card, Sections, Table, Waiting } from '../parts/text.tsx';
import { runOptions, type ViewProps } from './view.ts';

/** This choice of a baseline stands for whatever the candidate's gates were judged against. */
const GATED = 'gates';

/** Without runs of its own to compare, a store opens on two imported servers, of one model if it has such. */
function usualWholes({ runs, wholes }: Overview): string[] {
  if (wholes.length < 2 || runs.some((run) => !run.isImported && (run.previous || run.hasBaseline)))
    return [];
  const pair = [...groupBy(wholes, ({ model }) => model).values()].find(({ length }) => length > 1);
  return (pair ?? wholes).slice(0, 2).map(({ id }) => id);
}

export function Compare({ overview, choices }: ViewProps) {
  const { runs, wholes } = overview;
  const chosen = choices.b ?? usualWholes(overview)[0];
  const whole = wholes.find(({ id }) => id === chosen);
  const run =
    runs.find(({ id }) => id === chosen) ??
    runs.find(({ previous, hasBaseline }) => previous || hasBaseline) ??
    runs[0];
  const newer = whole ?? run;
  const hasBaseline = !whole && run?.hasBaseline;
  const named = choices.a === GATED ? undefined : choices.a;
  const isGated = hasBaseline && (choices.a === GATED || (!choices.a && !choices['a-server']));
  const others = wholes.filter((other) => other !== whole);
  const usual = whole
    ? (others.find(({ model }) => model === whole.model) ?? others[0] ?? runs[0])?.id
    : run && (run.previous ?? (runs[runs.indexOf(run) + 1] ?? run).id);
  const olderId = isGated ? newer?.id : (named ?? usual);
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
    const older = wholes.find(({ id }) => id === olderId);
    if (older && whole) return compareWholes(a.run, b.run, older.name);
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
  const own: Option[] = hasBaseline
    ? [[GATED, `The suite's own: ${excerpt(baselines.join(', '), 60)}`]]
    : [];
  const sides = [
    ...wholes.map(({ id, name, cells }): [string, string] => [
      id,
      `${name} · all ${plural(cells, 'imported result')}`,
    ]),
    ...runOptions(runs),
  ];
  const sideOf = (id?: string, server?: string): string =>
    compact([server, sides.find(([side]) => side === id)?.[1]]).join(' · ');
  const about = compact([
    `Candidate: ${sideOf(newer?.id, bServer)}`,
    `Baseline: ${isGated ? baselines.join(', ') : sideOf(olderId, aServer)}`,
    [a, b].some((page) => page?.run.cells.some(({ simulated }) => simulated)) &&
      'With figures of a simulated server',
  ]);

  return (
    <>
      <Card>
        <h1>Side by side</h1>
        <div class="controls">
          <Select
            label="Baseline"
            name="a"
            value={isGated ? GATED : olderId}
            options={[...own, ...sides]}
          />
          <Select
            label="Baseline's server"
            name="a-server"
            value={aServer}
            options={serverOptions(aServers)}
          />
          <Select label="Candidate" name="b" value={newer?.id} options={sides} />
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
  const obstacle = comparisons.find((one) => one.obstacle)?.obstacle;
  if (!metric) return <p>They have no cell in common that did the same work. {obstacle}</p>;

  // A cell with two baselines has two bars, which need a row each.
  const namesBaselines = new Set(comparisons.map(cellId)).size < comparisons.length;
  const isOneServer = comparisons.every(({ server }) => server === comparisons[0]?.server);
  const nameOf = (cell: CellName): string =>
    isOneServer
      ? `${workloadInWords(cell.workload)} ${atLoad(cell.load)}`.trim()
      : cellInWords(cell);
  const bars = comparisons.flatMap((comparison) => {
    const change = comparison.metrics[metric];
    const against = namesBaselines ? ` against ${comparison.baseline}` : '';
    return change ? barOf(nameOf(comparison) + against, metric, change) : [];
  });
  const undrawn = comparisons.length - bars.length;
  const hasIntervals = bars.every(({ interval }) => interval);
  return (
    <>
      <div class="controls">
        <Select
          label="Metric"
          name="metric"
          value={metric}
          options={offered.map((name) => [name, headingOf(name)])}
        />
      </div>
      <h2>
        <Defined text={`The change in ${metricInWords(metric)}`} />
      </h2>
      <IntervalChart
        label={`The change in ${metricInWords(metric)} of each cell`}
        about={about}
        bars={bars}
        axis={`Change${hasIntervals ? ', with its interval' : ''}; ${infoOf(metric).better} is better`}
        isChange
        keys={[
          undrawn > 0 && `Not drawn: ${plural(undrawn, 'cell')} not comparable in this metric`,
        ]}
      />
    </>
  );
}
