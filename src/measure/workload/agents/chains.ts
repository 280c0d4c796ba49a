/**
 * Splits a list of requests into the agents that made them. A trace names only some sub-agents, and the
 * others show as requests that overlap, or that do not continue a context.
 */

import type { TraceRequest } from './trace.ts';

const HOUR_MS = 3_600_000;
const EPSILON_MS = 0.001;

export function endOf({ atMs, durationMs }: Pick<TraceRequest, 'atMs' | 'durationMs'>): number {
  return atMs + durationMs;
}

export function hasEndedBy(request: TraceRequest, atMs: number): boolean {
  return endOf(request) <= atMs + EPSILON_MS;
}

export function sharedBlocks(a: number[], b: number[]): number {
  let shared = 0;
  while (shared < a.length && a[shared] === b[shared]) shared++;
  return shared;
}

/** Gives the number of each request's chain. The first request's is 0. */
export function chainsOf(requests: TraceRequest[]): number[] {
  const lastUses = new Map<number, number>();
  for (const [index, { ids }] of requests.entries()) for (const id of ids) lastUses.set(id, index);

  const lasts: TraceRequest[] = [];
  return requests.map((request, index) => {
    let best = { chain: lasts.length, shared: -1 };
    for (const [chain, last] of lasts.entries()) {
      if (last.model !== request.model || !hasEndedBy(last, request.atMs)) continue;
      const shared = sharedBlocks(last.ids, request.ids);
      const isExtended = shared === last.ids.length || request.ids.length === 0;
      // A context that shrinks is the same agent's, unless its longer form comes back.
      const isAbandoned = shared > 0 && (lastUses.get(last.ids[shared] ?? -1) ?? 0) < index;
      const isStale = request.atMs - endOf(last) > HOUR_MS && shared < last.ids.length / 2;
      if ((isExtended || (isAbandoned && !isStale)) && shared > best.shared)
        best = { chain, shared };
    }
    lasts[best.chain] = request;
    return best.chain;
  });
}
