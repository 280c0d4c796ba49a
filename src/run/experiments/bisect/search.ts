/** Follows one gate or check through the commits, and makes a run of each probe that the search asks for. */

import { UsageError } from '../../../core/base/errors.ts';
import type { Symptom } from '../../../core/schema/bisection.ts';
import type { Run } from '../../../core/schema/run.ts';
import { bisectLevel, ROUNDS_OF_A_PROBE } from '../../../core/stats/bisect-level.ts';
import { bisectOutcome, type Failures } from '../../../core/stats/bisect-outcome.ts';
import type { Probe, Search, Span } from '../../../core/stats/bisection.ts';
import type { RunContext } from '../../context.ts';
import { preflight } from '../../preflight.ts';
import { planAt, type Work } from './plans.ts';
import type { BisectionRuns } from './runs.ts';
import { failsAt, isRelative, logRatiosOf, obstacleAt, type RelativeSymptom } from './symptoms.ts';

export interface Change extends Span {
  /** It is a share of the value at `from`, and only a relative gate has it. */
  change?: number;
}

export interface Found {
  steps: Change[];
  unresolved: Change[];
  culprit?: Change;
  /** The last run of the culprit against its parent. */
  confirmation?: Run;
  /** Says why each commit was skipped. */
  skipped: Map<number, string>;
}

/** Parity allows for the server's noise itself, so one fresh check confirms it. Scores and limits get two. */
const MARGINS = { parity: 2, other: 3 };

export class SymptomSearch {
  readonly #symptom: Symptom;
  readonly #commits: string[];
  readonly #work: Work;
  readonly #runs: BisectionRuns;
  readonly #context: RunContext;
  readonly #obstacles = new Map<number, string>();
  readonly #measured = new Set<number>();
  readonly #confirmations = new Map<number, Run>();

  constructor(
    symptom: Symptom,
    commits: string[],
    work: Work,
    runs: BisectionRuns,
    context: RunContext,
  ) {
    this.#symptom = symptom;
    this.#commits = commits;
    this.#work = work;
    this.#runs = runs;
    this.#context = context;
  }

  async run(ends: Run): Promise<Found> {
    const found = isRelative(this.#symptom)
      ? await this.#followLevel(this.#symptom, ends)
      : await this.#followOutcome();
    return {
      ...found,
      confirmation: found.culprit && this.#confirmations.get(found.culprit.to),
      skipped: new Map([...this.#obstacles].filter(([commit]) => !this.#measured.has(commit))),
    };
  }

  async #followLevel(symptom: RelativeSymptom, ends: Run): Promise<Omit<Found, 'skipped'>> {
    const sign = Math.sign(symptom.change);
    const last = this.#commits.length - 1;
    const differencesIn = (run: Run, commit: number, baseline = 0): number[] =>
      logRatiosOf(this.#hashOf(commit), this.#hashOf(baseline), symptom, run).map(
        (ratio) => sign * ratio,
      );
    const limit = sign * Math.log1p(sign * symptom.limit);
    const { steps, unresolved, culprit } = await this.#drive(
      bisectLevel(last, differencesIn(ends, last), limit),
      [],
      (run, { commit, baseline }) => {
        const differences = differencesIn(run, commit, baseline);
        if (differences.length > 0) this.#measured.add(commit);
        return differences;
      },
    );
    const changeOf = ({ size, ...span }: Span & { size: number }): Change => ({
      ...span,
      change: Math.expm1(sign * size),
    });
    return {
      steps: steps.map(changeOf),
      unresolved: unresolved.map(changeOf),
      culprit: culprit && changeOf(culprit),
    };
  }

  async #followOutcome(): Promise<Omit<Found, 'skipped'>> {
    const margin = this.#symptom.kind === 'parity' ? MARGINS.parity : MARGINS.other;
    const culprit = await this.#drive<Span | undefined, Failures>(
      bisectOutcome(this.#commits.length - 1, margin),
      new Map(),
      (run, { commit, baseline = commit }) => {
        const failures: Failures = new Map();
        for (const side of [commit, baseline]) {
          const hasFailed = failsAt(this.#hashOf(side), this.#symptom, run);
          if (hasFailed === undefined) continue;
          failures.set(side, hasFailed);
          this.#measured.add(side);
        }
        return failures;
      },
    );
    return { steps: culprit ? [culprit] : [], unresolved: [], culprit };
  }

  /** The search is given `nothing` for a commit that cannot even be planned. */
  async #drive<Result, Observed>(
    search: Search<Result, Observed>,
    nothing: Observed,
    read: (run: Run, probe: Probe) => Observed,
  ): Promise<Result> {
    let next = search.next();
    while (!next.done) {
      const run = await this.#measure(next.value);
      next = search.next(run ? read(run, next.value) : nothing);
    }
    return next.value;
  }

  async #measure({ purpose, commit, baseline }: Probe): Promise<Run | undefined> {
    const context = this.#context;
    const commits = [commit, baseline ?? []].flat().map((one) => this.#hashOf(one));
    const plan = await planAt(this.#work, this.#hashOf(commit), commits[1], context)
      .then((planned) => {
        preflight(planned, context.env);
        return planned;
      })
      .catch((error: unknown) => {
        context.signal.throwIfAborted();
        if (!(error instanceof UsageError)) throw error;
        this.#obstacles.set(commit, error.message);
      });
    if (!plan) return undefined;

    const { min } = plan.repeats;
    if (!isRelative(this.#symptom)) plan.repeats = { min, max: min };
    else if (purpose === 'search') {
      plan.repeats = { min: ROUNDS_OF_A_PROBE, max: ROUNDS_OF_A_PROBE };
      plan.failFast = true;
    }
    const run = await this.#runs.run(plan, { kind: 'bisect-step', purpose, commits });
    if (purpose === 'confirm') this.#confirmations.set(commit, run);
    this.#obstacles.set(commit, obstacleAt(this.#hashOf(commit), this.#symptom, run));
    return run;
  }

  #hashOf(commit: number): string {
    return this.#commits[commit] as string;
  }
}
