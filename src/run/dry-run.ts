/** Counts the requests and tokens that `bench` would send, without a server. */

import { sumBy } from 'es-toolkit';
import { UsageError } from '../core/base/errors.ts';
import { forEachUntilAborted } from '../core/base/interruptible.ts';
import { type CellSettings, isOpenLoop, type Load, loadOf } from '../core/schema/settings.ts';
import { scheduleOf } from '../measure/trial/schedule.ts';
import type { SessionTotals, Workload } from '../measure/workload/outline.ts';
import type { Tokenizer } from '../measure/workload/tokenizer/tokenizer.ts';
import { type BenchSettings, resolveBench } from './bench.ts';
import type { RunContext } from './context.ts';

interface Work {
  requests: number;
  conversations: number;
  /** `estimated` means that a dataset's text was counted without a tokenizer, or that a log gave only limits. */
  tokens: { input: number; output: number; estimated?: true };
  /** The time from the first arrival to the last. Only an open loop has it. */
  span_s?: number;
}

/** The totals over all cells, without warm-up. */
export interface DryRun extends Work {
  /** These count one pass through the traces of agents' sessions. */
  sessions?: SessionTotals;
  cells: (Work & { workload: string; load: Load })[];
}

const MAX_REQUESTS_DRAWN = 20_000_000;

export async function dryRun(options: BenchSettings, context: RunContext): Promise<DryRun> {
  const { workload, loads, tokenizer } = await resolveBench(options, context);
  const cells: DryRun['cells'] = [];
  for (const settings of loads) {
    cells.push({
      workload: workload.settings.name,
      load: loadOf(settings.load),
      ...(await drawWork(workload, settings, tokenizer, context.signal)),
    });
  }
  return {
    requests: sumBy(cells, (work) => work.requests),
    conversations: sumBy(cells, (work) => work.conversations),
    tokens: {
      input: sumBy(cells, (work) => work.tokens.input),
      output: sumBy(cells, (work) => work.tokens.output),
      estimated: cells[0]?.tokens.estimated,
    },
    span_s: cells[0]?.span_s === undefined ? undefined : sumBy(cells, (work) => work.span_s ?? 0),
    sessions: workload.replay?.totals,
    cells,
  };
}

async function drawWork(
  workload: Workload,
  settings: CellSettings,
  tokenizer: Tokenizer | undefined,
  signal: AbortSignal,
): Promise<Work> {
  // How far sessions get in a given time depends on the server, so one pass is counted.
  const load = workload.replay
    ? { ...settings.load, requests: settings.load.requests ?? workload.requests }
    : settings.load;
  if (load.search)
    throw new UsageError('the loads of a search depend on the server, so it has no dry run.');
  if (!isOpenLoop(load) && load.requests === undefined) {
    throw new UsageError(
      'how many requests a closed loop sends in a given time depends on the server. For a dry run, add --requests.',
    );
  }

  const work: Work = { requests: 0, conversations: 0, tokens: { input: 0, output: 0 } };
  const outlines = scheduleOf(workload, settings, load, tokenizer);
  await forEachUntilAborted(outlines, signal, ({ dueMs, turns }) => {
    work.conversations++;
    work.requests += turns.length;
    if (work.requests > MAX_REQUESTS_DRAWN)
      throw new UsageError(`a dry run draws at most ${MAX_REQUESTS_DRAWN} requests for a load.`);
    for (const turn of turns) {
      work.tokens.input += turn.inputTokens;
      work.tokens.output += turn.outputTokens;
      if (((turn.messages ?? turn.inputs) && turn.isEstimated) || turn.isLimit)
        work.tokens.estimated = true;
    }
    if (dueMs !== undefined) work.span_s = Math.round(1e4 * dueMs) / 1e7;
  });
  return work;
}
