/** Draws where a request's time went, as one bar, or one for each side of a comparison. */

import * as Plot from '@observablehq/plot';
import { sumBy, uniqBy } from 'es-toolkit';
import { formatNumber } from '../../src/core/format/numbers.ts';
import type { Phase, PhaseTime } from '../../src/core/schema/explanation.ts';
import { PHASES } from '../../src/report/tables/explanation.ts';
import { Chart } from './chart.tsx';
import { SQUARE } from './markers.ts';
import { STEP_COLOURS } from './spans.ts';

const COLOURS: Record<Phase, string> = {
  outside: STEP_COLOURS.waiting,
  queue: 'var(--series-3)',
  'before-prefill': 'var(--series-3)',
  prefill: STEP_COLOURS.prefill,
  'first-token': STEP_COLOURS.prefill,
  decode: STEP_COLOURS.decode,
};

/** A figure is written into its part of the bar if that is this many pixels wide. */
const ROOM_FOR_FIGURE = 44;

export function PhaseChart({ phases: all, about }: { phases: PhaseTime[]; about: string[] }) {
  // Decode may be timed twice, and the client's time comes first.
  const phases = uniqBy(all, ({ phase }) => phase);
  if (phases.length < 2) return null;
  const isCompared = phases.some(({ baseline }) => baseline !== undefined);
  const sides = isCompared ? (['baseline', 'candidate'] as const) : (['candidate'] as const);
  const parts = sides.flatMap((side) =>
    phases.map((time) => ({ side, phase: time.phase, ms: time[side] ?? 0 })),
  );
  const longest = Math.max(...sides.map((side) => sumBy(phases, (time) => time[side] ?? 0)));
  type Part = (typeof parts)[number];

  const options = (width: number): Plot.PlotOptions => ({
    height: 50 + 36 * sides.length,
    marginTop: 4,
    marginLeft: isCompared ? 72 : 8,
    color: { type: 'identity' },
    x: {
      label: 'Mean time of a request, ms',
      labelAnchor: 'center',
      labelArrow: false,
      ticks: width / 100,
    },
    y: { label: null, tickSize: 0, axis: isCompared ? 'left' : null },
    marks: [
      Plot.barX(parts, {
        x: 'ms',
        y: 'side',
        fill: ({ phase }: Part) => COLOURS[phase],
        stroke: 'var(--surface)',
        ariaLabel: ({ side, phase, ms }: Part) =>
          `${isCompared ? `${side}, ` : ''}${PHASES[phase]}: ${formatNumber(ms)} ms`,
      }),
      Plot.text(
        parts,
        Plot.stackX({
          x: 'ms',
          y: 'side',
          text: ({ ms }: Part) =>
            ((width - 90) * ms) / longest > ROOM_FOR_FIGURE ? formatNumber(ms) : '',
          fill: 'var(--surface)',
          fontWeight: 700,
        }),
      ),
    ],
  });
  return (
    <Chart
      label="Where a request's time went"
      about={about}
      legend={phases.map(({ phase }) => ({
        name: PHASES[phase],
        shape: SQUARE,
        fill: COLOURS[phase],
      }))}
      options={options}
    />
  );
}
