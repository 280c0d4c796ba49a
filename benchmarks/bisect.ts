/** How often a bisection names the right commit, on trials drawn at random with fixed seeds. */

import { range, sumBy } from 'es-toolkit';
import { type Random, seededRandom } from '../src/core/base/random.ts';
import { bisectLevel, type Located, ROUNDS_OF_A_PROBE } from '../src/core/stats/bisect-level.ts';
import { bisectOutcome } from '../src/core/stats/bisect-outcome.ts';
import { narrow, type Probe, type Search, type Span } from '../src/core/stats/bisection.ts';
import { drawNormal } from '../src/core/stats/draws.ts';
import { meanOf } from '../src/core/stats/moments.ts';
import { answerAll, MIN_PAIRED_ROUNDS, type Question } from '../src/judge/gates/evidence.ts';
import { looksOf } from '../src/judge/gates/rounds.ts';
import { UNTIL_DECIDED } from '../src/run/suite/gates.ts';
import { target } from './rig.ts';

const LAST = 64;
const LIMIT = 0.05;
const NOISE = 0.03;
const UNBUILDABLE = 0.1;
const DRAWS = 1000;

interface World {
  /** Throughput falls by each of these shares at a random commit. */
  steps?: number[];
  /** It falls by this share evenly over all commits. */
  slope?: number;
  /** The machine's speed has this standard deviation between runs, and wanders by 1% a trial within one. */
  drift?: number;
  /** This share of the trials is 10% to 40% slower. */
  spikes?: number;
  /** The search holds a commit against the mean that its baseline had in an earlier run. */
  isAlone?: boolean;
}

class Machine {
  readonly causes: number[];
  readonly broken: Set<number>;
  trials = 0;
  readonly #world: World;
  readonly #random: Random;
  #speed = 0;

  constructor(world: World, random: Random) {
    this.#world = world;
    this.#random = random;
    const causes = new Set<number>();
    while (causes.size < (world.steps?.length ?? 0)) causes.add(1 + Math.floor(random() * LAST));
    this.causes = [...causes].sort((a, b) => a - b);
    this.broken = new Set(range(1, LAST).filter(() => random() < UNBUILDABLE));
  }

  startRun(): void {
    this.#speed = (this.#world.drift ?? 0) * drawNormal(this.#random);
  }

  /** Gives the logarithm of one trial's throughput. */
  measure(commit: number): number {
    const { steps = [], slope = 0, drift, spikes = 0 } = this.#world;
    const random = this.#random;
    this.trials++;
    if (drift) this.#speed += 0.01 * drawNormal(random);
    const level = sumBy(this.causes, (cause, at) =>
      commit >= cause ? Math.log1p(-(steps[at] as number)) : 0,
    );
    const spike = random() < spikes ? Math.log(0.9 - 0.3 * random()) : 0;
    const noise = NOISE * drawNormal(random);
    return level + (Math.log1p(-slope) * commit) / LAST + this.#speed + spike + noise;
  }

  round(commit: number, baseline: number, round: number): [baseline: number, commit: number] {
    if (round % 2 === 0) return [this.measure(baseline), this.measure(commit)];
    const own = this.measure(commit);
    return [this.measure(baseline), own];
  }

  /** Measures until the gate is decided, as a suite's run does. */
  gated(commit: number, baseline: number): { differences: number[]; hasFailed: boolean } {
    this.startRun();
    const looks = looksOf(UNTIL_DECIDED);
    const rounds: [number, number][] = [];
    let outcome: string | undefined;
    for (const look of looks) {
      while (rounds.length < look) rounds.push(this.round(commit, baseline, rounds.length + 1));
      const question: Question = {
        baseline: rounds.map(([value]) => Math.exp(value)),
        candidate: rounds.map(([, value]) => Math.exp(value)),
        isPaired: look >= MIN_PAIRED_ROUNDS,
        isRobust: true,
        harm: -1,
        limit: LIMIT,
      };
      outcome = answerAll([question], looks.length)[0]?.outcome;
      if (outcome !== 'inconclusive') break;
    }
    return { differences: rounds.map(([a, b]) => a - b), hasFailed: outcome === 'failed' };
  }

  /** An answer is right if it holds the first cause, and no other commit that builds. */
  judge(span: Span | undefined): 'right' | 'wrong' | 'none' {
    if (!span) return 'none';
    const [cause = -1] = this.causes;
    return span.from < cause && cause <= span.to ? 'right' : 'wrong';
  }
}

function drive<Result, Observed>(
  search: Search<Result, Observed>,
  observe: (probe: Probe) => Observed,
): Result {
  let next = search.next();
  while (!next.done) next = search.next(observe(next.value));
  return next.value;
}

function ours(machine: Machine, { isAlone }: World): Located {
  const ends = machine.gated(LAST, 0);
  if (!ends.hasFailed) return { steps: [], unresolved: [] };
  const stored = new Map<number, number>();
  const levelOf = (commit: number): number => {
    if (!stored.has(commit)) {
      machine.startRun();
      stored.set(commit, meanOf(range(6).map(() => machine.measure(commit))));
    }
    return stored.get(commit) as number;
  };

  const search = bisectLevel(LAST, ends.differences, -Math.log1p(-LIMIT));
  return drive(search, ({ purpose, commit, baseline = 0 }) => {
    if (machine.broken.has(commit)) return [];
    if (purpose === 'confirm') return machine.gated(commit, baseline).differences;
    const level = isAlone ? levelOf(baseline) : undefined;
    machine.startRun();
    return range(1, ROUNDS_OF_A_PROBE + 1).map((round) => {
      if (level !== undefined) return level - machine.measure(commit);
      const [before, after] = machine.round(commit, baseline, round);
      return before - after;
    });
  });
}

/** `git bisect run` with a script that holds the mean of its trials against that of the good end, less the limit. */
function plain(machine: Machine, trials: number): Span {
  const meanAt = (commit: number): number => {
    machine.startRun();
    return meanOf(range(trials).map(() => machine.measure(commit)));
  };
  const threshold = meanAt(0) + Math.log1p(-LIMIT);
  const search = narrow<boolean | undefined>({ from: 0, to: LAST }, new Set(), function* (commit) {
    return yield { purpose: 'search', commit };
  });
  return drive(search, ({ commit }) =>
    machine.broken.has(commit) ? undefined : meanAt(commit) < threshold,
  );
}

/** A limit or an eval that gives the wrong outcome one time in ten. */
function flaky(machine: Machine, random: Random): Span | undefined {
  return drive(bisectOutcome(LAST, 3), ({ commit, baseline }) => {
    const sides = [commit, baseline ?? []].flat().filter((side) => !machine.broken.has(side));
    machine.trials += sides.length;
    const [cause = 0] = machine.causes;
    return new Map(sides.map((side) => [side, side >= cause !== random() < 0.1]));
  });
}

type Method = (
  machine: Machine,
  world: World,
  random: Random,
) => Partial<Located> | { culprit?: Span };

function simulate(name: string, world: World, method: Method) {
  const random = seededRandom('bisect', name);
  const draws = range(DRAWS).map(() => {
    const machine = new Machine(world, random);
    const found = { steps: [], unresolved: [], ...method(machine, world, random) };
    const parts = found.steps.length + found.unresolved.length;
    return { answer: machine.judge(found.culprit), trials: machine.trials, parts };
  });
  const shareOf = (happens: (draw: (typeof draws)[number]) => boolean): number =>
    Number(((100 * draws.filter(happens).length) / DRAWS).toFixed(1));
  return {
    name,
    'right %': shareOf(({ answer }) => answer === 'right'),
    'wrong %': shareOf(({ answer }) => answer === 'wrong'),
    'several parts %': shareOf(({ parts }) => parts > 1),
    trials: Math.round(meanOf(draws.map(({ trials }) => trials))),
  };
}

export async function bisect(): Promise<boolean> {
  const step = { steps: [0.1] };
  const drifting = { ...step, drift: 0.3 };
  const git =
    (trials: number): Method =>
    (machine) => ({ culprit: plain(machine, trials) });
  const main = simulate('a 10% step', step, ours);
  console.table([
    main,
    simulate('  git bisect run, 1 trial', step, git(1)),
    simulate('  git bisect run, 3 trials', step, git(3)),
    simulate('  git bisect run, 12 trials', step, git(12)),
    simulate('with 30% drift', drifting, ours),
    simulate('  commits measured alone', { ...drifting, isAlone: true }, ours),
    simulate('  git bisect run, 12 trials', drifting, git(12)),
    simulate('with drift and 5% spikes', { ...drifting, spikes: 0.05 }, ours),
    simulate('two 10% steps, drift', { ...drifting, steps: [0.1, 0.1] }, ours),
    simulate('a 20% slope, drift', { slope: 0.2, drift: 0.3 }, ours),
    simulate('no change, drift', { drift: 0.3 }, ours),
    simulate('a check that errs 1 time in 10', step, (machine, _, random) => ({
      culprit: flaky(machine, random),
    })),
  ]);
  return [
    target('right at least 95% of the time', `${main['right %']}%`, main['right %'] >= 95),
    target('a wrong commit at most 1%', `${main['wrong %']}%`, main['wrong %'] <= 1),
  ].every(Boolean);
}
