/** The parts of a cell's page that show what happened when: its trial, its stages and its sessions. */

import { compact, uniqBy } from 'es-toolkit';
import { plural } from '../../src/core/format/numbers.ts';
import type { Cell } from '../../src/core/schema/run.ts';
import type { Depth } from '../../src/report/site/depth.ts';
import type { Session } from '../../src/report/site/spans.ts';
import { describeLargest } from '../../src/report/tables/explanation.ts';
import { Select } from '../parts/controls.tsx';
import { LoadCharts } from '../parts/load-chart.tsx';
import { PhaseChart } from '../parts/phase-chart.tsx';
import { SessionChart } from '../parts/session-chart.tsx';
import { Card } from '../parts/text.tsx';
import { TimeChart } from '../parts/time-chart.tsx';

export function OverTime({ cell, depth, about }: { cell: Cell; depth: Depth; about: string[] }) {
  const { phases, spans, slices, trial } = depth;
  const largest = describeLargest(phases);
  const which = cell.trials.length > 1 && `Trial ${trial + 1} of ${cell.trials.length}.`;
  const hint = 'A latency is that of the requests which were due at that time, counted from then.';
  return (
    <>
      {largest && (
        <Card title="Where the time went" about={largest}>
          <PhaseChart phases={phases} about={about} />
        </Card>
      )}
      {spans.length > 0 && (
        <Card title="Over time" about={compact([which, hint]).join(' ')}>
          <TimeChart cell={cell} depth={depth} about={about} />
        </Card>
      )}
      {cell.settings?.load.stages && slices.length > 0 && (
        <Card title="Stages" about="What the server gave at each level of the load.">
          <LoadCharts cell={cell} slices={slices} about={about} />
        </Card>
      )}
    </>
  );
}

function describeSession({ conversation, requests, spans }: Session): string {
  const agents = uniqBy(spans, ({ agent }) => agent).length;
  return `Session ${conversation + 1}: ${plural(requests, 'request')} of ${plural(agents, 'agent')}`;
}

interface SessionsProps {
  sessions: Session[];
  chosen?: string;
  about: string[];
}

export function Sessions({ sessions, chosen, about }: SessionsProps) {
  const session = sessions.find((one) => String(one.conversation) === chosen) ?? sessions[0];
  if (!session) return null;
  const options = sessions.map((one): [string, string] => [
    String(one.conversation),
    describeSession(one),
  ]);
  return (
    <Card title="Sessions" about={sessions.length > 1 ? undefined : describeSession(session)}>
      <div class="controls">
        <Select
          label="One of the first sessions"
          name="session"
          value={String(session.conversation)}
          options={options}
        />
      </div>
      <SessionChart session={session} about={about} />
    </Card>
  );
}
