/** One measurement of one cell: warm-up, load, records, assessment. */

import { randomBytes } from 'node:crypto';
import { formatCount } from '../base/format.ts';
import { play } from '../load/play.ts';
import type { Finished } from '../load/protocol.ts';
import { dueTimesMs } from '../load/schedule.ts';
import { chooseThreadCount, type Threads } from '../load/threads.ts';
import { Assessment } from '../metrics/assessment.ts';
import type { RequestRecord } from '../schema/record.ts';
import { warmUpOf } from '../schema/resolve.ts';
import type { CellIdentity, Finding, Trial } from '../schema/run.ts';
import { parseScenario } from '../schema/scenario.ts';
import type { CellSettings, LoadSettings } from '../schema/settings.ts';
import { openRecords, type RunFolder } from '../store/run-folder.ts';
import { meanOf } from '../workload/lengths.ts';
import { syntheticConversations } from '../workload/synthetic.ts';
import type { Controls, Running } from './progress.ts';
import { RunningFigures } from './running-figures.ts';
import type { Target } from './target.ts';

export interface TrialPlan {
  cell: CellIdentity;
  round: number;
  settings: CellSettings;
  target: Target;
  threads: Threads;
  threadCount?: number;
  salt?: string;
  folder: RunFolder;
  recordsFile: string;
}

/** After this many failures in a row, or twice the concurrency, the server is not coming back. */
const GIVE_UP_AFTER = 100;

const INTERRUPTED: Finding = {
  code: 'interrupted',
  severity: 'suspect',
  message: 'The trial was interrupted. Its figures cover only the requests that had finished.',
};

export async function measureTrial(plan: TrialPlan, controls: Controls): Promise<Trial> {
  const { settings, target, folder, recordsFile } = plan;
  const { load } = settings;
  const salt = plan.salt ?? randomBytes(8).toString('hex');

  if (load.warmup > 0) {
    await playPhase(plan, 'warm-up', warmUpOf(load), `${salt} warm-up`, () => {}, controls);
  }

  const startedAt = new Date();
  const assessment = new Assessment({ settings, engine: target.engine });
  const file = openRecords(folder, recordsFile);
  const keep = (records: RequestRecord[]): void => {
    file.append(records);
    for (const record of records) assessment.add(record);
  };
  const endings = await playPhase(plan, 'measuring', load, salt, keep, controls).finally(
    file.close,
  );

  if (load.rate !== undefined && endings.length === 0) {
    const { requests } = assessment.samples;
    for (const _ of dueTimesMs(load, settings.seed)) requests.unsent++;
    requests.unsent -= requests.sent;
  }

  const measurement = assessment.conclude(endings);
  return {
    ...measurement,
    round: plan.round,
    started_at: startedAt.toISOString(),
    salt,
    threads: chooseThreadCount(load, plan.threadCount),
    engine: { ...target.engine },
    records: recordsFile,
  };
}

/** Resolves to the reasons, if any, why the load ended early. */
async function playPhase(
  { cell, settings, target, threads, threadCount }: TrialPlan,
  phase: Running['phase'],
  load: LoadSettings,
  salt: string,
  keep: (records: RequestRecord[]) => void,
  controls: Controls,
): Promise<Finding[]> {
  const { seed } = settings;
  const scenario = parseScenario(settings.scenario);
  const source = { scenario, seed, salt, calibration: target.calibration };
  const running = new RunningFigures();
  const givingUp = new AbortController();
  const maxFailuresInARow = Math.max(GIVE_UP_AFTER, 2 * (load.concurrency ?? 0));
  let failuresInARow = 0;

  const onFinished = (finished: Finished[], inFlight: number, elapsedMs: number): void => {
    const records = finished.map((request) => withCountedTokens(request, target));
    if (records.length > 0) keep(records);
    for (const record of records) {
      running.add(record);
      if (record.status === 'ok') failuresInARow = 0;
      else if (isBreakdown(record)) failuresInARow++;
    }
    const isAllSent = running.read(load, 0).share === 1;
    if (failuresInARow >= maxFailuresInARow && !isAllSent) givingUp.abort();
    controls.onProgress({
      kind: 'running',
      cell,
      phase,
      inFlight,
      ...running.read(load, elapsedMs),
    });
  };

  await play(threads.take(chooseThreadCount(load, threadCount)), {
    wire: target.wire,
    load,
    conversations: syntheticConversations(source, dueTimesMs(load, seed)),
    usualInputTokens: meanOf(scenario.input),
    onFinished,
    signal: AbortSignal.any([controls.signal, givingUp.signal]),
  });

  if (controls.signal.aborted) return [INTERRUPTED];
  if (!givingUp.signal.aborted) return [];
  const message = `The trial was ended early, after ${formatCount(maxFailuresInARow)} or more requests in a row had failed.`;
  return [{ code: 'gave-up', severity: 'invalid', message }];
}

/** An overloaded server sheds many requests while it serves others, which is worth measuring. */
function isBreakdown({ error }: RequestRecord): boolean {
  return error !== undefined && error.cause !== 'throttled' && error.http_status !== 503;
}

/** The text is counted whole, since tokens can span events. */
function withCountedTokens(
  { record, uncountedText }: Finished,
  { tokenizer }: Target,
): RequestRecord {
  if (!uncountedText || !tokenizer) return record;
  const output = tokenizer.countText(uncountedText);
  return { ...record, tokens: { ...record.tokens, output, source: 'tokenizer' } };
}
