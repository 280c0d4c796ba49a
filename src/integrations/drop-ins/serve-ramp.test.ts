import { sumBy } from 'es-toolkit';
import { expect, test } from 'vitest';
import { type Piece, piecesOf, type Ramp, stagesOf } from './serve-ramp.ts';

/** These are the times of `get_request` in `vllm/benchmarks/serve.py`, without randomness. */
function vllmTimes({ strategy, startRps, endRps, requests }: Ramp): number[] {
  let time = 0;
  return Array.from({ length: requests }, (_, index) => {
    const weight = index / Math.max(1, requests - 1);
    time +=
      strategy === 'linear'
        ? 1 / (startRps * (1 - weight) + endRps * weight)
        : 1 / (startRps ** (1 - weight) * endRps ** weight);
    return time;
  });
}

function arrivalsBy(pieces: Piece[], time: number): number {
  let left = time;
  return sumBy(pieces, ({ seconds, fromRps, toRps }) => {
    const spent = Math.min(left, seconds);
    left -= spent;
    return fromRps * spent + ((toRps - fromRps) * spent ** 2) / (2 * seconds);
  });
}

test.each<[Ramp['strategy'], number, number, number]>([
  ['linear', 1, 100, 1000],
  ['exponential', 1, 100, 1000],
  ['linear', 10, 2000, 5000],
  ['exponential', 2, 5000, 5000],
  ['linear', 1, 50, 7],
  ['exponential', 5, 5, 40],
  ['linear', 3, 9, 1],
])(
  "a %s ramp from %d to %d sends each of %d requests at vLLM's time",
  (strategy, startRps, endRps, requests) => {
    const ramp = { strategy, startRps, endRps, requests };
    const [pieces, times] = [piecesOf(ramp), vllmTimes(ramp)];
    const offBy = times.map((time, index) => Math.abs(arrivalsBy(pieces, time) - (index + 1)));
    expect(Math.max(...offBy)).toBeLessThan(0.1);
    expect(arrivalsBy(pieces, Number.POSITIVE_INFINITY)).toBeCloseTo(requests, 6);
    expect(sumBy(pieces, ({ seconds }) => seconds)).toBeCloseTo(times.at(-1) ?? 0, 6);
    expect(stagesOf(ramp, 1).split(',').length).toBeLessThanOrEqual(50);
  },
);

test('the last rate is held for the requests that chance makes late', () => {
  expect(stagesOf({ strategy: 'linear', startRps: 1, endRps: 4, requests: 4 }, 1)).toBe(
    '1000ms:1,500ms:2,333.333ms:3,250ms:4,7500ms:4',
  );
});
