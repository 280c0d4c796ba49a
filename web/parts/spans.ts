/** Draws requests as spans, each in three steps that differ in thickness as well as in colour. */

import * as Plot from '@observablehq/plot';
import type { Span } from '../../src/report/site/spans.ts';
import type { LegendEntry } from './legend.tsx';
import { CROSS } from './markers.ts';

export const STEP_COLOURS = {
  waiting: 'var(--series-7)',
  prefill: 'var(--series-1)',
  decode: 'var(--series-0)',
};

const STEPS = [
  { name: 'waiting to be sent', fill: STEP_COLOURS.waiting, share: 0.25 },
  { name: 'queue and prefill', fill: STEP_COLOURS.prefill, share: 0.6 },
  { name: 'decode', fill: STEP_COLOURS.decode, share: 1 },
];

export function secondsAt(step: number): (span: Span) => number {
  return ({ timesMs }) => (timesMs[step] ?? 0) / 1000;
}

export function spanMarks(spans: Span[], y: Plot.ChannelValue, thickness: number): Plot.Markish[] {
  return [
    ...STEPS.map(({ fill, share }, step) =>
      Plot.ruleY(spans, {
        y,
        x1: secondsAt(step),
        x2: secondsAt(step + 1),
        stroke: fill,
        strokeWidth: share * thickness,
        ariaDescription: STEPS[step]?.name,
      }),
    ),
    Plot.dot(spans, {
      y,
      x: secondsAt(3),
      filter: ({ status }: Span) => status !== 'ok',
      symbol: 'times',
      stroke: 'var(--bad)',
    }),
  ];
}

/** Replies that come whole have no first token, so one step covers all their time in the server. */
export function spanLegend(spans: Span[]): LegendEntry[] {
  const isStreamed = spans.some(({ timesMs }) => timesMs[3] > timesMs[2]);
  const steps = STEPS.slice(0, isStreamed ? 3 : 2).map(({ name, fill, share }, step) => ({
    name: step === 1 && !isStreamed ? 'waiting for the reply' : name,
    shape: `M-7 ${-4 * share}h14v${8 * share}h-14z`,
    fill,
  }));
  const failed = { name: 'failed or cut off', shape: CROSS, fill: 'var(--bad)' };
  return spans.some(({ status }) => status !== 'ok') ? [...steps, failed] : steps;
}
