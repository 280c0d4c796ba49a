/** Decides how long a closed loop's user waits after the server has turned it away. */

import type { ResponseHead } from '../transport/framing.ts';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 2000;
const MAX_RETRY_AFTER_MS = 60_000;

/** An overloaded server answers with these, and expects its clients to come back later. */
export function isOverloadStatus(status: number | undefined): boolean {
  return status === 429 || status === 503 || status === 529;
}

/** The user waits as `Retry-After` says, and at least for a pause that doubles with each refusal in a row. */
export function backOffMs({ headers }: ResponseHead, refusalsInARow: number): number {
  const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** (refusalsInARow - 1), MAX_PAUSE_MS);
  return Math.max(pauseMs, Math.min(retryAfterMs(headers) || 0, MAX_RETRY_AFTER_MS));
}

/** A date counts from the server's own `Date`, since the two clocks may differ. */
function retryAfterMs(headers: ResponseHead['headers']): number {
  const told = headers.get('retry-after') ?? '';
  if (Number.isFinite(Number(told))) return 1000 * Number(told);
  return Date.parse(told) - (Date.parse(headers.get('date') ?? '') || Date.now());
}
