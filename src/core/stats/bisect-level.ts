/**
 * Finds the commits at which a noisy metric moves. It uses only differences between trials of one round,
 * since the machine drifts from one run to the next.
 */

import { maxBy, sumBy } from 'es-toolkit';
import { narrow, type Search, type Span } from './bisection.ts';
import { chanceOf } from './difference.ts';
import { meanOf, varianceOf } from './moments.ts';

/**
 * Holds the logarithm of the commit's value over the baseline's for each round, with the sign that makes the
 * sought change positive. It is empty if either could not be measured.
 */
export type Differences = number[];

export interface Part extends Span {
  /** The mean of the span's differences. */
  size: number;
}

export interface Located {
  /** Each step lies between neighbours, apart from skipped commits. They are in the order of the commits. */
  steps: Part[];
  /** The metric surely moves in each of these spans, but no step was found there. */
  unresolved: Part[];
  /** The step that takes the metric past the limit, or else one that makes most of the change. */
  culprit?: Part;
}

/** Two rounds make the order A B B A, which cancels a steady drift. */
export const ROUNDS_OF_A_PROBE = 2;
/** Wald's test stops at these odds. A wrong turn costs only time, since the confirmation finds it out. */
const LOG_ODDS = Math.log(50);
const MAX_PROBES_OF_A_COMMIT = 6;
/** A change counts as real at this one-sided chance, which is low because it is tested after each probe. */
const FALSE_CHANGE = 0.001;
const MAX_PROBES_OF_A_SPAN = 10;
const MAX_SEARCHES = 6;
/** After this many searches that end at no step, the rest of the change is left as it is. */
const MAX_MISSES = 3;

/** Keeps the differences of each pair of commits. All pairs are taken to be equally noisy. */
class Evidence {
  readonly #pairs = new Map<string, Differences>();

  of({ from, to }: Span): Differences {
    return this.#pairs.get(`${from} ${to}`) ?? [];
  }

  add(span: Span, differences: Differences): void {
    this.#pairs.set(`${span.from} ${span.to}`, [...this.of(span), ...differences]);
  }

  /** The span's differences then count only towards the noise. */
  forget(span: Span): void {
    this.#pairs.set(`forgotten ${this.#pairs.size}`, this.of(span));
    this.#pairs.set(`${span.from} ${span.to}`, []);
  }

  /** Gives the log-likelihood ratio of a change of this size to none. */
  oddsOf(differences: Differences, size: number): number {
    return (size * sumBy(differences, (one) => one - size / 2)) / this.#noise().variance;
  }

  isPositive(differences: Differences): boolean {
    const { variance, degrees } = this.#noise();
    const standardError = Math.sqrt(variance / differences.length);
    return degrees > 0 && chanceOf(meanOf(differences), { standardError, degrees }) < FALSE_CHANGE;
  }

  #noise(): { variance: number; degrees: number } {
    const groups = [...this.#pairs.values()].filter(({ length }) => length > 1);
    const degrees = sumBy(groups, ({ length }) => length - 1);
    const squares = sumBy(groups, (group) => varianceOf(group) * (group.length - 1));
    return { variance: squares / degrees, degrees };
  }
}

function* probe({ from, to }: Span, evidence: Evidence): Search<void, Differences> {
  evidence.add({ from, to }, yield { purpose: 'search', baseline: from, commit: to });
}

/** Measures a span until it surely holds a change, or surely none of `size`, and gives its part if it holds one. */
function* changeIn(
  span: Span,
  size: number,
  evidence: Evidence,
): Search<Part | undefined, Differences> {
  if (span.from === span.to) return undefined;
  for (let probes = 0; ; probes++) {
    const differences = evidence.of(span);
    if (differences.length > 0) {
      const odds = evidence.oddsOf(differences, size);
      if (odds > 0 && evidence.isPositive(differences))
        return { ...span, size: meanOf(differences) };
      if (odds < -LOG_ODDS) return undefined;
    }
    if (probes === MAX_PROBES_OF_A_SPAN) return undefined;
    yield* probe(span, evidence);
  }
}

/** Finds where the metric has made half of the part's change. Each commit is held against the part's start. */
function crossingIn(
  part: Part,
  skipped: Set<number>,
  evidence: Evidence,
): Search<Span, Differences> {
  // The bad commits refine the size of the change, whose first estimate rests on few rounds.
  const ofBad = [...evidence.of(part)];
  return narrow(part, skipped, function* (commit) {
    const span = { from: part.from, to: commit };
    let odds = 0;
    for (let probes = 0; probes < MAX_PROBES_OF_A_COMMIT && Math.abs(odds) < LOG_ODDS; probes++) {
      yield* probe(span, evidence);
      if (evidence.of(span).length === 0) return undefined;
      odds = evidence.oddsOf(evidence.of(span), meanOf(ofBad));
    }
    if (odds > 0) ofBad.push(...evidence.of(span));
    return odds > 0;
  });
}

/** `ends` holds the last commit against the first, and `limit` is the gate's on the same scale. */
export function* bisectLevel(
  last: number,
  ends: Differences,
  limit: number,
): Search<Located, Differences> {
  const evidence = new Evidence();
  const skipped = new Set<number>();
  const all = { from: 0, to: last };
  evidence.add(all, ends);
  const whole = yield* changeIn(all, meanOf(ends), evidence);
  if (!whole) return { steps: [], unresolved: [] };

  // A change is looked for if it could fail the gate, or is half of the whole. A tenth is too little to matter.
  const sought = Math.max(Math.min(limit, whole.size / 2), whole.size / 10);
  const steps: Part[] = [];
  const unresolved = [whole];
  for (let searches = 0; searches < MAX_SEARCHES; searches++) {
    const part = searches - steps.length < MAX_MISSES && unresolved.shift();
    if (!part) break;
    const { from, to } = yield* crossingIn(part, skipped, evidence);

    // The search chose this span by its earlier trials, so only fresh ones can confirm it.
    const span = { from, to };
    evidence.forget(span);
    evidence.add(span, yield { purpose: 'confirm', baseline: from, commit: to });
    const step = yield* changeIn(span, sought, evidence);
    if (step) steps.push(step);

    // What is left on either side is a second step or a slope, or the step itself after a wrong turn.
    const before = yield* changeIn({ from: part.from, to: from }, sought, evidence);
    const after = yield* changeIn({ from: to, to: part.to }, sought, evidence);
    const rest = [before, after].filter((side) => side !== undefined);
    unresolved.unshift(...(step || rest.length > 0 ? rest : [part]));
  }

  steps.sort((a, b) => a.from - b.from);
  return { steps, unresolved, culprit: culpritAmong(steps, unresolved, whole.size, limit) };
}

function culpritAmong(
  steps: Part[],
  unresolved: Part[],
  whole: number,
  limit: number,
): Part | undefined {
  const parts = [...steps, ...unresolved];
  const first = steps.find(({ from, size }) => {
    const before = sumBy(parts, (part) => (part.to <= from ? part.size : 0));
    return size > limit || (before <= limit && before + size > limit);
  });
  const largest = maxBy(steps, ({ size }) => size);
  return first ?? (largest && largest.size > whole / 2 ? largest : undefined);
}
