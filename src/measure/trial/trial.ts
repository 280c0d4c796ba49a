/** Measures one cell once: warms up, plays the load, stores the records and audits them. */

import { randomBytes } from 'node:crypto';
import { compact, sumBy } from 'es-toolkit';
import { quoteRemover } from '../../core/base/private-text.ts';
import { formatCount } from '../../core/format/numbers.ts';
import { MAX_REQUESTS } from '../../core/options/load.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Finding, Trial } from '../../core/schema/run.ts';
import { isOpenLoop, type LoadSettings } from '../../core/schema/settings.ts';
import { openRecords, type RunFolder, saveFile } from '../../core/store/run-folder.ts';
import { Assessment, judge } from '../audit/assessment.ts';
import { cacheUnchecked } from '../audit/cache.ts';
import { ENGINES } from '../engines/engines.ts';
import { tidy } from '../metrics/figures.ts';
import type { ServerCondition } from '../server/managed-server.ts';
import type { Target } from '../server/target.ts';
import { type MachineSource, machineObserver } from './machine-observer.ts';
import type { Observation, TrialObserver, VerifyingObserver } from './observer.ts';
import { type Phase, type Player, playPhase, threadCountOf } from './phase.ts';
import { powerObserver } from './power-observer.ts';
import { noteAbandoned, prepareServer } from './preparation.ts';
import { prometheusObserver } from './prometheus-observer.ts';
import { announceTag, needsTag, repetitionIn } from './repetition.ts';
import { scheduleOf } from './schedule.ts';

export interface TrialPlan extends Omit<Phase, 'name' | 'load' | 'salt' | 'keep' | 'reader'> {
  target: Target;
  condition: ServerCondition;
  play?: Player;
  machine: MachineSource;
  /** The server's label says that it uses this many devices. */
  gpus?: number;
  round: number;
  /** The cell's other rounds have taken this much of its search's time limit. */
  searchedMs?: number;
  /** At least this many rounds share that limit. */
  rounds?: number;
  salt?: string;
  folder: RunFolder;
  recordsFile: string;
  /** A search calls this for each of its loads. */
  verifierFor?(plan: TrialPlan & { salt: string }, controls: Controls): VerifyingObserver;
}

export async function measureTrial(plan: TrialPlan, controls: Controls): Promise<Trial> {
  const { settings, target, workload, folder, recordsFile, play = playPhase } = plan;
  const { load } = settings;
  const salt = plan.salt ?? randomBytes(8).toString('hex');
  const unready = await prepareServer({ ...plan, salt }, play, controls);
  const isTagged = await needsTag(plan, controls.signal);

  announceTag(plan, isTagged, controls);

  const startedAt = new Date();
  const assessment = new Assessment({ settings, engine: target.engine });
  const file = openRecords(folder, recordsFile);
  const verifier = plan.verifierFor?.({ ...plan, salt }, controls);
  const observers = observersOf(plan, verifier, controls.signal);
  for (const observer of observers) await observer.start();
  let begun = 0;
  let firstMs = Number.POSITIVE_INFINITY;
  const store = (records: RequestRecord[]): void => {
    file.append(records);
    for (const record of records) {
      assessment.add(record);
      if (record.turn === 0) begun++;
      firstMs = Math.min(firstMs, record.written_ms);
    }
  };

  // An error message may quote the dataset. Searching for quotes is slow, so records with errors
  // are stored after the load has ended.
  const { privateTexts } = workload;
  const withheld: RequestRecord[] = [];
  const keep = (records: RequestRecord[]): void => {
    noteAbandoned(plan.condition, records);
    const mustWait = ({ error }: RequestRecord): boolean => Boolean(error && privateTexts);
    for (const record of records.filter(mustWait)) withheld.push(record);
    store(records.filter((record) => !mustWait(record)));
  };

  const { endings, originAt, clock, shards } = await play(
    { ...plan, name: 'measuring', load, salt, isTagged, keep, reader: verifier },
    controls,
  ).finally(async () => {
    await Promise.all(observers.map((observer) => observer.stop()));
    try {
      if (privateTexts) store(withoutQuotedErrors(withheld, privateTexts()));
    } finally {
      file.close();
    }
  });

  if (isOpenLoop(load) && load.duration_ms !== undefined && endings.length === 0) {
    const { requests } = assessment.samples;
    for (const _ of scheduleOf(workload, settings, load)) requests.unsent++;
    requests.unsent -= begun;
  }
  const figures = assessment.figures();
  const times = { originAt, firstRequestAt: originAt + firstMs };
  // Observers finish in the reverse of their starting order, which is also the order of their findings.
  const observations: Observation[] = [];
  for (const observer of observers.toReversed())
    observations.push(await observer.finish(figures, times));
  const observed = combine(observations);
  const measured = assessment.conclude(endings, figures, observed);
  const samplesFile =
    observed.samples.length > 0 ? recordsFile.replace(/\.jsonl$/, '.server.jsonl') : undefined;
  const lines = observed.samples.map((sample) => `${JSON.stringify(sample)}\n`);
  if (samplesFile) saveFile(folder, samplesFile, lines.join(''));

  const { sent } = measured.requests;
  const repetition = repetitionIn({ ...plan, isTagged });
  const unchecked = cacheUnchecked(figures, observed, ENGINES[target.engine.dialect], repetition);
  const notes = [...reuseIn(plan, sent), ...limitReachedIn(load, sent)];
  return {
    ...measured,
    ...judge([
      ...measured.findings,
      ...observed.findings,
      ...notes,
      ...compact([unready, unchecked]),
    ]),
    metrics: tidy({ ...measured.metrics, ...observed.metrics }),
    round: plan.round,
    started_at: startedAt.toISOString(),
    salt,
    threads: shards ? sumBy(shards, ({ threads }) => threads) : threadCountOf({ ...plan, load }),
    clock,
    shards,
    machine: observed.machine,
    verification: observed.verification,
    engine: { ...target.engine },
    records: recordsFile,
    server_samples: samplesFile,
  };
}

/**
 * Prometheus starts last, so that its first scrape is taken just before the load. The verifier starts first,
 * so that no other observer sees what it asks of the idle server.
 */
function observersOf(
  plan: TrialPlan,
  verifier: VerifyingObserver | undefined,
  signal: AbortSignal,
): TrialObserver[] {
  const { target, settings, gpus } = plan;
  const { power, metricsEndpoint } = target;
  return compact([
    verifier,
    machineObserver(plan.machine),
    power && powerObserver(power, gpus, target.wire.endpoint.secrets),
    metricsEndpoint &&
      prometheusObserver(
        metricsEndpoint,
        ENGINES[target.engine.dialect],
        settings,
        signal,
        verifier?.traffic,
      ),
  ]);
}

function combine(all: Observation[]): Observation {
  return {
    metrics: Object.assign({}, ...all.map(({ metrics }) => metrics)),
    findings: all.flatMap(({ findings }) => findings),
    samples: all.flatMap(({ samples }) => samples).sort((a, b) => a.at_ms - b.at_ms),
    machine: all.find(({ machine }) => machine)?.machine,
    verification: all.find(({ verification }) => verification)?.verification,
    countedOutput: all.find(({ countedOutput }) => countedOutput !== undefined)?.countedOutput,
    countedCached: all.find(({ countedCached }) => countedCached !== undefined)?.countedCached,
  };
}

function withoutQuotedErrors(records: RequestRecord[], texts: Iterable<string>): RequestRecord[] {
  const clean = quoteRemover(
    records.flatMap(({ error }) => error?.message ?? []),
    texts,
  );
  return records.map(({ error, ...record }) => ({
    ...record,
    error: error && { ...error, message: clean(error.message) },
  }));
}

function limitReachedIn(load: LoadSettings, sent: number): Finding[] {
  if (isOpenLoop(load) || load.requests !== undefined || sent < MAX_REQUESTS) return [];
  const message = `The load reached the limit of ${formatCount(MAX_REQUESTS)} requests before its duration ended, and its figures cover the time until then. Ask for a shorter duration, or longer replies.`;
  return [{ code: 'request-limit', severity: 'note', message }];
}

function reuseIn({ workload: { requests, settings, replay } }: TrialPlan, sent: number): Finding[] {
  if (requests === undefined || sent <= requests || replay) return [];
  const how = settings.verbatim
    ? 'as they were, so they may have hit a cache'
    : 'with another start, which no cache holds';
  const message = `${settings.name} holds ${formatCount(requests)} requests and ${formatCount(sent)} were sent, so its rows were reused ${how}.`;
  return [{ code: 'reused-rows', severity: 'note', message }];
}
