/** Puts a run's events into words. */

import { describeCheck } from '../../core/format/names.ts';
import { formatCount, formatDuration, formatNumber, plural } from '../../core/format/numbers.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { excerpt } from '../../core/format/text.ts';
import { cellInWords } from '../../core/format/words.ts';
import type {
  Activity,
  Detail,
  RestartCause,
  RunEvent,
  TrialProgress,
} from '../../core/schema/events.ts';
import type { CellMeasurement } from '../../core/schema/run.ts';

export function describeActivity(event: Activity): string {
  switch (event.activity) {
    case 'setting-up':
      return event.server ? `Setting up ${event.server}` : 'Setting up';
    case 'starting':
      return `Starting ${event.server}`;
    case 'reaching':
      return `Reaching ${event.server}`;
    case 'asking-version':
      return `Asking for the version of ${event.server}`;
    case 'stopping':
      return `Stopping ${event.server}`;
    case 'launching':
      return `Running the launcher of ${event.server}`;
    case 'recording':
      return `Recording a reference with ${event.source}`;
    case 'checking':
      return `Checking ${describeCheck(event.check)}`;
    case 'awaiting-jobs':
      return `Jobs: ${describeTally(event.states)}`;
    case 'awaiting-server':
      return 'Waiting for the server';
    case 'warming':
      return 'Warming the server';
    case 'awaiting-idle':
      return 'Waiting for the server to finish the last load';
    case 'awaiting-scheduler':
      return 'Waiting for the scheduler';
    case 'awaiting-cleanup':
      return "Waiting for the killed run's servers to stop";
    case 'calibrating':
      return 'Calibrating prompt lengths';
  }
}

export function describeTally(states: Record<string, number>): string {
  return Object.entries(states)
    .map(([state, count]) => `${count} ${state}`)
    .join(', ');
}

export function describeDetail(detail: Detail): string {
  return typeof detail === 'string' ? excerpt(detail, 200) : `${detail.done} of ${detail.total}`;
}

export function describeProgress(progress: TrialProgress): string[] {
  const { finished, failed, inFlight, outputTokensPerS, meanTtftMs, meanTpotMs } = progress;
  return [
    `${formatCount(finished)} done`,
    failed > 0 && `${formatCount(failed)} failed`,
    `${formatCount(inFlight)} in flight`,
    outputTokensPerS !== undefined && `${formatNumber(outputTokensPerS)} tok/s`,
    meanTtftMs !== undefined && `TTFT ${formatNumber(meanTtftMs)} ms`,
    meanTpotMs !== undefined && `TPOT ${formatNumber(meanTpotMs)} ms`,
  ].filter((part) => part !== false);
}

const CHANGED: Record<RestartCause, string> = {
  commit: 'The commit',
  hardware: 'The hardware',
  sources: 'A server',
  plan: 'The work',
  pairing: 'The pairing of trials in rounds',
  checkout: 'The checkout',
  host: 'The host',
};

/** Describes an event that is printed on a line of its own. */
export function describeEvent(
  event: Exclude<RunEvent, { kind: 'activity' | 'trial-progress' }>,
): string {
  switch (event.kind) {
    case 'server-ready':
      return `${event.server} is ready after ${formatDuration(event.startupMs)}`;
    case 'search-point':
      return `${cellInWords(event.cell)}: ${event.point.reason ?? 'meets its limits'}`;
    case 'trial-finished': {
      const trial = event.maxRounds > 1 ? `, trial ${event.round}` : '';
      return `${cellInWords(event.cell)}${trial}: ${describeMeasurement(event.measurement)}`;
    }
    case 'check-finished':
      return `${describeCheck(event.result)}: ${event.result.outcome}`;
    case 'nothing-changed':
      return `Nothing has changed since ${event.since}.`;
    case 'nothing-to-resume':
      return `${event.store} holds no earlier run of this work, so a new one starts.`;
    case 'run-resumed':
      return `Resuming ${event.run}, which has ${plural(event.trials, 'trial')}.`;
    case 'run-restarted': {
      const { earlier, cause, reason, trials } = event;
      const opening = `${CHANGED[cause]} has changed since ${earlier}${reason ? ` (${describeReason(reason)})` : ''}`;
      return trials === undefined
        ? `${opening}, so a new run starts. To keep its trials, name it: --resume ${earlier}`
        : `${opening}. A new run takes over ${plural(trials, 'trial')} whose cells are the same.`;
    }
    case 'results-reused': {
      const checks = event.checks ? ` and ${plural(event.checks, 'check')}` : '';
      return `${event.server}: ${plural(event.cells, 'cell')}${checks} taken over from ${event.from.join(', ')}.`;
    }
    case 'reuse-refused':
      return `${event.server}: nothing is reused (${describeReason(event.reason)}).`;
    case 'baseline-empty':
      return `${event.store} holds no complete run of a clean checkout of ${event.baseline} yet.`;
    case 'bisect-resumed':
      return `Resuming the bisection in ${event.store}, which has ${plural(event.runs, 'run')}.`;
    case 'bisect-step': {
      const verb = { ends: 'Comparing the ends,', search: 'Trying', confirm: 'Confirming' };
      return `${verb[event.purpose]} ${event.commits.map((commit) => commit.slice(0, 7)).join(' against ')}`;
    }
    case 'jobs-submitted':
      return `Submitted ${plural(event.jobs, 'job')} for ${event.run}.`;
    case 'run-published':
      return `Published ${plural(event.cells, 'cell')}${event.isForced ? ', as --force asks' : ''}.`;
    case 'publication-refused':
      return `Nothing is published. To accept this run as it is: tokendyno publish ${event.run} --force`;
    case 'remark':
      return event.message;
  }
}

function describeMeasurement({ requests, duration_s, verdict, findings }: CellMeasurement): string {
  const time = duration_s ? ` in ${formatDuration(1000 * duration_s)}` : '';
  const count = requests.sent
    ? `${formatCount(requests.ok)} of ${formatCount(requests.sent)} ok${time}, `
    : '';
  const cause = findings.find(({ severity }) => severity === verdict);
  return `${count}${verdict}${cause ? ` (${cause.code})` : ''}`;
}
