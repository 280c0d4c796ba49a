/** Decides which session each lane plays, and from where. The seed alone decides it, so the warm-up and the load agree. */

import { range } from 'es-toolkit';
import { seededRandom } from '../../../core/base/random.ts';
import type { Play, Session, SessionRequest } from '../../../core/schema/session.ts';
import { endOf } from './chains.ts';

export interface Midway {
  lanes: number;
  seed: number;
  /** Each lane starts between these shares of its session's time. */
  start: { from: number; to: number };
  warmup: number;
}

interface Plays {
  warmUp: Play[];
  /** This never ends. */
  measured: Generator<Play>;
}

/** Without `midway`, every play is whole, and the first pass has no markers. */
export function playsOf(sessions: Session[], midway?: Midway): Plays {
  let count = 0;
  const next = (): Play => {
    const number = count++;
    const session = number % sessions.length;
    const isRepeated = number >= sessions.length;
    const atMs = sessions[session]?.requests[0]?.atMs ?? 0;
    return {
      session,
      number,
      isMarked: isRepeated || midway !== undefined,
      isRepeated,
      from: 0,
      atMs,
    };
  };
  const requestsOf = ({ session }: Play): SessionRequest[] =>
    (sessions[session] as Session).requests;

  const warmUp: Play[] = [];
  const opening = range(midway?.lanes ?? 0)
    .map(next)
    .map((first, lane) => {
      const { start, seed, warmup } = midway as Midway;
      const draw = seededRandom(seed, (sessions[first.session] as Session).id, lane)();
      let play = startedAt(first, requestsOf(first), start.from + draw * (start.to - start.from));
      for (let left = warmup; ; play = next()) {
        const requests = requestsOf(play);
        const to = Math.min(requests.length, play.from + left);
        const primes = [...lastsUnderWay(requests, play.from), ...range(play.from, to)];
        if (primes.length > 0) warmUp.push({ ...play, primes });
        left -= to - play.from;
        if (to === requests.length) continue;
        const atMs = to > play.from ? endOf(requests[to - 1] as SessionRequest) : play.atMs;
        return { ...play, from: to, atMs: Math.min(atMs, (requests[to] as SessionRequest).atMs) };
      }
    });

  // The earliest waiting request goes at once, and the others keep their spacing.
  const waitOf = (play: Play): number =>
    (requestsOf(play)[play.from] as SessionRequest).atMs - play.atMs;
  const leastWaitMs = opening.reduce(
    (least, play) => Math.min(least, waitOf(play)),
    Number.POSITIVE_INFINITY,
  );
  function* measured(): Generator<Play> {
    // Any two lanes may hold the same session, and the warm-up has sent its system message.
    for (const play of opening) yield { ...play, atMs: play.atMs + leastWaitMs, isRepeated: true };
    for (;;) yield next();
  }
  return { warmUp, measured: measured() };
}

function startedAt(play: Play, requests: SessionRequest[], share: number): Play {
  const lastMs = (requests.at(-1) as SessionRequest).atMs;
  const atMs = Math.min(lastMs, play.atMs + share * (lastMs - play.atMs));
  return { ...play, atMs, from: requests.findIndex((request) => request.atMs >= atMs) };
}

/** Each agent that has more to send puts its context into the cache with its last earlier request. */
function lastsUnderWay(requests: SessionRequest[], from: number): number[] {
  const lasts = new Map(requests.slice(0, from).map(({ agent }, index) => [agent, index]));
  const going = new Set(requests.slice(from).map(({ agent }) => agent));
  return [...lasts].flatMap(([agent, index]) => (going.has(agent) ? index : []));
}
