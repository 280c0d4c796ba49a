/** Figures of one request. */

import type { RequestRecord } from '../../core/schema/record.ts';
import type { Slo } from '../../core/schema/settings.ts';

/** An output event this close to the finish event is taken to have come with it. */
const TOGETHER_MS = 10;

/** No engine decodes this fast, so tokens that are closer together show only how they were delivered. */
export const LEAST_TPOT_MS = 0.05;

/** The time from when the request was due until it was written. */
export function waitMs(record: RequestRecord): number {
  return Math.max(0, record.written_ms - record.due_ms);
}

/** The time from the first output event to the finish event. */
export function decodeMs(record: RequestRecord): number {
  return record.e2e_ms - (record.ttft_ms ?? record.e2e_ms);
}

/** The time from the first output event to the last. */
export function outputSpanMs(record: RequestRecord): number {
  return record.gaps_us.reduce((sum, gap) => sum + gap, 0) / 1000;
}

/** The time from the last output event, or from the writing if there was none, to the request's end. */
export function finalSilenceMs(record: RequestRecord): number {
  return record.e2e_ms - (record.ttft_ms ?? 0) - outputSpanMs(record);
}

/** Whether output was still coming at its usual pace when the request ended. */
export function wasStreaming(record: RequestRecord): boolean {
  const silenceUs = 1000 * finalSilenceMs(record);
  return record.gaps_us.some((gapUs) => silenceUs <= 2 * gapUs);
}

/** The tokens that came after the first output event, if it is known that none was held back. */
export function laterTokensStreamed(record: RequestRecord): number | undefined {
  const { tokens, planned, gaps_us, finish_reason } = record;
  const laterTokens = tokens.output - (tokens.by_first_event ?? 1);
  if (tokens.by_last_event === tokens.output) return laterTokens;
  if (tokens.source === 'events' && tokens.output !== planned.output) return undefined;
  // The token that ends a reply is counted, but prints nothing.
  const unprinted = laterTokens - gaps_us.length;
  const hasEndToken = unprinted === 1 && finish_reason === 'stop' && gaps_us.length > 0;
  return unprinted === 0 || hasEndToken ? gaps_us.length : undefined;
}

/** The tokens that came after the first output event, and the time that they took. */
export function decodingOf(record: RequestRecord): { tokens: number; ms: number } {
  const laterTokens = record.tokens.output - (record.tokens.by_first_event ?? 1);
  // Once every token has come, the wait for a late finish event is not decoding. A tokenizer
  // counts only those that came.
  const isCountOfText = record.tokens.source === 'tokenizer' && record.gaps_us.length > 0;
  const streamed = isCountOfText ? Math.max(0, laterTokens) : laterTokensStreamed(record);
  if (streamed) {
    const spanMs = outputSpanMs(record);
    if (decodeMs(record) - spanMs > TOGETHER_MS) return { tokens: streamed, ms: spanMs };
  }
  return { tokens: laterTokens, ms: decodeMs(record) };
}

export function tpotMs(record: RequestRecord): number | undefined {
  if (record.unstreamed) return undefined;
  const { tokens, ms } = decodingOf(record);
  // If the only output event comes with the finish, it holds every token, and there is no TPOT.
  const togetherMs = record.tokens.by_first_event === undefined ? TOGETHER_MS : 0;
  const isOneEvent = record.gaps_us.length === 0 && ms <= togetherMs;
  return tokens > 0 && !isOneEvent && ms >= LEAST_TPOT_MS * tokens ? ms / tokens : undefined;
}

/** A reply that comes whole has neither TTFT nor TPOT. */
export function hasLimit({ unstreamed }: RequestRecord, slo: Slo): boolean {
  return !unstreamed || slo.e2e_ms !== undefined;
}

/** The wait before a request is written counts against the SLO, because a user would see it. */
export function meetsSlo(record: RequestRecord, slo: Slo): boolean {
  const within = (value: number | undefined, limit: number | undefined): boolean =>
    value === undefined || limit === undefined || value <= limit;
  return (
    (record.unstreamed || within(waitMs(record) + (record.ttft_ms ?? 0), slo.ttft_ms)) &&
    within(tpotMs(record), slo.tpot_ms) &&
    within(waitMs(record) + record.e2e_ms, slo.e2e_ms)
  );
}

/** Whether a request that was cut off was still within every limit at that moment. */
export function couldMeetSlo(record: RequestRecord, slo: Slo): boolean {
  return meetsSlo({ ...record, ttft_ms: record.ttft_ms ?? record.e2e_ms }, slo);
}

/** The input tokens that an unlimited prefix cache would have held, as the server counts them. */
export function idealCached({ planned, tokens, turn }: RequestRecord): number {
  const scale = planned.estimated && turn === 0 ? tokens.input / planned.input : 1;
  return Math.min(tokens.input, scale * (planned.cached ?? 0));
}
