/** Tells a server that was too slow to finish any request from one that has stopped serving. */

import { randomUUID } from 'node:crypto';
import { now, sleep } from '../../core/base/clock.ts';
import { seededRandom } from '../../core/base/random.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Finding } from '../../core/schema/run.ts';
import { isOverloadStatus } from '../load/back-off.ts';
import { wasStreaming } from '../metrics/request.ts';
import type { Target } from '../server/target.ts';
import { probe } from '../transport/probe.ts';
import { probeText } from '../workload/calibrate.ts';
import { isAbandoned } from './leftovers.ts';

export type Liveness =
  | { isServing: true; finding?: Finding }
  /** `seen` is a sentence about what showed it, where the failed requests alone do not. */
  | { isServing: false; seen?: string };

/** A server whose decoding hangs may still give a first token, so one token would prove too little. */
const OUTPUT_TOKENS = 4;

/** The request may queue behind those that the trial gave up on, so it gets several times their timeout. */
const TIMEOUTS_OF_PATIENCE = 4;
const MAX_PATIENCE_MS = 60_000;
const RETRY_MS = 1000;

/** Call this after a trial in which no request succeeded, or which was given up. */
export async function livenessAfter(
  records: AsyncIterable<RequestRecord>,
  target: Target,
  signal: AbortSignal,
): Promise<Liveness> {
  let isStreaming = false;
  let hasCutOff = false;
  let hasTimeout = false;
  for await (const record of records) {
    if (isServerFault(record)) return { isServing: false };
    isStreaming ||= record.status === 'cut-off' && wasStreaming(record);
    hasCutOff ||= record.status === 'cut-off';
    hasTimeout ||= record.status === 'failed' && isAbandoned(record);
  }

  const seen = isStreaming ? undefined : await describeSilence(target, signal);
  if (seen) return { isServing: false, seen };
  if (!hasCutOff && !hasTimeout) return { isServing: true };

  const [limit, remedy] = hasTimeout
    ? ['its timeouts', 'Raise them']
    : ['this duration', 'Give it a longer duration or drain'];
  const sign = isStreaming
    ? 'it was still sending tokens at the end'
    : 'it answered a short request afterwards';
  const message = `The server was too slow for ${limit}, but has not hung: ${sign}. ${remedy}, or send less work.`;
  return { isServing: true, finding: { code: 'too-slow', severity: 'invalid', message } };
}

/** Neither slowness nor the request itself explains such a failure. */
function isServerFault(record: RequestRecord): boolean {
  if (!record.error || isAbandoned(record)) return false;
  const { http_status = 500 } = record.error;
  return http_status >= 500 && !isOverloadStatus(http_status);
}

/** Sends a short request, and resolves to nothing if the server completes it. */
async function describeSilence(
  { wire, engine, leastLimit }: Target,
  signal: AbortSignal,
): Promise<string | undefined> {
  const timeoutMs = Math.min(...Object.values(wire.timeouts));
  const patienceMs = Math.min(TIMEOUTS_OF_PATIENCE * timeoutMs, MAX_PATIENCE_MS);
  const deadline = now() + patienceMs;
  const maxTokens = Math.max(leastLimit, OUTPUT_TOKENS);
  for (;;) {
    const leftMs = deadline - now();
    const timeouts = { request_ms: leftMs, first_token_ms: leftMs, stall_ms: leftMs };
    const text = probeText([], seededRandom(randomUUID()));
    engine.probes++;
    const outcome = await probe(wire.endpoint, wire.shape, { text, maxTokens }, timeouts, signal);
    const { failure } = outcome;
    if (!failure) return undefined;
    if (failure.cause.endsWith('timeout'))
      return `A short request after the trial did not finish in ${formatDuration(patienceMs)} either.`;
    // A server with a bounded queue refuses requests until it has worked off the trial's.
    if (!isOverloadStatus(failure.http_status) || now() + RETRY_MS >= deadline)
      return `A short request after the trial failed too (${failure.message}).`;
    await sleep(RETRY_MS, signal);
  }
}
