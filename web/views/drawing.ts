/** Decides which points a chart shows, and on which axes, from the choices in the URL. */

import { maxBy } from 'es-toolkit';
import { groupBy } from '../../src/core/base/collections.ts';
import { type Axes, type Curve, curvesOf, namerOf } from '../../src/report/site/frontier.ts';
import type { Overview } from '../../src/report/site/pages.ts';
import {
  type Axis,
  latestOf,
  type Point,
  valueOn,
  X_AXES,
  Y_AXES,
} from '../../src/report/site/points.ts';
import { readTypedNumber } from '../../src/report/site/typed-number.ts';
import { among, type Choices } from '../address.ts';
import { byName } from './view.ts';

export interface Drawing {
  /** The points of every workload, before the filters are applied. */
  source: Point[];
  workloads: string[];
  workload: string;
  points: Point[];
  offered: Record<'x' | 'y', [id: string, label: string][]>;
  chosen: Record<'x' | 'y', string>;
  axes: Axes;
  curves: Curve[];
  overlay: Curve[];
  /** Names a point's curve, and marks the name if the point belongs to the overlaid run. */
  nameOf(point: Point): string;
}

/** More curves than this cannot be told apart. */
export const MAX_CURVES = 14;

export function drawingOf({ points: all }: Overview, choices: Choices): Drawing {
  const { from, over, suite, hardware, model, server = '' } = choices;
  const source =
    from === 'published'
      ? all.filter(({ isOfficial }) => isOfficial)
      : latestOf(all.filter(({ run }) => (from ? run === from : run !== over)));
  const laid = all.filter(({ run }) => run === over);
  const isOld = ([point]: Point[]): number => (point?.isRedefined ? 1 : 0);
  const ofSuite = [...laid, ...source].filter((point) => (suite ?? point.suite) === point.suite);
  const measuredIn = (own: Point[]): number =>
    own.filter(({ verdict }) => verdict !== 'failed').length;
  const workloads = [...groupBy(ofSuite, (point) => point.workload)]
    .sort(([, a], [, b]) => isOld(a) - isOld(b) || measuredIn(b) - measuredIn(a))
    .map(([name]) => name);
  const workload = among(choices.workload, workloads) ?? '';

  const price = readTypedNumber(choices.price ?? '', 'price');
  const kept = (points: Point[]): Point[] =>
    points
      .filter(
        (point) =>
          point.workload === workload &&
          (suite ?? point.suite) === point.suite &&
          (hardware ?? point.hardware) === point.hardware &&
          (model ?? point.model) === point.model &&
          point.server.toLowerCase().includes(server.toLowerCase()),
      )
      .map((point) => ({ ...point, price: point.price ?? price }));
  const [points, others] = [kept(source), kept(laid)];
  const shown = [...points, ...others];

  const hasRoles = shown.some(({ decodeGpus }) => decodeGpus);
  const offer = (axes: Record<string, Axis>): [string, string][] =>
    Object.entries(axes)
      .filter(
        ([id, axis]) =>
          (hasRoles || !id.endsWith('-role')) && shown.some((point) => valueOn(axis, point)),
      )
      .map(([id, { label }]) => [id, label]);
  const offered = { x: offer(X_AXES), y: offer(Y_AXES) };
  const usualY = shown.every(({ gpus }) => gpus) ? ['output-gpu'] : [];
  // Embeddings have no output, and whole replies no first token, so a chart opens on the axes that most points have.
  const chosenOn = (side: 'x' | 'y', own: Record<string, Axis>, usual: string[]) =>
    offered[side].find(([id]) => id === choices[side])?.[0] ??
    maxBy(usual, (id) => shown.filter((point) => valueOn(own[id] as Axis, point)).length);
  const x = chosenOn('x', X_AXES, ['speed', 'e2e', 'ttft', 'ttft-p99']) as keyof typeof X_AXES;
  const y = chosenOn('y', Y_AXES, [...usualY, 'output', 'inputs', 'total']) as keyof typeof Y_AXES;
  const axes = { x: X_AXES[x], y: Y_AXES[y] };

  const nameOf = namerOf(shown);
  const curvesIn = (own: Point[]): Curve[] =>
    curvesOf(own, axes, nameOf).sort((a, b) => byName(a.name, b.name));
  return {
    source: [...source, ...laid],
    workloads,
    workload,
    points: shown,
    offered,
    chosen: { x, y },
    axes,
    curves: curvesIn(points),
    overlay: curvesIn(others),
    nameOf: (point) => nameOf(point) + (point.run === over ? ' (laid over)' : ''),
  };
}
