import type { RequestRecord } from '../../core/schema/record.ts';
import { summarise } from '../../core/stats/distribution.ts';
import { waitMs } from './request.ts';

/**
 * Returns how fast the wait for a first token, or for a whole reply, grew, in seconds per second, from the first quarter
 * of the arrivals to the last. A growth of 0.1 means that a tenth more arrived than was served.
 */
export async function queueGrowthIn(records: AsyncIterable<RequestRecord>): Promise<number> {
  const arrivals: { dueMs: number; waitedMs: number }[] = [];
  for await (const record of records) {
    const firstMs = record.unstreamed && record.status === 'ok' ? record.e2e_ms : record.ttft_ms;
    if (record.turn === 0 && firstMs !== undefined)
      arrivals.push({ dueMs: record.due_ms, waitedMs: waitMs(record) + firstMs });
  }
  arrivals.sort((a, b) => a.dueMs - b.dueMs);
  const quarter = Math.ceil(arrivals.length / 4);
  const riseOf = (field: 'dueMs' | 'waitedMs'): number => {
    const [first = 0, last = 0] = [arrivals.slice(0, quarter), arrivals.slice(-quarter)].map(
      (part) => summarise(part.map((arrival) => arrival[field]))?.p50,
    );
    return last - first;
  };
  return riseOf('waitedMs') / riseOf('dueMs') || 0;
}
