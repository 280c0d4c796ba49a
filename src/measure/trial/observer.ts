/** Observers measure what the records of a trial cannot show, such as queue length or power. */

import { sleep } from '../../core/base/clock.ts';
import type { MachineReadings } from '../../core/schema/machine.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import type { ServerSample } from '../../core/schema/record.ts';
import type { Figures, Finding } from '../../core/schema/run.ts';
import type { Verification } from '../../core/schema/verification.ts';
import type { ServerCounts } from '../audit/rule.ts';
import type { AnswerReader } from './phase.ts';

/** An observer watches one trial, on the main thread. */
export interface TrialObserver {
  /** Is called after the warm-up. The measured load starts when this resolves. */
  start(): Promise<void>;
  /** Is called as soon as the load has ended, even if it failed. */
  stop(): Promise<void>;
  /** Is called once the figures have been computed from the records. */
  finish(figures: Figures, times: TrialTimes): Promise<Observation>;
}

/** This observer reads the load's answers, and sends requests of its own beside it. */
export interface VerifyingObserver extends TrialObserver, AnswerReader {
  readonly traffic: Traffic;
}

/** The server's counters include these requests, and the trial's records do not. */
export interface Traffic {
  sent: number;
  /** These had usage, which the totals of tokens come from. */
  ok: number;
  peakInFlight: number;
  input: number;
  output: number;
  /** At most this much of the input came from the cache. */
  cached: number;
}

/** Both times are on the clock of `now()`. */
export interface TrialTimes {
  /** The times in records and samples count from here. */
  originAt: number;
  firstRequestAt: number;
}

export interface Observation extends ServerCounts {
  metrics: Metrics;
  findings: Finding[];
  /** These are saved in the trial's `.server.jsonl` file. */
  samples: ServerSample[];
  machine?: MachineReadings;
  verification?: Verification;
}

/** Samples at intervals. The function that it returns stops that, and waits for the last sample. */
export function poll(everyMs: number, sample: () => Promise<unknown>): () => Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const run = async (): Promise<void> => {
    for (await sleep(everyMs / 2, signal); !signal.aborted; await sleep(everyMs, signal))
      await sample();
  };
  const running = run();
  return () => {
    stopping.abort();
    return running;
  };
}
