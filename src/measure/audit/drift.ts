/**
 * The audit rule about latencies that change while a cell is measured. A change that more load or
 * longer requests explain is not drift, so the growing queue of an overloaded open loop is none.
 */

import { groupBy } from '../../core/base/collections.ts';
import { seededRandom } from '../../core/base/random.ts';
import { formatChange, formatNumber } from '../../core/format/numbers.ts';
import { DEFAULT_DRIFT, isOpenLoop, type LoadSettings } from '../../core/schema/settings.ts';
import { peakOf, timed } from '../../core/schema/stages.ts';
import { findRise, reversed, type Sample } from '../../core/stats/rise.ts';
import {
  type Load,
  type Reply,
  ReplyLog,
  stretchesByTime,
  tpotByRequest,
  ttftByRequest,
} from '../metrics/latency-series.ts';
import type { AuditContext, AuditRule } from './rule.ts';
import { isBuffered } from './streams.ts';

/** A busy machine's scheduler alone causes changes that are smaller than these. */
const MIN_CHANGE_MS = { TPOT: 0.75, TTFT: 25, E2E: 25 };

/**
 * A shared machine changes its speed by half for several seconds at a time, and the engine then also splits its
 * batches differently. A short trial cannot see such a change pass, so it needs a larger one.
 */
const SHORT_TRIAL_MS = 10_000;
const MIN_CHANGE_IN_SHORT_TRIAL_MS = { TPOT: 1.5, TTFT: 100, E2E: 100 };

/** In a trial that is shorter still, one pause can pass for any drift but a large rise in TPOT. */
const BRIEF_TRIAL_MS = 500;

/**
 * A machine that stalls the client often slows the server too, and unevenly. The limit grows by this
 * multiple of the share of time that the client stood still, but stays well short of a doubling.
 */
const STALL_ALLOWANCE = 4;
const MAX_WIDENED_LIMIT = 0.62;

const ADVICE = {
  slower:
    'The server may be leaking memory, throttled or sharing its machine; check its log, memory and clocks.',
  faster: 'The server was probably still warming up; give it a longer warmup.',
};

interface Drift {
  name: keyof typeof MIN_CHANGE_MS;
  from: number;
  to: number;
}

export function drift({ settings }: AuditContext): AuditRule {
  const { audit, workload, seed } = settings;
  const log = new ReplyLog(seededRandom(seed, 'drift'));
  let stalledMs = 0;
  let busyMs = 0;

  return {
    observe(record) {
      stalledMs += record.client_stall_ms ?? 0;
      busyMs += record.e2e_ms;
      // A buffered reply shows neither the server's TTFT nor its TPOT.
      log.add(record, record.status === 'ok' && !isBuffered(record));
    },
    conclude() {
      const { replies, load } = log.read();
      const given = audit.drift ?? DEFAULT_DRIFT;
      const widened = given + (STALL_ALLOWANCE * stalledMs) / busyMs;
      const limit = Math.max(given, Math.min(widened, MAX_WIDENED_LIMIT));
      // The cold and warm rounds of documents are meant to differ, and each starts its users anew.
      const rounds = groupBy(
        replies,
        ({ part, isWhole }) => `${workload.documents && part} ${isWhole}`,
      );
      const changes = [...rounds.values()]
        .flatMap((round) => steadyStretches(round, settings.load))
        .flatMap((round) => driftsIn(round, load, isOpenLoop(settings.load), limit));
      const [first] = changes;
      if (!first) return undefined;

      const seenChanges = changes.map(
        ({ name, from, to }) =>
          `${name} ${to > from ? 'rose' : 'fell'} from ${formatNumber(from)} to ${formatNumber(to)} ms (${formatChange(to / from - 1)})`,
      );
      return {
        code: 'drift',
        severity: 'suspect',
        message: `${seenChanges.join(', and ')} between the start and the end of the trial, so its figures depend on how long it ran. ${first.to > first.from ? ADVICE.slower : ADVICE.faster}`,
      };
    },
  };
}

/** A planned change is no drift, so a staged load is judged only in level stages that no higher load came before. */
function steadyStretches(replies: Reply[], { stages }: LoadSettings): Reply[][] {
  if (!stages) return [replies];
  return timed(stages)
    .filter(({ from, to }, at) => from === to && peakOf(stages.slice(0, at + 1)) === to)
    .map(({ startMs, endMs }) =>
      replies.filter((reply) => reply.writtenMs >= startMs && reply.endMs <= endMs),
    )
    .filter((own) => own.length > 0);
}

function driftsIn(replies: Reply[], load: Load, isOpen: boolean, limit: number): Drift[] {
  const ends = replies.map(({ endMs }) => endMs);
  const spanMs = Math.max(...ends) - (replies[0]?.writtenMs ?? 0);
  const isBrief = spanMs < BRIEF_TRIAL_MS;
  const minChangeMs = spanMs < SHORT_TRIAL_MS ? MIN_CHANGE_IN_SHORT_TRIAL_MS : MIN_CHANGE_MS;
  // A closed loop's first requests arrive together, and queue for their prefills as later ones do not.
  const firstEndMs = Math.min(...ends);
  const isSteady = ({ writtenMs }: Reply): boolean => isOpen || writtenMs >= firstEndMs;
  const steady = replies.filter(isSteady);
  const startedMs = Math.max(
    0,
    ...replies.filter((reply) => !isSteady(reply)).map(({ firstTokenMs }) => firstTokenMs),
  );
  // Once the load has begun to drain, replies speed up for want of others.
  const lastWriteMs = replies.at(-1)?.writtenMs ?? 0;
  const drainingFromMs = Math.min(...ends.filter((endMs) => endMs >= lastWriteMs));
  const isLoaded = ({ endMs }: Reply): boolean => endMs <= drainingFromMs;
  const byTime = stretchesByTime(replies, load);
  // A few replies that each keep their own pace show a drift by their order, even if they overlap.
  const byRequest = byTime
    .map((sample) => ({ ...sample, at: sample.source, moment: sample.source }))
    .sort((a, b) => a.at - b.at);

  const rise = (name: Drift['name'], samples: Sample[]): Drift | undefined => {
    const minRatio = 1 + Math.max(limit, isBrief ? MAX_WIDENED_LIMIT : 0);
    const found = findRise(
      samples.filter(({ value }) => value > 0),
      minRatio,
    );
    if (!found || found.high - found.low <= minChangeMs[name]) return undefined;
    return { name, from: found.low, to: found.high };
  };
  const fall = (name: Drift['name'], samples: Sample[]): Drift | undefined => {
    const found = rise(name, reversed(samples));
    return found && { name, from: found.to, to: found.from };
  };

  // Stretches leave out pauses, so whole replies are judged too.
  const slower =
    rise('TPOT', tpotByRequest(steady, load)) ?? rise('TPOT', byTime) ?? rise('TPOT', byRequest);
  if (isBrief) return slower ? [slower] : [];
  const wait = replies[0]?.isWhole ? 'E2E' : 'TTFT';
  return [
    slower ??
      fall(
        'TPOT',
        byTime.filter(({ at }) => at >= startedMs && at <= drainingFromMs),
      ),
    rise(wait, ttftByRequest(steady, load)) ??
      fall(wait, ttftByRequest(steady.filter(isLoaded), load)),
  ].filter((change) => change !== undefined);
}
