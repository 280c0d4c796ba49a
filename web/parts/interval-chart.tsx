/** Draws a row for each estimate, with its interval as a line. */

import * as Plot from '@observablehq/plot';
import { partition } from 'es-toolkit';
import { formatChange } from '../../src/core/format/numbers.ts';
import type { Change } from '../../src/core/schema/comparison.ts';
import { readingOf } from '../../src/report/tables/comparison.ts';
import type { Tone } from '../../src/report/tables/section.ts';
import { Chart } from './chart.tsx';

export interface Bar {
  name: string;
  x: number;
  interval?: [low: number, high: number];
  text: string;
  tone: Tone;
}

export function barOf(name: string, metric: string, change: Change): Bar {
  const { reading, tone } = readingOf(metric, change);
  const text = `${formatChange(change.change)}, ${reading}`;
  return { name, x: change.change, interval: change.interval, text, tone };
}

interface Props {
  label: string;
  about: string[];
  bars: Bar[];
  axis: string;
  /** Changes lie on both sides of zero, and are shown as percentages. */
  isChange?: boolean;
  tickFormat?: (value: number) => string;
  keys?: (string | false)[];
}

/** Below this width, a row's name and its figure each need a line. */
const NARROW = 620;

export function IntervalChart({
  label,
  about,
  bars,
  axis,
  isChange,
  tickFormat,
  keys = [],
}: Props) {
  const rows = bars.map((bar, at) => ({ ...bar, at, colour: `var(--${bar.tone})` }));
  const [sure, unsure] = partition(rows, ({ interval }) => interval !== undefined);
  const ends = bars.flatMap(({ x, interval }) => interval ?? x).map(Math.abs);
  const reach = 1.1 * Math.max(isChange ? 0.05 : 1e-6, ...ends);
  const options = (width: number): Plot.PlotOptions => {
    const isNarrow = width < NARROW;
    const bar = { y: 'at', stroke: 'colour', dy: isNarrow ? 16 : 8 };
    const caption = {
      y: 'at',
      fill: 'currentColor',
      stroke: 'var(--surface)',
      strokeWidth: 4,
      frameAnchor: 'left',
      dx: isChange ? 0 : 6,
      textAnchor: 'start',
      textOverflow: 'ellipsis-middle',
    } as const;
    return {
      height: 60 + (isNarrow ? 58 : 42) * bars.length,
      marginLeft: 16,
      marginRight: 16,
      marginTop: 10,
      color: { type: 'identity' },
      x: {
        domain: [isChange ? -reach : 0, reach],
        tickFormat: tickFormat ?? '~%',
        ticks: width / 110,
        grid: true,
        label: axis,
        labelArrow: false,
        labelAnchor: 'center',
      },
      y: { type: 'point', padding: 0.5, axis: null, domain: rows.map(({ at }) => at) },
      marks: [
        Plot.ruleX([0]),
        Plot.text(rows, {
          ...caption,
          text: 'name',
          dy: isNarrow ? -16 : -8,
          lineWidth: (width - (isNarrow ? 32 : 260)) / 13,
        }),
        Plot.text(rows, {
          ...caption,
          text: 'text',
          fontWeight: 600,
          ...(isNarrow ? {} : { frameAnchor: 'right', textAnchor: 'end', dy: -8 }),
        }),
        Plot.ruleY(sure, {
          ...bar,
          x1: ({ interval }: Bar) => interval?.[0],
          x2: ({ interval }: Bar) => interval?.[1],
          strokeWidth: 3,
          ariaDescription: 'intervals',
        }),
        Plot.dot(sure, { ...bar, x: 'x', fill: 'colour', r: 4.5 }),
        Plot.dot(unsure, { ...bar, x: 'x', fill: 'var(--surface)', r: 4.5 }),
      ],
    };
  };
  return (
    <Chart
      label={label}
      about={about}
      keys={[
        sure.length > 0 && 'Line: an interval of at least 95%',
        unsure.length > 0 && 'Hollow: no interval, since the noise is unknown',
        ...keys,
      ]}
      options={options}
    />
  );
}
