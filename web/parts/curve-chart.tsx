/**
 * Draws the curves. They differ in marker shape as well as in colour, and a point's fill and symbol
 * show its verdict.
 */

import * as Plot from '@observablehq/plot';
import { difference, uniq } from 'es-toolkit';
import { formatNumber } from '../../src/core/format/numbers.ts';
import { loadInWords } from '../../src/core/format/words.ts';
import { isUntrusted } from '../../src/core/schema/run.ts';
import {
  type Axes,
  type Curve,
  frontierOf,
  lineThrough,
  type Placed,
} from '../../src/report/site/frontier.ts';
import type { Point } from '../../src/report/site/points.ts';
import { byLoad, TONES } from '../../src/report/tables/cells.ts';
import type { Tone } from '../../src/report/tables/section.ts';
import { hrefTo } from '../address.ts';
import { Chart, COLOURS } from './chart.tsx';
import { ring } from './interaction.ts';
import { drawnAs, SHAPES } from './markers.ts';

/** This goes around the marker of a load that missed its SLO. */
const BOX = 'M-8.5-8.5h17v17h-17z';

/** The channels that put a mark at its point. */
const XY = { x: 'x', y: 'y' };

export function hrefToCell({ run, cell }: Point): string {
  return hrefTo('cell', { run, cell: String(cell) });
}

export function standingOf({ verdict, simulated, slo, hasFailedSince }: Point): string {
  return [
    verdict === 'unaudited' ? 'imported' : verdict,
    simulated && 'simulated',
    slo?.isMet === false && 'missed SLO',
    hasFailedSince && 'but its server has failed since',
  ]
    .filter(Boolean)
    .join(', ');
}

export function toneOf({ verdict, slo, hasFailedSince }: Point): Tone {
  const isMarked = hasFailedSince || slo?.isMet === false;
  return isMarked && !isUntrusted({ verdict }) ? 'warn' : TONES[verdict];
}

/** States the SLO of these points. Servers or runs may each have their own. */
export function describeSlos(points: Point[]): string | undefined {
  const slos = uniq(points.flatMap(({ slo }) => slo?.slo ?? []));
  return slos.length > 0 ? `SLO: ${slos.join('; or ')}` : undefined;
}

interface Props {
  curves: Curve[];
  overlay?: Curve[];
  axes: Axes;
  /** The x at which a vertical rule is drawn. */
  at?: number;
  about: string[];
  /** These say which cells the chart leaves out. */
  omissions: (string | false)[];
}

export function CurveChart({ curves, overlay = [], axes, at, about, omissions }: Props) {
  const names = [...new Set([...curves, ...overlay].map(({ name }) => name))];
  const colourOf = (name: string): string => String(COLOURS[names.indexOf(name) % COLOURS.length]);
  const shapeOf = (name: string): string => String(SHAPES[names.indexOf(name) % SHAPES.length]);
  const own = curves.flatMap(({ points }) => points);
  const laid = overlay.flatMap(({ points }) => points);
  const all = [...own, ...laid];
  const suspect = all.filter(({ point }) => point.verdict === 'suspect' || point.hasFailedSince);
  const untrusted = all.filter(({ point }) => isUntrusted(point));
  const missed = all.filter(({ point }) => point.slo?.isMet === false);

  const bar = (side: 'x' | 'y', sign: number) => (placed: Placed) =>
    placed[side] * Math.max(0, 1 + sign * (placed.point.margins[axes[side].measure] ?? Number.NaN));
  const loadOf = ({ point }: Placed): string => loadInWords(point.load);
  const titleOf = ({ point, name, x, y }: Placed): string =>
    [
      name,
      `${loadInWords(point.load)}, ${standingOf(point)}`,
      `${axes.x.label}: ${formatNumber(x)}`,
      `${axes.y.label}: ${formatNumber(y)}`,
      ...(point.slo ? [`SLO of ${point.slo.slo}: ${formatNumber(point.slo.percent)}% met it`] : []),
    ].join('\n');
  const marksOf = ({ name, points, frontier }: Curve, isLaid: boolean): Plot.Markish[] => {
    const stroke = colourOf(name);
    const isSimulated = points.some(({ point }) => point.simulated);
    const bars = { stroke, strokeOpacity: 0.55, marker: 'tick', clip: true } as const;
    return [
      Plot.line(
        lineThrough(
          points.toSorted((a, b) => byLoad(a.point, b.point)),
          axes,
        ),
        { ...XY, stroke, strokeWidth: 1, strokeOpacity: 0.25 },
      ),
      Plot.line(lineThrough(frontier, axes), {
        ...XY,
        stroke,
        strokeWidth: isLaid ? 3 : 1.75,
        strokeDasharray: isLaid ? '0.1 6' : isSimulated ? '6 4' : undefined,
      }),
      Plot.ruleX(points, { x: 'x', y1: bar('y', -1), y2: bar('y', 1), ...bars }),
      Plot.ruleY(points, { y: 'y', x1: bar('x', -1), x2: bar('x', 1), ...bars }),
      Plot.dot(
        points.filter(({ point }) => !isUntrusted(point)),
        {
          ...XY,
          stroke,
          strokeWidth: 1.5,
          fill: ({ point }: Placed) => (point.verdict === 'unaudited' ? 'var(--surface)' : stroke),
          opacity: (placed: Placed) => (frontier.includes(placed) ? 1 : 0.5),
          ...drawnAs(shapeOf(name)),
        },
      ),
    ];
  };

  const xs = all.map(({ x }) => x);
  const isWide = axes.x.better === 'lower' && Math.max(...xs) > 20 * Math.min(...xs);
  const hint = ({ better }: Axes['x']): string => `, ${better} is better`;
  const options = (width: number): Plot.PlotOptions => ({
    height: Math.max(300, Math.min(440, 0.5 * width)),
    color: { type: 'identity' },
    opacity: { type: 'identity' },
    x: {
      label: axes.x.label + (width > 500 ? hint(axes.x) : ''),
      labelAnchor: 'center',
      labelArrow: false,
      grid: true,
      ticks: width / 80,
      ...(isWide
        ? { type: 'log', tickFormat: '~s', inset: 20 }
        : { domain: [0, 1.08 * Math.max(...xs)], nice: true }),
    },
    y: {
      label: axes.y.label + (width > 500 ? hint(axes.y) : ''),
      labelArrow: false,
      grid: true,
      nice: true,
      domain: [0, 1.08 * Math.max(...all.map(({ y }) => y))],
    },
    marks: [
      Plot.ruleY([0], { strokeOpacity: 0.4 }),
      curves.length > 1
        ? Plot.dot(frontierOf(own, axes), { ...XY, r: 13, fill: 'currentColor', fillOpacity: 0.1 })
        : null,
      at ? Plot.ruleX([at], { strokeDasharray: '2 3', strokeOpacity: 0.7, clip: true }) : null,
      ...curves.flatMap((curve) => marksOf(curve, false)),
      ...overlay.flatMap((curve) => marksOf(curve, true)),
      Plot.dot(laid, { ...XY, r: 10, strokeWidth: 1, ariaDescription: 'unofficial' }),
      Plot.dot(missed, {
        ...XY,
        ...drawnAs(BOX),
        stroke: 'var(--bad)',
        ariaDescription: 'missed SLO',
      }),
      Plot.text(suspect, { ...XY, text: () => '!', dx: -15, fontSize: 16, fontWeight: 800 }),
      Plot.dot(untrusted, { ...XY, symbol: 'times', r: 6, strokeWidth: 2.5, stroke: 'var(--bad)' }),
      names.length === 1
        ? Plot.text(difference(own, missed), { ...XY, text: loadOf, dy: -16, fillOpacity: 0.7 })
        : null,
      // A saturated server puts its higher loads on one spot, so the label says which of them missed.
      names.length === 1
        ? Plot.text(missed, { ...XY, text: loadOf, dy: 19, fill: 'var(--bad)', fontWeight: 600 })
        : null,
      Plot.dot(all, {
        ...XY,
        r: 9,
        fill: 'transparent',
        href: ({ point }: Placed) => hrefToCell(point),
        ariaLabel: titleOf,
      }),
      ring(all, XY),
    ],
  });

  const keys = [
    curves.length > 1 && 'shaded: on the frontier of all servers together',
    all.some(({ point }) => point.margins.output) && 'bars: 95% interval over trials',
    all.some(({ point }) => point.verdict === 'unaudited') && 'hollow: imported',
    all.some(({ point }) => point.simulated) && 'dashed: simulated',
    suspect.length > 0 &&
      `!: suspect${all.some(({ point }) => point.hasFailedSince) ? ', or its server has failed since' : ''}`,
    missed.length > 0 && 'boxed in red: missed its SLO',
    untrusted.length > 0 && '✕: invalid',
    laid.length > 0 && 'ringed and dotted: the run laid over',
    at !== undefined && at > 0 && `dotted rule: ${formatNumber(at)} tokens/s per user`,
  ];
  return (
    <Chart
      label={`${axes.y.label} against ${axes.x.label}`}
      about={about}
      legend={names.map((name) => ({ name, shape: shapeOf(name), fill: colourOf(name) }))}
      keys={["Bold line: a server's Pareto frontier", ...keys, ...omissions]}
      options={options}
      tipOf={titleOf}
      hrefOf={({ point }: Placed) => hrefToCell(point)}
    />
  );
}
