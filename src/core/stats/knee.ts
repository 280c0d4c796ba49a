/** Finds the knee of a sweep or a ramp: the load past which only latency grows. */

import { meanBy, sumBy } from 'es-toolkit';

export interface LoadPoint {
  load: number;
  /** In an open loop these are the requests that were served and those that were sent, each per second. */
  throughput: number;
  sent?: number;
  /** A rate counts conversations, and these have several requests each. */
  hasTurns?: boolean;
  latencyMs?: number;
  failedShare?: number;
}

/** The knee is `at` a load, `above` the highest that was measured, or `below` the lowest. */
export type KneeResult = { where: 'at' | 'above' | 'below'; load: number; throughput: number };

const MIN_POINTS = 3;

/** Throughput within this share of the highest counts as no longer growing. */
const PLATEAU = 0.93;

/** The plateau must span loads of at least this ratio, since any two close loads have nearly one throughput. */
const PLATEAU_SPAN = 1.25;
const POINTS_FITTED = 4;

/** A server that is behind serves less than this share of what is sent, and takes this many times as long. */
const BEHIND = { share: 0.9, latency: 2 };

export function findKnee(
  unsorted: LoadPoint[],
  by: 'rate' | 'concurrency',
): KneeResult | undefined {
  const points = unsorted.filter(({ load }) => load > 0).sort((a, b) => a.load - b.load);
  if (new Set(points.map(({ load }) => load)).size < MIN_POINTS) return undefined;
  return by === 'rate' ? kneeOfRates(points) : kneeOfUsers(points);
}

/** Below its capacity a server serves what is sent, so the knee is the capacity itself. */
function kneeOfRates(points: LoadPoint[]): KneeResult {
  const [first, last] = [points[0], points.at(-1)] as [LoadPoint, LoadPoint];
  const leastMs = Math.min(...points.map(({ latencyMs = Number.POSITIVE_INFINITY }) => latencyMs));
  const lags = ({ throughput, sent = 0 }: LoadPoint): boolean => throughput < BEHIND.share * sent;
  const isBehind = (point: LoadPoint): boolean =>
    lags(point) &&
    ((point.latencyMs ?? Number.POSITIVE_INFINITY) > BEHIND.latency * leastMs ||
      (point.failedShare ?? 0) > 1 - BEHIND.share);
  const isFlat = points.every(lags) && last.throughput * PLATEAU < first.throughput;
  const behind = isFlat
    ? points
    : points.slice(points.findLastIndex((point) => !isBehind(point)) + 1);
  if (behind.length === 0) return { where: 'above', load: last.load, throughput: last.throughput };

  // A server may collapse under an overload, and then serves less than it did before.
  const kept = points.slice(0, points.length - behind.length);
  const throughput = Math.max(
    meanBy(behind, (point) => point.throughput),
    ...kept.map((point) => point.throughput),
  );
  const counted = kept.length > 0 ? kept : points;
  const requestsEach = first.hasTurns
    ? sumBy(counted, ({ sent = 0 }) => sent) / sumBy(counted, ({ load }) => load)
    : 1;
  const load = throughput / requestsEach;
  return load < first.load
    ? { where: 'below', load: first.load, throughput }
    : { where: 'at', load, throughput };
}

/**
 * By Little's law, users over throughput is the time that a unit of work takes. While the batch grows, that
 * time is about linear in the users, and on the plateau it is proportional. The knee is where the lines meet.
 */
function kneeOfUsers(points: LoadPoint[]): KneeResult {
  const last = points.at(-1) as LoadPoint;
  const highest = Math.max(...points.map(({ throughput }) => throughput));
  const reachedAt = points.findIndex(({ throughput }) => throughput >= PLATEAU * highest);
  const reached = points[reachedAt] as LoadPoint;
  if (last.load < PLATEAU_SPAN * reached.load)
    return { where: 'above', load: last.load, throughput: highest };

  const plateau = points
    .slice(reachedAt)
    .filter(({ throughput }) => throughput >= PLATEAU * highest);
  const throughput = meanBy(plateau, (point) => point.throughput);
  const rising = points
    .slice(Math.max(0, reachedAt - POINTS_FITTED), reachedAt)
    .filter((point) => point.throughput > 0);
  const below = rising.at(-1);
  if (!below) return { where: 'below', load: reached.load, throughput };

  const timeOf = (point: LoadPoint): number => point.load / point.throughput;
  const [meanLoad, meanTime] = [meanBy(rising, ({ load }) => load), meanBy(rising, timeOf)];
  const spread = sumBy(rising, ({ load }) => (load - meanLoad) ** 2);
  const slope =
    spread && sumBy(rising, (point) => (point.load - meanLoad) * timeOf(point)) / spread;
  const meeting = (meanTime - slope * meanLoad) / (1 / throughput - slope);
  const most = Math.min(last.load, reached.load / PLATEAU ** 2);
  return {
    where: 'at',
    load: meeting > 0 ? Math.min(most, Math.max(below.load, meeting)) : reached.load,
    throughput,
  };
}
