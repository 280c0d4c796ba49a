/** Audit rules about when a response's events arrived. */

import { sum } from 'es-toolkit';
import { formatDuration, formatPercent } from '../../core/format/numbers.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import {
  decodeMs,
  decodingOf,
  LEAST_TPOT_MS,
  laterTokensStreamed,
  outputSpanMs,
} from '../metrics/request.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

const SILENT_SHARE = 0.1;
const SILENT_GAPS = 3;

/** Shorter pauses are ignored, since the scheduler of a busy machine causes them too. */
const MIN_SILENCE_MS = 10;

export function silentTail({ settings: { audit } }: AuditContext): AuditRule {
  let silent = 0;
  let outputShares = 0;
  return {
    observe(record) {
      if (record.status !== 'ok' || record.unstreamed) return;
      if (laterTokensStreamed(record) !== undefined) return;
      const outputMs = outputSpanMs(record);
      const decodingMs = decodeMs(record);
      const gaps = record.gaps_us.length;
      const usualGapMs = gaps > 0 ? outputMs / gaps : decodingMs / record.tokens.output;

      const limitMs = Math.max(SILENT_SHARE * decodingMs, SILENT_GAPS * usualGapMs, MIN_SILENCE_MS);
      if (decodingMs - outputMs <= limitMs) return;
      silent++;
      outputShares += outputMs / decodingMs;
    },
    conclude({ requests: { ok } }) {
      // A single such response is put down to chance, even if it is over 1% of a small trial.
      const isOutlier = silent === 1 && ok > 2;
      if (silent <= audit.silent_tail * ok || isOutlier) return undefined;
      return {
        code: 'silent-tail',
        severity: 'suspect',
        message: `Output stopped at ${formatPercent(outputShares / silent)} of the decode time in ${outOf(silent, ok)} responses. A tool or reasoning parser may be holding back tokens. TPOT is measured to the finish event; try the server without its parsers.`,
      };
    },
  };
}

/**
 * A gateway does its accounting between the finish event and `[DONE]`. Every client waits for that,
 * so the figures hold, unless the wait is long and takes more time than the replies themselves.
 */
export function slowTrailer({ settings: { audit } }: AuditContext): AuditRule {
  let waitedMs = 0;
  let busyMs = 0;
  return {
    observe({ trailer_wait_ms = 0, e2e_ms }) {
      waitedMs += trailer_wait_ms;
      busyMs += e2e_ms;
    },
    conclude({ requests: { sent } }) {
      const share = waitedMs / (waitedMs + busyMs);
      const meanMs = waitedMs / sent;
      if (waitedMs === 0 || share <= audit.rate_missed || meanMs <= audit.client_bound_delay_ms) {
        return undefined;
      }
      const isDistorting = waitedMs > busyMs && meanMs > audit.rate_missed_lag_ms;
      return {
        code: isDistorting ? 'rate-missed' : 'slow-trailer',
        severity: isDistorting ? 'suspect' : 'note',
        message: `Users spent ${formatPercent(share)} of their time, or ${formatDuration(meanMs)} a request, waiting for [DONE] after a reply had finished. That lowers the rates and the engine's concurrency, and is not in E2E. A gateway may be doing its accounting then; measure the engine directly to leave it out.`,
      };
    },
  };
}

const MIN_TOKENS = 16;
const MIN_REPLY_MS = 50;

/**
 * Events count as arriving together if they come faster than any engine decodes, and within a small
 * share of the response time.
 */
const TOGETHER_MS = 2;
const TOGETHER_SHARE = 0.05;

/** The time until the last token, which a late finish event does not lengthen. */
function replyMs(record: RequestRecord): number {
  return (record.ttft_ms ?? 0) + decodingOf(record).ms;
}

export function isBuffered(record: RequestRecord): boolean {
  const { tokens, ms } = decodingOf(record);
  const tooFastMs = Math.max(TOGETHER_MS, LEAST_TPOT_MS * tokens);
  return (
    !record.unstreamed &&
    record.tokens.output >= MIN_TOKENS &&
    ms <= Math.min(tooFastMs, TOGETHER_SHARE * replyMs(record))
  );
}

/** A first token may come in a few pieces, but not in this many. */
const MIN_BLOCK_EVENTS = 8;

/** Whether the first events came as one block, which took much longer to decode than the client was late. */
function startsWithBlock(record: RequestRecord): boolean {
  const { gaps_us, client_delay_ms = 0 } = record;
  const together = gaps_us.findIndex((gapUs) => gapUs >= 1000 * TOGETHER_MS);
  if (together + 1 < MIN_BLOCK_EVENTS) return false;
  const heldMs = (together * outputSpanMs(record)) / (gaps_us.length - together);
  const blockMs = sum(gaps_us.slice(0, together)) / 1000;
  return heldMs > Math.max(MIN_REPLY_MS, 2 * client_delay_ms, blockMs / TOGETHER_SHARE);
}

export function bufferedStream({ settings: { audit } }: AuditContext): AuditRule {
  let judged = 0;
  let buffered = 0;
  let inBlocks = 0;
  return {
    observe(record) {
      const { status, tokens, e2e_ms, client_delay_ms = 0, merged_ms = 0 } = record;
      if (record.unstreamed) return;
      if (status !== 'ok' || tokens.output < MIN_TOKENS || replyMs(record) < MIN_REPLY_MS) return;
      // Events also pile up while the client is not reading, which `clientBound` reports.
      if (Math.max(client_delay_ms, merged_ms) > e2e_ms / 4) return;

      judged++;
      if (isBuffered(record)) buffered++;
      else if (startsWithBlock(record)) inBlocks++;
    },
    conclude() {
      const isWhole = buffered > audit.buffered_stream * judged;
      // A pause of the server or the network gives some replies such a start, and a buffer gives most.
      if (!isWhole && inBlocks <= Math.max(1, Math.max(0.5, audit.buffered_stream) * judged)) {
        return undefined;
      }
      const observed = isWhole
        ? `All events arrived together in ${outOf(buffered, judged)} responses, so TTFT is really the whole response time and TPOT means nothing.`
        : `The first events arrived in one block in ${outOf(inBlocks, judged)} responses, so TTFT is too high and TPOT too low.`;
      return {
        code: 'buffered-stream',
        severity: 'suspect',
        message: `${observed} A proxy or the server is buffering the stream; turn that off, or measure the engine directly.`,
      };
    },
  };
}
