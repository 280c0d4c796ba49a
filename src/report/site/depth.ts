/** Condenses a cell's records, server samples and logs into the details that its page shows. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { clamp, compact, mapValues } from 'es-toolkit';
import type { PhaseTime } from '../../core/schema/explanation.ts';
import type { Distribution, DistributionName } from '../../core/schema/metrics.ts';
import type { RequestRecord, ServerSample } from '../../core/schema/record.ts';
import type { Cell, Run, Slice, Trial } from '../../core/schema/run.ts';
import { checkTrial } from '../../core/store/attempts.ts';
import { damageOf } from '../../core/store/checksum.ts';
import { readLines } from '../../core/store/read.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import { figuresOf } from '../../judge/explain/figures.ts';
import { tpotMs } from '../../measure/metrics/request.ts';
import { Slices } from '../../measure/metrics/slices.ts';
import { isFileInside } from './files.ts';
import { type Log, readLog } from './logs.ts';
import { FirstSessions, type Session, type Span, SpanSample } from './spans.ts';

interface Histogram {
  /** The bins' edges, which are evenly spaced on a logarithmic scale. */
  edges: number[];
  counts: number[];
}

export interface Depth {
  histograms: Partial<Record<DistributionName, Histogram>>;
  phases: PhaseTime[];
  /** The index of the first trial that has the cell's verdict. All that follows is of that trial. */
  trial: number;
  slices: Slice[];
  spans: Span[];
  sessions: Session[];
  samples: ServerSample[];
  logs: Log[];
  /** This names a damaged file of the cell. Nothing is drawn from its other files then. */
  damage?: string;
}

const SAMPLES_OF = {
  ttft_ms: (record) => [record.ttft_ms],
  tpot_ms: (record) => [tpotMs(record)],
  itl_ms: (record) => record.gaps_us.map((gap) => gap / 1000),
  e2e_ms: (record) => [record.e2e_ms],
} satisfies Record<string, (record: RequestRecord) => (number | undefined)[]>;

const BINS = 36;
const MAX_SAMPLES = 300;
/** A slice with fewer requests would show chance rather than the server. */
const REQUESTS_IN_SLICE = 8;

/** Events that arrive together are 0 ms apart, which a logarithmic scale cannot show. */
const LEAST_MS = 0.01;

function emptyHistogram({ min = 0, max = 0 }: Distribution = {}): Histogram {
  const low = Math.max(min, LEAST_MS);
  const ratio = Math.max(max / low, 1.01);
  return {
    edges: Array.from({ length: BINS + 1 }, (_, at) => low * ratio ** (at / BINS)),
    counts: Array(BINS).fill(0),
  };
}

function count(
  { edges: [low = 1, next = 1], counts }: Histogram,
  values: (number | undefined)[],
): void {
  const step = Math.log(next / low);
  for (const value of values) {
    if (value === undefined) continue;
    const bin = Math.max(0, Math.min(BINS - 1, Math.floor(Math.log(value / low) / step)));
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
}

async function slicesOf(trial: Trial, endMs: number, folder: RunFolder): Promise<Slice[]> {
  const count = clamp(Math.round(trial.requests.sent / REQUESTS_IN_SLICE), 12, 60);
  // A slice does not hold its own end, so the last one reaches just past the last request.
  const slices = new Slices({}, endMs + 0.01, undefined, count);
  for await (const record of readLines<RequestRecord>(folder, trial.records)) slices.add(record);
  return slices.figures();
}

export async function depthOf(run: Run, cell: Cell, folder: RunFolder): Promise<Depth> {
  const histograms: Record<string, Histogram> = mapValues(SAMPLES_OF, (_, name) =>
    emptyHistogram(cell.metrics[name as DistributionName]),
  );
  const index = Math.max(
    0,
    cell.trials.findIndex(({ verdict }) => verdict === cell.verdict),
  );
  const shown = cell.trials[index];
  const spans = new SpanSample(shown?.requests.sent ?? 0);
  const sessions = new FirstSessions();
  let endMs = 0;
  const stored = existsSync(join(folder.path, 'records')) ? cell.trials : [];
  const damage = damageOf(() => {
    for (const trial of stored) checkTrial(folder, cell, trial);
  });
  const readable = damage ? [] : cell.trials.filter(({ records }) => isFileInside(folder, records));
  for (const trial of readable)
    for await (const record of readLines<RequestRecord>(folder, trial.records)) {
      for (const [name, read] of record.status === 'ok' ? Object.entries(SAMPLES_OF) : [])
        count(histograms[name] as Histogram, read(record));
      if (trial !== shown) continue;
      for (const picker of [spans, sessions]) picker.add(record);
      endMs = Math.max(endMs, record.written_ms + record.e2e_ms);
    }

  const samples: ServerSample[] = [];
  if (!damage && isFileInside(folder, shown?.server_samples)) {
    for await (const sample of readLines<ServerSample>(folder, shown.server_samples))
      samples.push(sample);
  }
  const thinned = (kept: ServerSample[]): ServerSample[] =>
    kept.filter((_, at) => at % Math.ceil(kept.length / MAX_SAMPLES) === 0);

  // The logs of a reused trial stay with the run that measured it.
  const names = shown?.reused_from ? [] : (shown?.launch?.logs ?? []);
  return {
    histograms: Object.fromEntries(
      Object.entries(histograms).filter(([, { counts }]) => counts.some(Boolean)),
    ),
    phases: figuresOf([], [{ run, cell }], false).phases,
    trial: index,
    slices: shown?.slices ?? (shown && endMs > 0 ? await slicesOf(shown, endMs, folder) : []),
    spans: spans.spans(),
    sessions: sessions.sessions(),
    samples: [true, false].flatMap((isPower) =>
      thinned(samples.filter((sample) => 'power_w' in sample === isPower)),
    ),
    logs: compact(await Promise.all(names.map((name) => readLog(run, folder, name, 'end')))),
    damage,
  };
}
