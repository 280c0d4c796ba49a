/**
 * Draws a trial as panels that share one time axis. They are one plot whose y is in pixels, so that the pointer
 * reads all of them at once, and they are saved as one picture.
 */

import * as Plot from '@observablehq/plot';
import { compact } from 'es-toolkit';
import { formatCount, formatNumber, plural } from '../../src/core/format/numbers.ts';
import type { Cell, Slice } from '../../src/core/schema/run.ts';
import { timed } from '../../src/core/schema/stages.ts';
import type { Depth } from '../../src/report/site/depth.ts';
import { figure, numbers } from '../../src/report/tables/section.ts';
import { widthOf } from '../saving/lines.ts';
import { Chart } from './chart.tsx';
import { POINTED } from './interaction.ts';
import { type Line, middleOf, type Panel, panelsOf } from './panels.ts';
import { secondsAt, spanLegend, spanMarks } from './spans.ts';
import { Table } from './text.tsx';

const [TITLE, PLOT, GAP, STAGE_NAMES, AXIS] = [24, 64, 10, 22, 40];
const [LEFT, RIGHT] = [44, 12];
/** The time axis is repeated above the panels, which are together taller than a screen. */
const TOP_AXIS = 22;
const FONT = { size: 12, weight: 600 };

interface Props {
  cell: Cell;
  depth: Depth;
  about: string[];
}

interface Stage {
  name: string;
  from: number;
  to: number;
}

function stagesOf({ settings }: Cell): Stage[] {
  return timed(settings?.load.stages ?? []).map(({ name, startMs, endMs }) => ({
    name,
    from: startMs / 1000,
    to: endMs / 1000,
  }));
}

/** Gives a round number that is at least `most`, and whose half is round too. */
function ceilingOf(most: number): number {
  const step = 10 ** Math.floor(Math.log10(most || 1));
  return step * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((times) => times * step >= most) ?? 10);
}

function write(text: string, y: number, options: Plot.TextOptions = {}): Plot.Markish {
  const { dx = 0, ...rest } = options;
  return Plot.text([text], {
    y: () => y,
    frameAnchor: 'left',
    textAnchor: 'start',
    fontWeight: FONT.weight,
    dx: dx - LEFT,
    ...rest,
  });
}

function panelMarks({ title, unit, isCount, lines }: Panel, top: number, slices: Slice[]) {
  const most = ceilingOf(Math.max(...lines.flatMap(({ points }) => points.map(([, y]) => y))));
  const yOf = (value: number): number => top + TITLE + PLOT * (1 - value / most);
  const ticks = [0, most / 2, most].filter((tick) => !isCount || Number.isInteger(tick));
  const heading = `${title}, ${unit}`;
  let dx = widthOf(heading, FONT) + 10;
  const names = lines.flatMap(({ name, colour, isDashed }) => {
    const text = `${isDashed ? '┅' : '━'} ${name}`;
    const mark = name ? write(text, top + 8, { dx, fill: colour, fontWeight: 400 }) : [];
    dx += widthOf(text, { ...FONT, weight: 400 }) + 10;
    return mark;
  });
  const drawn = ({ name, points, colour, isDashed, valueIn }: Line): Plot.Markish =>
    isCount
      ? Plot.rect(slices.filter(valueIn), {
          x1: 'from_s',
          x2: 'to_s',
          y1: () => yOf(0),
          y2: (slice: Slice) => yOf(valueIn(slice) ?? 0),
          fill: colour,
          ariaDescription: title,
        })
      : Plot.line(points, {
          x: ([at]) => at,
          y: ([, value]) => yOf(value),
          stroke: colour,
          strokeWidth: 1.75,
          // Power is also sampled before and after the load.
          clip: true,
          strokeDasharray: isDashed ? '5 4' : undefined,
          marker: points.length < 20 && !isDashed ? 'dot' : undefined,
          ariaDescription: compact([title, name]).join(', '),
        });
  return [
    write(heading, top + 8),
    ...names,
    Plot.ruleY(ticks, { y: yOf, strokeOpacity: (tick: number) => (tick ? 0.1 : 0.4) }),
    Plot.text(ticks, {
      y: yOf,
      text: (tick: number) => tick.toLocaleString('en', { notation: 'compact' }),
      frameAnchor: 'left',
      textAnchor: 'end',
      dx: -6,
      fontSize: 11,
      fill: 'var(--muted)',
    }),
    ...lines.map(drawn),
  ];
}

const nameOf = ({ title }: Panel, { name }: Line): string => compact([title, name]).join(', ');
const spanOf = ({ from_s, to_s }: Slice): string =>
  `${Number(from_s.toFixed(2))} to ${Number(to_s.toFixed(2))}`;

export function TimeChart({ cell, depth, about }: Props) {
  const { slices, spans, trial } = depth;
  const panels = panelsOf(cell, depth);
  const stages = stagesOf(cell);
  const { requests, verification } = cell.trials[trial] ?? {};
  const wrong = verification?.wrong_answers.map(({ at_ms }) => at_ms / 1000) ?? [];
  const end = Math.max(slices.at(-1)?.to_s ?? 0, ...spans.map(secondsAt(3)));

  const first = stages.length > 0 ? STAGE_NAMES : 4;
  const topOf = (panel: number): number => first + panel * (TITLE + PLOT + GAP);
  const spansTop = topOf(panels.length) + TITLE;
  const spansHeight = Math.min(240, Math.max(40, 5 * spans.length));
  const bottom = spansTop + spansHeight + 6;
  const rowHeight = spansHeight / spans.length;
  const sample =
    requests && spans.length < requests.sent
      ? `${spans.length} of ${formatCount(requests.sent)} requests`
      : 'Each request';

  const options = (width: number): Plot.PlotOptions => {
    const roomIn = ({ from, to }: Stage): number => ((width - LEFT - RIGHT) * (to - from)) / end;
    const ticks = width / 90;
    return {
      height: TOP_AXIS + bottom + AXIS,
      marginTop: TOP_AXIS,
      marginBottom: AXIS,
      marginLeft: LEFT,
      marginRight: RIGHT,
      opacity: { type: 'identity' },
      x: { domain: [0, end] },
      y: { domain: [bottom, 0], axis: null },
      marks: [
        Plot.axisX({ anchor: 'top', ticks, label: null, tickFormat: (at) => `${at} s` }),
        Plot.axisX({
          ticks,
          label: 'Seconds into the trial',
          labelAnchor: 'center',
          labelArrow: false,
        }),
        Plot.gridX({ ticks, strokeOpacity: 0.06 }),
        Plot.rectX(stages, {
          x1: 'from',
          x2: 'to',
          fill: 'currentColor',
          fillOpacity: (_, at) => (at % 2 ? 0.07 : 0.015),
          clip: true,
          ariaDescription: 'stages',
        }),
        ...stages
          .filter(({ from }) => from < end)
          .map((stage) =>
            Plot.text([stage], {
              x: ({ from, to }: Stage) => (from + Math.min(to, end)) / 2,
              y: () => STAGE_NAMES / 2,
              text: 'name',
              fontStyle: 'italic',
              lineWidth: Math.max(0.5, roomIn(stage) / 13),
              textOverflow: 'ellipsis',
            }),
          ),
        Plot.ruleX(wrong, { stroke: 'var(--bad)', strokeDasharray: '2 3', clip: true }),
        ...panels.flatMap((panel, at) => panelMarks(panel, topOf(at), slices)),
        write(`${sample}, in the order sent`, spansTop - TITLE + 8),
        ...spanMarks(
          spans,
          (_, at) => spansTop + rowHeight * (at + 0.5),
          Math.max(1.5, Math.min(5, 0.8 * rowHeight)),
        ),
        Plot.ruleX(slices, Plot.pointerX({ x: middleOf, ...POINTED, maxRadius: width })),
      ],
    };
  };

  const columns = panels.flatMap((panel) => panel.lines.map((line) => ({ panel, line })));
  const tipOf = (slice: Slice): string => {
    const stage = stages.find(({ to }) => middleOf(slice) < to);
    const values = columns.flatMap(({ panel, line }) => {
      const value = line.valueIn(slice);
      if (value === undefined) return [];
      const shown = panel.isCount ? formatCount(value) : formatNumber(value);
      return `${nameOf(panel, line)}: ${shown} ${panel.unit}`;
    });
    return [compact([`${spanOf(slice)} s`, stage?.name]).join(', '), ...values].join('\n');
  };
  return (
    <>
      <Chart
        label="The trial over time"
        about={about}
        legend={spanLegend(spans)}
        isLegendBelow
        keys={[
          stages.length > 0 && 'Bands: the stages',
          wrong.length > 0 && `Dotted red: the first ${plural(wrong.length, 'wrong answer')}`,
        ]}
        options={options}
        tipOf={tipOf}
      />
      <details>
        <summary>The same as a table</summary>
        <Table
          columns={[
            numbers('Time', 's'),
            ...columns.map(({ panel, line }) => numbers(nameOf(panel, line), panel.unit)),
          ]}
          rows={slices.map((slice) => ({
            values: [spanOf(slice), ...columns.map(({ line }) => figure(line.valueIn(slice)))],
          }))}
        />
      </details>
    </>
  );
}
