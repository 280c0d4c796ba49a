/** Turns vLLM's ramp, whose rate rises with each request, into stages, whose rate rises with time. */

export interface Ramp {
  strategy: 'linear' | 'exponential';
  startRps: number;
  endRps: number;
  requests: number;
}

export interface Piece {
  seconds: number;
  fromRps: number;
  toRps: number;
}

/** With the stage for late arrivals, these make 50, which follow any curve closely. */
const MAX_PIECES = 49;

/** Random arrivals fall this many standard deviations behind their mean practically never. */
const LATE_DEVIATIONS = 10;

export function rateAt({ strategy, startRps, endRps, requests }: Ramp, index: number): number {
  const progress = index / Math.max(1, requests - 1);
  return strategy === 'linear'
    ? startRps + (endRps - startRps) * progress
    : startRps * (endRps / startRps) ** progress;
}

/**
 * Each piece holds a whole number of requests, and lasts as long as vLLM waits for them on average. The rate
 * grows by the same factor in each, so that a straight line fits all equally well.
 */
export function piecesOf(ramp: Ramp): Piece[] {
  const growth = Math.log(ramp.endRps / ramp.startRps);
  const pieceOf = (index: number): number => {
    const progress = Math.log(rateAt(ramp, index) / ramp.startRps) / growth || 0;
    return Math.min(MAX_PIECES - 1, Math.floor(MAX_PIECES * progress));
  };

  const pieces: Piece[] = [];
  for (let index = 0, first = 0, seconds = 0; index < ramp.requests; index++) {
    seconds += 1 / rateAt(ramp, index);
    if (index + 1 < ramp.requests && pieceOf(index + 1) === pieceOf(index)) continue;
    const [from, to] = [rateAt(ramp, first), rateAt(ramp, index)];
    const scale = (index + 1 - first) / ((seconds * (from + to)) / 2);
    pieces.push({ seconds, fromRps: scale * from, toRps: scale * to });
    [first, seconds] = [index + 1, 0];
  }
  return pieces;
}

/**
 * A load ends with its last stage, and vLLM sends every request however late chance makes it. So the last rate
 * is held afterwards, until the count of requests ends the load.
 */
export function stagesOf(ramp: Ramp, burstiness: number): string {
  const variance = Math.max(1, 1 / burstiness);
  const late = LATE_DEVIATIONS * (Math.sqrt(ramp.requests * variance) + variance);
  const short = (value: number): number => Number(value.toPrecision(6));
  const held = { seconds: late / ramp.endRps, fromRps: ramp.endRps, toRps: ramp.endRps };
  return [...piecesOf(ramp), held]
    .map(({ seconds, fromRps, toRps }) => {
      const levels = new Set([short(fromRps), short(toRps)]);
      return `${short(1000 * seconds)}ms:${[...levels].join('..')}`;
    })
    .join(',');
}
