/** Exact tests on small counts. */

import { range, sumBy } from 'es-toolkit';

function logChoose(n: number, k: number): number {
  return k > n ? Number.NEGATIVE_INFINITY : sumBy(range(k), (at) => Math.log((n - at) / (at + 1)));
}

/** Gives the probability of at least `hits` in `tries`. */
export function binomialTail(hits: number, tries: number, chance: number): number {
  return sumBy(
    range(hits, tries + 1),
    (count) =>
      Math.exp(logChoose(tries, count)) * chance ** count * (1 - chance) ** (tries - count),
  );
}

/** Gives the probability that the second sample has so few hits, if both share one rate (Fisher's exact test). */
export function fisherTail(
  firstHits: number,
  firstSize: number,
  hits: number,
  size: number,
): number {
  const [allHits, all] = [firstHits + hits, firstSize + size];
  return sumBy(range(hits + 1), (count) =>
    Math.exp(
      logChoose(allHits, count) + logChoose(all - allHits, size - count) - logChoose(all, size),
    ),
  );
}
