/** Audit rules about whether the client sent the requested load, and kept up with the replies. */

import {
  formatCount,
  formatDuration,
  formatNumber,
  formatPercent,
} from '../../core/format/numbers.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import { isOpenLoop } from '../../core/schema/settings.ts';
import { waitMs } from '../metrics/request.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

/** A stall this long distorts the slowest requests' figures, however long the trial is. */
const LONG_STALL_MS = 500;

const RAMP_TOP = 0.8;

export function clientBound({ settings: { audit } }: AuditContext): AuditRule {
  let stalledMs = 0;
  let longestStallMs = 0;
  let busyMs = 0;
  let mergedReads = 0;
  let mergedMs = 0;
  let longestMergeMs = 0;

  /** A server's bursts are merged by any read, so only reads that came much later than a burst lasts count. */
  const describeMerges = (): string | undefined => {
    const isDistorting = longestMergeMs >= LONG_STALL_MS || mergedMs > audit.client_bound * busyMs;
    return isDistorting && longestMergeMs > audit.client_bound_delay_ms
      ? `The client came too late to ${formatCount(mergedReads)} reads, whose events all got the last one's time. That covers ${formatPercent(mergedMs / busyMs)} of all requests' time, so the gaps between tokens are not the server's.`
      : undefined;
  };

  const describeStalls = (): string | undefined => {
    const isDistorting = longestStallMs >= LONG_STALL_MS || stalledMs > audit.client_bound * busyMs;
    return isDistorting && longestStallMs > audit.client_bound_delay_ms
      ? `The client itself stood still for up to ${formatDuration(longestStallMs)} of a request, and for ${formatPercent(stalledMs / busyMs)} of all requests' time, which is counted as the server's.`
      : undefined;
  };

  const describeDelay = ({ client_delay_ms, ttft_ms, e2e_ms }: Metrics): string | undefined => {
    const delayMs = client_delay_ms?.mean ?? 0;
    const ttftMs = (ttft_ms ?? e2e_ms)?.mean ?? 0;
    return delayMs > Math.max(audit.client_bound_delay_ms, audit.client_bound * ttftMs)
      ? `The client read responses about ${formatNumber(delayMs)} ms late on average, which is ${formatPercent(delayMs / ttftMs)} of the mean ${ttft_ms ? 'TTFT' : 'E2E'} and is counted in it.`
      : undefined;
  };

  return {
    observe({ client_stall_ms = 0, merged_reads = 0, merged_ms = 0, e2e_ms }) {
      const eachMs = merged_reads && merged_ms / merged_reads;
      longestMergeMs = Math.max(longestMergeMs, eachMs);
      if (eachMs > audit.client_bound_delay_ms) {
        mergedReads += merged_reads;
        mergedMs += merged_ms;
      }
      stalledMs += client_stall_ms;
      longestStallMs = Math.max(longestStallMs, client_stall_ms);
      busyMs += e2e_ms;
    },
    conclude({ metrics }) {
      const observed = describeDelay(metrics) ?? describeStalls() ?? describeMerges();
      if (!observed) return undefined;
      return {
        code: 'client-bound',
        severity: 'suspect',
        message: `${observed} Give the client cores of its own, more threads or less load.`,
      };
    },
  };
}

export function rateMissed({ settings }: AuditContext): AuditRule {
  const { audit, load, multi_turn } = settings;
  let begun = 0;
  /** An agent's requests have times of their own, as those of an open loop do. */
  let hasAgents = false;
  let late = 0;
  let latestMs = 0;
  let waitedMs = 0;
  let busyMs = 0;

  /**
   * The first request of each user, or of an open loop, waits only for the load to start, so its
   * delay does not count as lag.
   */
  const isStartUp = ({ conversation, turn, starts_user }: RequestRecord): boolean =>
    isOpenLoop(load) ? conversation === 0 && turn === 0 : starts_user === true;

  const describeSchedule = (sent: number, peak: number, unsent: number): string | undefined => {
    if (late + unsent <= audit.rate_missed * (sent + unsent)) return undefined;
    const advice =
      !hasAgents && peak >= (load.concurrency ?? Number.POSITIVE_INFINITY)
        ? `They queued behind the cap of ${formatCount(peak)}, so the server saw less load than was asked. Raise the cap or lower the rate.`
        : 'The client could not send or connect fast enough. Give it more cores or threads, or lower the rate.';
    const observed = [
      late > 0 &&
        `${outOf(late, sent)} requests were sent over ${formatDuration(audit.rate_missed_lag_ms)} after they were due, by up to ${formatDuration(latestMs)}.`,
      unsent > 0 &&
        `${outOf(unsent, sent + unsent)} arrivals were still unsent when the duration ended.`,
    ];
    return [...observed, advice].filter(Boolean).join(' ');
  };

  const describeUsers = (sent: number, peak: number): string | undefined => {
    const { concurrency = 1 } = load;
    // A user who is thinking has no request in flight.
    // A ramp holds its highest level only for a moment.
    const least = load.stages ? Math.floor(RAMP_TOP * concurrency) : concurrency;
    if (peak < least && !(multi_turn && begun >= least)) {
      const advice =
        begun <= concurrency || load.stagger_ms > 0
          ? 'Send more requests.'
          : 'The client could not start them as fast as they ended.';
      return `At most ${formatCount(peak)} requests were in flight, of the ${formatCount(concurrency)} asked for. ${advice}`;
    }

    // A few milliseconds between requests are normal scheduling delay, and so is one short pause,
    // which would otherwise decide a trial of a few requests.
    const pauseMs = latestMs <= audit.rate_missed_lag_ms ? latestMs : 0;
    const usualWaitMs = (waitedMs - pauseMs) / sent;
    const idleShare = waitedMs / (waitedMs + busyMs);
    if (idleShare <= audit.rate_missed || usualWaitMs <= audit.client_bound_delay_ms) {
      return undefined;
    }
    return `Users spent ${formatPercent(idleShare)} of their time between requests, so the concurrency was not held. Either the server is slow to end its streams or take connections, or the client needs more cores or threads.`;
  };

  return {
    observe(record) {
      // A retried request was delayed by the server, and `retriedRequests` reports it.
      // A user who waits for `[DONE]` is still being served, and `slowTrailer` reports that.
      const { retried, trailer_wait_ms = 0 } = record;
      const lagMs = retried || isStartUp(record) ? 0 : waitMs(record) - trailer_wait_ms;
      if (record.turn === 0) begun++;
      hasAgents ||= record.agent !== undefined;
      if (lagMs > audit.rate_missed_lag_ms) late++;
      latestMs = Math.max(latestMs, lagMs);
      waitedMs += lagMs;
      busyMs += record.e2e_ms + trailer_wait_ms;
    },
    conclude({ requests: { sent, ok, peak_in_flight = 0, unsent } }) {
      const describe = isOpenLoop(load) || hasAgents ? describeSchedule : describeUsers;
      const message = ok > 0 ? describe(sent, peak_in_flight, unsent) : undefined;
      return message ? { code: 'rate-missed', severity: 'suspect', message } : undefined;
    },
  };
}
