/** Audit rules about requests that failed, were cut off or were retried. */

import { formatCount, formatDuration, formatPercent, plural } from '../../core/format/numbers.ts';
import type { Failure, FailureCause } from '../../core/schema/record.ts';
import { isOverloadStatus } from '../load/back-off.ts';
import { finalSilenceMs, wasStreaming } from '../metrics/request.ts';
import { longerContext } from './cut-prompts.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

const ADVICE: Partial<Record<FailureCause, string>> = {
  throttled: 'The server is throttling; lower the load or raise its limit.',
  'bad-result': 'Check that the server was started for this API, with a model that is made for it.',
  connect: 'Check that the server is still up.',
  'client-file-limit':
    'The client ran out of open files, not the server; raise "ulimit -n" or cap the concurrency.',
  'first-token-timeout': 'If requests are only queueing, raise first-token-timeout.',
  'stall-timeout': 'If the server is only slow, raise stall-timeout.',
  'request-timeout': 'If the server is only slow, raise timeout.',
};

function adviceOn(
  { cause, message, http_status }: Failure,
  engine: AuditContext['engine'],
): string {
  const advice = ADVICE[cause];
  if (advice) return advice;
  if (isOverloadStatus(http_status)) {
    return 'The server is overloaded; lower the load or let it queue more requests.';
  }
  return /context/i.test(message)
    ? `Start the server with ${longerContext(engine)}. Requests in flight may share one context, as in llama.cpp; if so, enlarge it, or lower the concurrency.`
    : "The server's log may say why.";
}

export function failedRequests({ settings: { audit }, engine }: AuditContext): AuditRule {
  const examples = new Map<string, Failure>();
  return {
    observe({ error }) {
      if (error && !examples.has(error.cause)) examples.set(error.cause, error);
    },
    conclude({ requests: { sent, ok, failed, failed_by_cause } }) {
      if (failed === 0) return undefined;

      const share = failed / sent;
      const causes = Object.entries(failed_by_cause).sort(([, a], [, b]) => b - a);
      const list = causes.map(
        ([cause, n]) => `${formatCount(n)} ${cause} (${examples.get(cause)?.message})`,
      );
      const advice = adviceOn(examples.get(causes[0]?.[0] ?? '') as Failure, engine);
      const isInvalid = ok === 0 || share > audit.failed_requests_invalid;
      return {
        code: 'failed-requests',
        severity: isInvalid ? 'invalid' : share > audit.failed_requests ? 'suspect' : 'note',
        message: `${outOf(failed, sent)} requests failed (${formatPercent(share)}) and are left out of the figures: ${list.join('; ')}. ${advice}`,
      };
    },
  };
}

export function emptyResponses(): AuditRule {
  return {
    conclude({ requests: { sent, failed_by_cause } }) {
      if (!failed_by_cause.empty) return undefined;
      return {
        code: 'empty-responses',
        severity: 'suspect',
        message: `${outOf(failed_by_cause.empty, sent)} responses finished without any output, and count as failed. A tool or reasoning parser may be swallowing them; try the server without its parsers.`,
      };
    },
  };
}

export function cutOff({ settings: { audit } }: AuditContext): AuditRule {
  let longestSilenceMs = 0;
  let isStreaming = false;
  return {
    observe(record) {
      if (record.status !== 'cut-off') return;
      longestSilenceMs = Math.max(longestSilenceMs, finalSilenceMs(record));
      isStreaming ||= wasStreaming(record);
    },
    conclude({ requests: { sent, ok, cut_off }, metrics }) {
      if (sent === 0) {
        return { code: 'cut-off', severity: 'invalid', message: 'No request was sent.' };
      }
      if (cut_off === 0) return undefined;
      if (cut_off === sent) {
        const unless = isStreaming
          ? ''
          : `, unless it has hung: a request had been silent for ${formatDuration(longestSilenceMs)}`;
        const message = `No request finished, and ${formatCount(cut_off)} had to be cut off at the end. The server was too slow for this duration${unless}. Give it a longer duration or drain, or send less work.`;
        return { code: 'cut-off', severity: 'invalid', message };
      }

      const mayHang = longestSilenceMs > 2 * (metrics.e2e_ms?.max ?? Number.POSITIVE_INFINITY);
      const isMany = cut_off > audit.failed_requests_invalid * sent;
      const advice = mayHang
        ? `One had been silent for ${formatDuration(longestSilenceMs)}, so the server may have hung.`
        : 'A longer drain lets them finish.';
      return {
        code: 'cut-off',
        severity: ok === 0 ? 'invalid' : mayHang || isMany ? 'suspect' : 'note',
        message: `${outOf(cut_off, sent)} requests were still running at the end and were cut off. They count neither as successes nor as failures, so the slowest may be missing. ${advice}`,
      };
    },
  };
}

export function retriedRequests(): AuditRule {
  return {
    conclude({ requests: { retried } }) {
      if (retried === 0) return undefined;
      return {
        code: 'retried-requests',
        severity: 'note',
        message: `${plural(retried, 'request')} met an idle connection that the server had closed, and went again on a new one. Times count from the second writing.`,
      };
    },
  };
}

const SAMPLES_FOR_P99 = 100;

export function fewSamples(): AuditRule {
  return {
    conclude({ requests: { ok } }) {
      if (ok === 0 || ok >= SAMPLES_FOR_P99) return undefined;
      return {
        code: 'few-samples',
        severity: 'note',
        message: `With under ${SAMPLES_FOR_P99} successful requests, p99 is little more than the slowest one. Send more before relying on it.`,
      };
    },
  };
}
