/** Checks on requests that did not simply succeed. */
import { formatCount, formatPercent, plural } from '../base/format.ts';
import type { FailureCause } from '../schema/record.ts';
import { type Check, type CheckContext, outOf } from './check.ts';

const ADVICE: Partial<Record<FailureCause, string>> = {
  throttled: 'The server is throttling; lower the load or raise its limit.',
  connect: 'Check that the server is still up.',
  'client-file-limit':
    'The client ran out of open files, not the server; raise "ulimit -n" or cap the concurrency.',
  'first-token-timeout': 'If requests are only queueing, raise first-token-timeout.',
  'stall-timeout': 'If the server is only slow, raise stall-timeout.',
  'request-timeout': 'If the server is only slow, raise timeout.',
};

export function failedRequests({ settings: { audit } }: CheckContext): Check {
  const examples = new Map<string, string>();
  return {
    observe({ error }) {
      if (error && !examples.has(error.cause)) examples.set(error.cause, error.message);
    },
    conclude({ requests: { sent, ok, failed, failed_by_cause } }) {
      if (failed === 0) return undefined;

      const share = failed / sent;
      const causes = Object.entries(failed_by_cause).sort(([, a], [, b]) => b - a);
      const list = causes.map(
        ([cause, n]) => `${formatCount(n)} ${cause} (${examples.get(cause)})`,
      );
      const advice = ADVICE[causes[0]?.[0] as FailureCause] ?? "The server's log may say why.";
      const isInvalid = ok === 0 || share > audit.failed_requests_invalid;
      return {
        code: 'failed-requests',
        severity: isInvalid ? 'invalid' : share > audit.failed_requests ? 'suspect' : 'note',
        message: `${outOf(failed, sent)} requests failed (${formatPercent(share)}) and are left out of the figures: ${list.join('; ')}. ${advice}`,
      };
    },
  };
}

export function emptyResponses(): Check {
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

export function cutOff(): Check {
  return {
    conclude({ requests: { sent, ok, cut_off } }) {
      if (sent === 0) {
        return { code: 'cut-off', severity: 'invalid', message: 'No request was sent.' };
      }
      if (cut_off === 0) return undefined;
      return {
        code: 'cut-off',
        severity: ok === 0 ? 'invalid' : 'note',
        message: `${outOf(cut_off, sent)} requests were still running at the end and were cut off. They count neither as successes nor as failures, so the slowest may be missing; a longer drain lets them finish.`,
      };
    },
  };
}

export function retriedRequests(): Check {
  return {
    conclude({ requests: { retried } }) {
      if (retried === 0) return undefined;
      return {
        code: 'retried-requests',
        severity: 'note',
        message: `${plural(retried, 'request')} met a kept-alive connection that the server had closed, and went again on a new one. Times count from the second writing.`,
      };
    },
  };
}

const SAMPLES_FOR_P99 = 100;

export function fewSamples(): Check {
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
