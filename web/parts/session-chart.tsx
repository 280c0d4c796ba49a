/** Draws one agent session, with a row for each agent. */

import type * as Plot from '@observablehq/plot';
import { compact, uniq } from 'es-toolkit';
import { formatCount, formatDuration, plural } from '../../src/core/format/numbers.ts';
import type { AgentSpan, Session } from '../../src/report/site/spans.ts';
import { Chart } from './chart.tsx';
import { ring } from './interaction.ts';
import { secondsAt, spanLegend, spanMarks } from './spans.ts';

const rowOf = ({ agent }: AgentSpan): string => (agent === 0 ? 'Main agent' : `Sub-agent ${agent}`);

function tipOf(span: AgentSpan): string {
  const { turn, status, input, cached, output, timesMs } = span;
  const [due, written, first, end] = timesMs;
  return compact([
    `${rowOf(span)}, turn ${turn + 1}${status === 'ok' ? '' : `, ${status}`}`,
    `${formatCount(input)} in${cached ? ` (${formatCount(cached)} cached)` : ''}, ${formatCount(output)} out`,
    `Waiting to be sent: ${formatDuration(written - due)}`,
    `Queue and prefill: ${formatDuration(first - written)}`,
    `Decode: ${formatDuration(end - first)}`,
  ]).join('\n');
}

export function SessionChart({ session, about }: { session: Session; about: string[] }) {
  const { spans, requests, conversation } = session;
  const rows = uniq(spans.toSorted((a, b) => a.agent - b.agent).map(rowOf));
  const middle = (span: AgentSpan): number => (secondsAt(1)(span) + secondsAt(3)(span)) / 2;
  const options = (width: number): Plot.PlotOptions => ({
    height: 60 + 28 * rows.length,
    marginLeft: 92,
    marginTop: 8,
    x: {
      label: 'Seconds into the trial',
      labelAnchor: 'center',
      labelArrow: false,
      grid: true,
      ticks: width / 100,
      inset: 4,
    },
    y: { type: 'point', padding: 0.5, domain: rows, label: null, tickSize: 0, grid: true },
    marks: [...spanMarks(spans, rowOf, 16), ring(spans, { x: middle, y: rowOf })],
  });
  return (
    <Chart
      label={`The requests of session ${conversation + 1}`}
      about={about}
      legend={spanLegend(spans)}
      keys={[
        'A gap is time spent on tools, on the user or on sub-agents',
        spans.length < requests && `the first ${spans.length} of ${plural(requests, 'request')}`,
      ]}
      options={options}
      tipOf={tipOf}
    />
  );
}
