import { compact, lowerFirst } from 'es-toolkit';
import { plural } from '../../src/core/format/numbers.ts';
import { loadInWords, variantInWords } from '../../src/core/format/words.ts';
import { type Axis, type Point, valueOn, X_AXES, Y_AXES } from '../../src/report/site/points.ts';
import { readTypedNumber } from '../../src/report/site/typed-number.ts';
import { byLoad } from '../../src/report/tables/cells.ts';
import { figure, numbers, words } from '../../src/report/tables/section.ts';
import { hrefWith } from '../address.ts';
import { Field, type Option, Select } from '../parts/controls.tsx';
import { CurveChart, describeSlos, hrefToCell, standingOf, toneOf } from '../parts/curve-chart.tsx';
import { Defined } from '../parts/terms.tsx';
import { Card, Table } from '../parts/text.tsx';
import { Cheapest } from './cheapest.tsx';
import { type Drawing, drawingOf, MAX_CURVES } from './drawing.ts';
import { byName, distinct, runOptions, type ViewProps } from './view.ts';

export function Curves({ overview, choices }: ViewProps) {
  const drawing = drawingOf(overview, choices);
  const { source, workload, points, offered, chosen, axes, curves, overlay } = drawing;
  const { runs } = overview;
  const several = runs.length > 1 ? runOptions(runs) : [];
  const published: Option[] = runs.some((run) => run.isPublished)
    ? [['published', 'Published results']]
    : [];
  const filter = (field: 'suite' | 'hardware' | 'model'): Option[] => {
    const values = distinct(source.map((point) => point[field] ?? ''));
    return values.length > 1 ? [['', 'All'], ...values] : [];
  };
  const known = new Set(['published', workload, chosen.x, chosen.y, ...runs.map(({ id }) => id)]);
  const unknown = ['from', 'over', 'workload', 'x', 'y']
    .flatMap((name) => choices[name] ?? [])
    .filter((choice) => !known.has(choice));
  const filters = ['suite', 'model', 'hardware', 'server'].filter((name) => choices[name]);
  const speed = readTypedNumber(choices.speed ?? '', 'speed') ?? usualSpeed(points);

  return (
    <>
      <Card>
        <h1 class="unseen">Curves</h1>
        <div class="controls">
          <Select label="Suite" name="suite" value={choices.suite} options={filter('suite')} />
          <WorkloadSelect drawing={drawing} />
          <Select label="Throughput or cost" name="y" value={chosen.y} options={offered.y} />
          <Select label="Against" name="x" value={chosen.x} options={offered.x} />
          <Select
            label="Filter by model"
            name="model"
            value={choices.model}
            options={filter('model')}
          />
          <Select
            label="Filter by hardware"
            name="hardware"
            value={choices.hardware}
            options={filter('hardware')}
          />
          <Field label="Filter by server" name="server" value={choices.server} />
          <Select
            label="Results"
            name="from"
            value={choices.from}
            options={[['', 'The latest of each cell'], ...published, ...several]}
          />
          <Select
            label="Lay over them"
            name="over"
            value={choices.over}
            options={[['', 'Nothing'], ...several]}
          />
        </div>
        {unknown.length > 0 && (
          <p role="status">These results have nothing for {unknown.join(' or ')}.</p>
        )}
        {points.length === 0 && filters.length > 0 ? (
          <p role="alert">
            No result of {variantInWords(workload) || 'this suite'} matches{' '}
            {filters.map((name) => `the ${name} "${choices[name]}"`).join(' and ')}.{' '}
            <a href={hrefWith(Object.fromEntries(filters.map((name) => [name, ''])))}>
              Clear the filters
            </a>
          </p>
        ) : (
          <Drawn drawing={drawing} at={axes.x === X_AXES.speed ? speed : undefined} />
        )}
      </Card>
      {curves.length + overlay.length > 0 && speed > 0 && (
        <Cheapest drawing={drawing} speed={speed} choices={choices} />
      )}
      {points.length > 0 && (
        <Card title="Points" about={describeSlos(points)}>
          <PointTable drawing={drawing} />
        </Card>
      )}
    </>
  );
}

export function WorkloadSelect({ drawing: { workloads, workload } }: { drawing: Drawing }) {
  const options = distinct(workloads).map((name): Option => [name, variantInWords(name)]);
  return <Select label="Workload" name="workload" value={workload} options={options} />;
}

export function Drawn({ drawing, at }: { drawing: Drawing; at?: number }) {
  const { workload, points, curves, overlay, axes } = drawing;
  if (curves.length + overlay.length === 0)
    return <p class="muted">No cell here has both figures.</p>;
  const undrawn = points.length - [...curves, ...overlay].flatMap((curve) => curve.points).length;
  const deployment = (['model', 'hardware'] as const)
    .map((field) => distinct(points.map((point) => point[field])))
    .flatMap((values) => (values.length === 1 ? values : []))
    .join(' · ');
  const slos = describeSlos(points);
  const subject = [axes.y.label, axes.x.label.replace(/^[A-Z](?=[a-z])/, lowerFirst)]
    .map((label) => label.replace(/ \(.*/, ''))
    .join(' against ');
  return (
    <>
      <h2>{variantInWords(workload)}</h2>
      <p class="muted">
        <Defined text={compact([subject, slos]).join(' · ')} />
      </p>
      <CurveChart
        curves={curves.slice(0, MAX_CURVES)}
        overlay={overlay.slice(0, MAX_CURVES)}
        axes={axes}
        at={at}
        about={compact([variantInWords(workload), deployment, slos])}
        omissions={[
          undrawn > 0 && `Not drawn: ${plural(undrawn, 'cell')} without these figures.`,
          curves.length > MAX_CURVES &&
            `These are the first ${MAX_CURVES} of ${plural(curves.length, 'server')}. Filter to see others.`,
        ]}
      />
    </>
  );
}

function usualSpeed(points: Point[]): number {
  const speeds = points.flatMap(({ values }) => values.speed ?? []).sort((a, b) => a - b);
  const middle = speeds[(speeds.length - 1) >> 1] ?? 0;
  const step = 10 ** Math.floor(Math.log10(middle) - 0.5);
  return Number((step * Math.floor(middle / step)).toPrecision(3)) || 0;
}

function PointTable({ drawing: { points, axes, nameOf } }: { drawing: Drawing }) {
  const byRole: Axis[] = points.some(({ decodeGpus }) => decodeGpus)
    ? [Y_AXES['output-gpu'], Y_AXES['output-role'], Y_AXES['input-role']]
    : [];
  const shown = [...new Set([axes.x, axes.y, ...byRole])];
  const hasSlo = points.some(({ slo }) => slo);
  const rows = points
    .toSorted((a, b) => byName(nameOf(a), nameOf(b)) || byLoad(a, b))
    .map((point) => ({
      values: [
        nameOf(point),
        loadInWords(point.load),
        ...shown.map((axis) => figure(valueOn(axis, point))),
        ...(hasSlo ? [figure(point.slo?.percent)] : []),
        standingOf(point),
      ],
      tone: toneOf(point),
      href: hrefToCell(point),
    }));
  return (
    <Table
      columns={[
        words('Server'),
        words('Load'),
        ...shown.map(({ label }) => numbers(label)),
        ...(hasSlo ? [numbers('SLO met', '%')] : []),
        words('Verdict'),
      ]}
      rows={rows}
    />
  );
}
