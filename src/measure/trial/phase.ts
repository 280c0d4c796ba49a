/** Plays a warm-up or a measured load, and says why if it ends early. */

import { formatCount, formatDuration } from '../../core/format/numbers.ts';
import type { Conversation } from '../../core/schema/conversation.ts';
import type { Controls, TrialProgress } from '../../core/schema/events.ts';
import type { Clock, RequestRecord } from '../../core/schema/record.ts';
import type { CellIdentity, Finding, Shard } from '../../core/schema/run.ts';
import type { CellSettings, LoadSettings } from '../../core/schema/settings.ts';
import { reconcile } from '../apis/reconcile.ts';
import { isOverloadStatus } from '../load/back-off.ts';
import { play, type Share } from '../load/play.ts';
import type { Finished, Wire } from '../load/protocol.ts';
import { threadOf } from '../load/shapes/shape.ts';
import { chooseThreadCount, type Threads } from '../load/threads.ts';
import type { Target } from '../server/target.ts';
import type { Markers } from '../workload/markers.ts';
import type { Workload } from '../workload/outline.ts';
import { Composer } from './composer.ts';
import { RunningFigures } from './running-figures.ts';
import { scheduleOf } from './schedule.ts';

export interface Phase {
  name: TrialProgress['phase'];
  cell: CellIdentity;
  settings: CellSettings;
  load: LoadSettings;
  workload: Workload;
  target: Pick<Target, 'wire' | 'tokenizer' | 'calibration' | 'services' | 'fillerFor'>;
  threads: Threads;
  threadCount?: number;
  salt: string;
  /** Whether a dataset's text may have been sent to this server before. */
  isTagged: boolean;
  /** The phase is the warm-up that puts the history of agents' sessions into the server's cache. */
  isPriming?: boolean;
  keep(records: RequestRecord[]): void;
  share?: Share;
  reader?: AnswerReader;
}

/** Reads the text of a load's replies, on the main thread. */
export interface AnswerReader {
  markers: Markers;
  /** Is called several times a second while the load runs, also when nothing has finished. */
  onFinished(finished: Finished[], inFlight: number, elapsedMs: number): void;
}

export interface Played {
  endings: Finding[];
  originAt: number;
  /** It is `kernel` only if every thread had the kernel's times. */
  clock: Clock;
  shards?: Shard[];
}

/** Plays a phase: `playPhase` does so on this host, and a sharded run on several. */
export type Player = (phase: Phase, controls: Controls) => Promise<Played>;

/**
 * The server is assumed to be down after this many failures in a row, or twice the concurrency if
 * that is more.
 */
const GIVE_UP_AFTER = 100;

/** A user waits after each refusal, so a server that refuses everything would hold a trial for hours. */
const GIVE_UP_REFUSED_MS = 120_000;

const INTERRUPTED: Finding = {
  code: 'interrupted',
  severity: 'suspect',
  message: 'The trial was interrupted. Its figures cover only the requests that had finished.',
};

export async function playPhase(phase: Phase, controls: Controls): Promise<Played> {
  const { cell, settings, load, workload, target, salt, isTagged, share, reader } = phase;
  const {
    first = 0,
    count: threadCount = threadCountOf(phase),
    total = threadCount,
  } = share?.lanes ?? {};
  const running = new RunningFigures();
  const givingUp = new AbortController();
  const maxFailuresInARow = Math.max(GIVE_UP_AFTER, 2 * (load.concurrency ?? 0));
  let failuresInARow = 0;
  let refusedSinceMs: number | undefined;
  const giveUp = (cause: string): void => {
    const message = `The trial was ended early, after ${cause}.`;
    givingUp.abort({ code: 'gave-up', severity: 'invalid', message } satisfies Finding);
  };

  const onFinished = (finished: Finished[], inFlight: number, elapsedMs: number): void => {
    const records = finished.map((request) => withCountedTokens(request, target));
    if (records.length > 0) phase.keep(records);
    let refusedForMs = 0;
    for (const record of records) {
      running.add(record);
      if (record.status === 'ok') {
        failuresInARow = 0;
        refusedSinceMs = undefined;
      } else if (isOverloadStatus(record.error?.http_status)) {
        // An overloaded server rejects many requests while it serves others. That is worth measuring.
        refusedSinceMs ??= record.written_ms;
        refusedForMs = record.written_ms - refusedSinceMs;
      } else if (record.error) {
        failuresInARow++;
      }
    }
    const isAllSent = running.read(load, 0).share === 1;
    if (failuresInARow >= maxFailuresInARow && !isAllSent)
      giveUp(`${formatCount(maxFailuresInARow)} or more requests in a row had failed`);
    if (refusedForMs >= GIVE_UP_REFUSED_MS && inFlight === 0 && !isAllSent)
      giveUp(`the server had refused every request for ${formatDuration(GIVE_UP_REFUSED_MS)}`);
    controls.emit({
      kind: 'trial-progress',
      cell,
      phase: phase.name,
      inFlight,
      ...running.read(load, elapsedMs),
    });
  };

  const { verbatim: isVerbatim, session_header: sessionHeader } = workload.settings;
  const composer = new Composer({
    kinds: workload.kinds,
    request: settings.request,
    target,
    salt,
    isTagged,
    isVerbatim,
    sessionHeader,
    markers: reader?.markers,
    stream: first,
    filler: await target.fillerFor(workload),
  });
  const outlines = scheduleOf(workload, settings, load, target.tokenizer, {
    load,
    isPriming: phase.isPriming,
  });
  function* take(count: number): Generator<Conversation> {
    for (let taken = 0; taken < count; taken++) {
      const next = outlines.next();
      if (next.done) return;
      const lane = threadOf(next.value.index, load, total) - first;
      if (lane >= 0 && lane < threadCount) yield composer.compose(next.value);
      else composer.pass(next.value);
    }
  }

  onFinished([], 0, 0);
  let originAt: number | undefined;
  const clocks = new Set<Clock>();
  for (const count of workload.roundSizes ?? [Number.POSITIVE_INFINITY]) {
    originAt = await play(phase.threads.take(threadCount), {
      wire: { ...target.wire, returnsAnswers: reader && true, replay: replayOf(phase) },
      load,
      onFinished(...report) {
        onFinished(...report);
        reader?.onFinished(...report);
      },
      onClock: (clock) => clocks.add(clock),
      originAt,
      share,
      conversations: take(count),
      usualInputTokens: workload.heldTokens ?? workload.usualInputTokens,
      signal: AbortSignal.any([controls.signal, givingUp.signal]),
    });
  }

  const gaveUp: Finding[] = givingUp.signal.aborted ? [givingUp.signal.reason] : [];
  return {
    endings: controls.signal.aborted ? [INTERRUPTED] : gaveUp,
    originAt: originAt ?? 0,
    clock: clocks.has('kernel') && !clocks.has('process') ? 'kernel' : 'process',
  };
}

/** The idle cap of agents' sessions is over the whole load, so one thread plays them all. */
export function threadCountOf({
  workload,
  load,
  threadCount,
}: Pick<Phase, 'workload' | 'load' | 'threadCount'>): number {
  return workload.replay ? 1 : chooseThreadCount(load, threadCount);
}

function replayOf({ workload: { replay }, target: { calibration }, salt }: Phase): Wire['replay'] {
  if (!replay) return undefined;
  const { sessions, sessionIdleCapMs, idleCapMs } = replay;
  const { words, tokensPerWord } = calibration;
  return { sessions, sessionIdleCapMs, idleCapMs, salt, words, tokensPerWord };
}

/** The reply is tokenized as a whole, since a token can span two events. */
function withCountedTokens(
  { record, recount }: Finished,
  { tokenizer }: Phase['target'],
): RequestRecord {
  if (!recount || !tokenizer) return record;
  const tokenized = tokenizer.countText(recount.text);
  return { ...record, tokens: reconcile({ ...recount.witnesses, tokenized }) };
}
