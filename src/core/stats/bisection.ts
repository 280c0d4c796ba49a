/**
 * Chooses what a bisection measures next. Commits are numbered from 0, the good end. A search is a generator
 * that yields probes and takes their results, so the same results always lead to the same probes.
 */

export interface Probe {
  /** A `confirm` probe is judged by the suite's gates, and has as many rounds as they need. */
  purpose: 'search' | 'confirm';
  commit: number;
  /** The two commits are measured in alternation. */
  baseline?: number;
}

/** The change lies after `from`, and at or before `to`. */
export interface Span {
  from: number;
  to: number;
}

export type Search<Result, Observed> = Generator<Probe, Result, Observed>;

/**
 * Halves the span until only skipped commits are left inside it. `isBad` gives nothing for a commit that
 * cannot be measured, which is then added to `skipped`.
 */
export function* narrow<Observed>(
  span: Span,
  skipped: Set<number>,
  isBad: (commit: number) => Search<boolean | undefined, Observed>,
): Search<Span, Observed> {
  let { from, to } = span;
  for (;;) {
    const middle = (from + to) / 2;
    const [commit] = Array.from({ length: to - from - 1 }, (_, at) => from + 1 + at)
      .filter((one) => !skipped.has(one))
      .sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
    if (commit === undefined) return { from, to };

    const answer = yield* isBad(commit);
    if (answer === undefined) skipped.add(commit);
    else if (answer) to = commit;
    else from = commit;
  }
}
