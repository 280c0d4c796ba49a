/** Decides which panels a trial's time axis has, from what was measured. */

import { compact, meanBy } from 'es-toolkit';
import type { ServerSample } from '../../src/core/schema/record.ts';
import type { Cell, Slice } from '../../src/core/schema/run.ts';
import { isOpenLoop } from '../../src/core/schema/settings.ts';
import type { Depth } from '../../src/report/site/depth.ts';

export interface Line {
  name: string;
  colour: string;
  isDashed?: boolean;
  /** Seconds into the trial, and the value. */
  points: [number, number][];
  valueIn(slice: Slice): number | undefined;
}

export interface Panel {
  title: string;
  unit: string;
  /** A count is drawn as a bar for each slice. */
  isCount?: boolean;
  lines: Line[];
}

const [BLUE, ORANGE, GREEN, PINK] = [0, 1, 2, 3].map((at) => `var(--series-${at})`) as string[];

export const middleOf = ({ from_s, to_s }: Slice): number => (from_s + to_s) / 2;

export function panelsOf({ settings, load, metrics }: Cell, { slices, samples }: Depth): Panel[] {
  const sliced = (name: string, field: keyof Slice, colour = BLUE, isDashed = false): Line => ({
    name,
    colour: String(colour),
    isDashed,
    points: slices.flatMap((slice): Line['points'] => {
      const value = slice[field];
      return value === undefined ? [] : [[middleOf(slice), value]];
    }),
    valueIn: (slice) => slice[field],
  });
  const sampled = (name: string, field: keyof ServerSample, colour = GREEN): Line => {
    const points = samples.flatMap((sample): Line['points'] => {
      const value = sample[field];
      return value === undefined ? [] : [[sample.at_ms / 1000, value]];
    });
    const valueIn = ({ from_s, to_s }: Slice): number | undefined => {
      const own = points.filter(([at]) => at >= from_s && at < to_s);
      return own.length > 0 ? meanBy(own, ([, value]) => value) : undefined;
    };
    return { name, colour: String(colour), points, valueIn };
  };

  const unit = settings?.load.stage_unit;
  const isByRate = unit ? unit === 'rate' : isOpenLoop(load);
  const hasOutput = Boolean(metrics.output_tokens_per_s);
  // A stage's rate counts conversations, which may have several requests each.
  const offered = sliced(
    'offered',
    unit && !settings?.multi_turn ? 'load' : 'sent_per_s',
    PINK,
    true,
  );
  const panels: (Panel | false)[] = [
    {
      title: 'Load',
      unit: 'requests',
      lines: compact([
        sliced('in flight', 'in_flight'),
        !isByRate && sliced('users', 'load', PINK, true),
      ]),
    },
    (isByRate || !hasOutput) && {
      title: 'Requests',
      unit: 'per second',
      lines: compact([sliced('finished', 'requests_per_s'), isByRate && offered]),
    },
    hasOutput && {
      title: 'Output throughput',
      unit: 'tokens/s',
      lines: [sliced('', 'output_tokens_per_s')],
    },
    {
      title: 'Median latency',
      unit: 'ms',
      lines: [sliced('whole reply', 'e2e_ms_p50'), sliced('first token', 'ttft_ms_p50', ORANGE)],
    },
    slices.some(({ failed }) => failed > 0) && {
      title: 'Errors',
      unit: 'requests',
      isCount: true,
      lines: [sliced('', 'failed', 'var(--bad)')],
    },
    {
      title: 'In the server',
      unit: 'requests',
      lines: [sampled('running', 'running'), sampled('queued', 'queued', PINK)],
    },
    { title: 'KV cache in use', unit: '%', lines: [sampled('', 'kv_use_percent')] },
    { title: 'Power', unit: 'W', lines: [sampled('', 'power_w')] },
  ];
  return compact(panels)
    .map((panel) => ({ ...panel, lines: panel.lines.filter(({ points }) => points.length > 0) }))
    .filter(({ lines }) => lines.length > 0);
}
