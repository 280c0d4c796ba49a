/** Finds the commit at which a check or an absolute gate goes from passing to failing. */

import { narrow, type Probe, type Search, type Span } from './bisection.ts';

/** Says whether each commit of a probe failed. A commit that could not be judged has no entry. */
export type Failures = Map<number, boolean>;

/** Once a commit has both passed and failed, every answer needs this much more of a majority. */
const FLAKY_MARGIN = 2;
/** A commit is tried at most this many times, and then the search gives up on it. */
const MAX_TRIES = 15;
const MAX_SEARCHES = 4;

/**
 * The good end has passed once and the bad end has failed once. In the span that is returned, the last commit
 * has failed `margin` more times than it passed, and the first has done the opposite.
 */
export function* bisectOutcome(last: number, margin: number): Search<Span | undefined, Failures> {
  const results = new Map([
    [0, [false]],
    [last, [true]],
  ]);
  const skipped = new Set<number>();
  const resultsOf = (commit: number): boolean[] => results.get(commit) ?? [];
  const leadOf = (commit: number): number =>
    resultsOf(commit).reduce((lead, hasFailed) => lead + (hasFailed ? 1 : -1), 0);
  const extra = (): number =>
    [...results.values()].some((own) => new Set(own).size > 1) ? FLAKY_MARGIN : 0;

  function* observe(probe: Probe): Search<void, Failures> {
    for (const [commit, hasFailed] of yield probe)
      results.set(commit, [...resultsOf(commit), hasFailed]);
  }

  function* isBad(commit: number): Search<boolean | undefined, Failures> {
    for (let tries = 0; tries < MAX_TRIES && Math.abs(leadOf(commit)) < 1 + extra(); tries++) {
      yield* observe({ purpose: 'search', commit });
      if (!results.has(commit)) return undefined;
    }
    return leadOf(commit) > 0;
  }

  // Both commits are in one run, so that a slow spell of the machine fails both and confirms nothing.
  function* isConfirmed({ from, to }: Span): Search<boolean, Failures> {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const before = leadOf(to) - leadOf(from);
      yield* observe({ purpose: 'confirm', baseline: from, commit: to });
      const isAgreed = leadOf(to) - leadOf(from) === before + 2;
      const lead = Math.min(leadOf(to), -leadOf(from));
      if (isAgreed && lead >= margin + extra()) return true;
      if (lead < 0) return false;
    }
    return false;
  }

  for (let searches = 0; searches < MAX_SEARCHES; searches++) {
    const span = yield* narrow({ from: 0, to: last }, skipped, isBad);
    if (yield* isConfirmed(span)) return span;
  }
  return undefined;
}
