/** Lists the conversations that a cell would send, without writing or sending them. */

import { MAX_REQUESTS } from '../../core/options/load.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import { formOf, type RequestKind } from '../../core/schema/request-kind.ts';
import { type CellSettings, isOpenLoop, type LoadSettings } from '../../core/schema/settings.ts';
import { dueTimesMs } from '../load/shapes/arrivals.ts';
import { batchOf, type Counting, type Scheduled, type Workload } from '../workload/outline.ts';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.ts';

/**
 * Gives each outline its due time. It stops at the load's duration or number of requests, which may
 * cut the last conversation short.
 */
export function* scheduleOf(
  workload: Workload,
  { seed, request }: CellSettings,
  load: LoadSettings,
  tokenizer?: Tokenizer,
  played?: Counting['played'],
): Generator<Scheduled> {
  const outlines = workload.outlines({ seed, api: request.api, tokenizer, played });
  const { speed, duration_ms = Number.POSITIVE_INFINITY } = load;
  // The server decides how many requests a closed loop sends in its duration, so no plan can check that.
  let left = load.requests ?? (isOpenLoop(load) ? Number.POSITIVE_INFINITY : MAX_REQUESTS);
  let index = 0;
  const pooling = new Set(
    workload.kinds.filter((kind) => !API_TRAITS[formOf(kind, request).api].generates),
  );
  for (const drawnMs of dueTimesMs(load, seed)) {
    const next = left > 0 ? outlines.next() : undefined;
    if (!next || next.done) return;
    const { part, lap, tools, session, row, content, logged, play, atMs = 0 } = next.value;
    const { kind = workload.kinds[0] as RequestKind, turns: written } = next.value;
    const turns = pooling.has(kind) && !written[0]?.inputs ? [batchOf(written)] : written;
    const dueMs = speed === undefined ? drawnMs : atMs / speed;
    if ((dueMs ?? 0) >= duration_ms) return;
    // The fields are listed, since a spread with added fields makes V8 create a hidden class for
    // each of millions of objects.
    yield {
      part,
      lap,
      tools,
      session,
      row,
      kind,
      content,
      logged,
      play,
      index: index++,
      dueMs,
      turns: turns.length > left ? turns.slice(0, left) : turns,
    };
    left -= turns.length;
  }
}
