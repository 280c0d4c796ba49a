/** How often gates fail with and without a true change, on trials drawn at random with fixed seeds. */

import { type Random, seededRandom } from '../src/core/base/random.ts';
import { formatPercent } from '../src/core/format/numbers.ts';
import { drawNormal } from '../src/core/stats/draws.ts';
import { meanOf } from '../src/core/stats/moments.ts';
import {
  type Answer,
  answerAll,
  changeOf,
  MIN_PAIRED_ROUNDS,
  type Question,
} from '../src/judge/gates/evidence.ts';
import { looksOf } from '../src/judge/gates/rounds.ts';
import { acrossMachines } from './gates-machines.ts';
import { target } from './rig.ts';

const LIMIT = 0.05;
const DRAWS = 2000;

interface World {
  noise: number;
  trials: number;
  gates?: number;
  /** The true fall in throughput. It strikes the first gate only. */
  regression?: number;
  /** Makes the repeats a range, from `trials` up to this. */
  maxTrials?: number;
}

function addRound(question: Question, regression: number, { noise }: World, random: Random): void {
  const draw = (): number => Math.exp(noise * drawNormal(random));
  question.baseline.push(draw());
  question.candidate.push((1 - regression) * draw());
}

function play(world: World, random: Random): { questions: Question[]; answers: Answer[] } {
  const { trials, gates = 1, regression = 0, maxTrials = trials } = world;
  const questions = Array.from(
    { length: gates },
    (): Question => ({
      baseline: [],
      candidate: [],
      isPaired: false,
      isRobust: true,
      harm: -1,
      limit: LIMIT,
    }),
  );
  let answers: Answer[] = [];
  const looks = looksOf({ min: trials, max: maxTrials });
  for (let round = 1; round <= maxTrials; round++) {
    questions.forEach((question, index) => {
      if ((answers[index]?.outcome ?? 'inconclusive') !== 'inconclusive') return;
      addRound(question, index === 0 ? regression : 0, world, random);
      question.isPaired = question.baseline.length >= MIN_PAIRED_ROUNDS;
    });
    if (looks.includes(round)) answers = answerAll(questions, looks.length);
  }
  return { questions, answers };
}

function rateOf(label: unknown, draws: number, happens: (random: Random) => boolean): number {
  const random = seededRandom(JSON.stringify(label));
  return Array.from({ length: draws }).filter(() => happens(random)).length / draws;
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

function caught(world: World, draws = DRAWS): number {
  return rateOf(world, draws, (random) => play(world, random).answers[0]?.outcome === 'failed');
}

function falseAlarms(): boolean[] {
  const worlds: Record<string, World> = {
    '1 gate, 3 trials': { noise: 0.08, trials: 3 },
    '60 gates, 3 trials': { noise: 0.08, trials: 3, gates: 60 },
    '1 gate, 3..30 trials': { noise: 0.08, trials: 3, maxTrials: 30 },
    '60 gates, 3..30 trials': { noise: 0.08, trials: 3, maxTrials: 30, gates: 60 },
  };
  return Object.entries(worlds).map(([name, world]) => {
    const draws = world.gates && world.maxTrials ? DRAWS / 5 : DRAWS;
    const ours = rateOf(world, draws, (random) =>
      play(world, random).answers.some(({ outcome }) => outcome === 'failed'),
    );
    const plain = rateOf(world, DRAWS / 2, (random) =>
      play({ ...world, maxTrials: undefined }, random).questions.some(
        (sides) => changeOf(sides, 1).change < -LIMIT,
      ),
    );
    return target(
      `false alarms at most 2.5%: ${name}`,
      `${percent(ours)} of ${draws}; a plain threshold ${percent(plain)}`,
      ours <= 0.025,
    );
  });
}

function power(): boolean {
  console.log('\nA 9% regression is caught:');
  const rows = [0.01, 0.02, 0.04, 0.08].map((noise) => {
    const world = { noise, regression: 0.09 };
    return {
      noise: formatPercent(noise),
      '3 trials': percent(caught({ ...world, trials: 3 })),
      '5 trials': percent(caught({ ...world, trials: 5 })),
      '10 trials': percent(caught({ ...world, trials: 10 })),
      '3..30': percent(caught({ ...world, trials: 3, maxTrials: 30 })),
      '60 gates, 5 trials': percent(caught({ ...world, trials: 5, gates: 60 }, DRAWS / 5)),
      '60 gates, 10 trials': percent(caught({ ...world, trials: 10, gates: 60 }, DRAWS / 5)),
    };
  });
  console.table(rows);
  const headline = caught({ noise: 0.02, regression: 0.09, trials: 5 });
  return target(
    'caught at least 95% of the time at 2% noise and 5 trials',
    percent(headline),
    headline >= 0.95,
  );
}

/** How often two equal servers pass, and how many rounds that takes. */
function healthyPairs(): boolean {
  console.log('\nEqual servers pass a limit of 5%, in this many rounds on average:');
  const passing = (noise: number, maxTrials: number): { share: number; rounds: number } => {
    const world = { noise, trials: 3, maxTrials };
    const random = seededRandom(JSON.stringify(world));
    const played = Array.from({ length: DRAWS }, () => play(world, random));
    return {
      share: played.filter(({ answers }) => answers[0]?.outcome === 'passed').length / DRAWS,
      rounds: meanOf(played.map(({ questions }) => questions[0]?.baseline.length ?? 0)),
    };
  };
  const describe = ({ share, rounds }: { share: number; rounds: number }): string =>
    `${percent(share)} in ${rounds.toFixed(1)}`;
  console.table(
    [0.01, 0.02, 0.03, 0.04, 0.08].map((noise) => ({
      noise: formatPercent(noise),
      '3..10': describe(passing(noise, 10)),
      '3..30': describe(passing(noise, 30)),
    })),
  );
  const { share } = passing(0.04, 30);
  return target(
    'equal servers pass at least 90% of the time at 4% noise',
    percent(share),
    share >= 0.9,
  );
}

/** The variable `GATES` can name some of the tables, as in `GATES=stored,history`. */
export async function gates(): Promise<boolean> {
  const parts = process.env.GATES?.split(',');
  const tables: Record<string, () => boolean[]> = {
    plain: () => [...falseAlarms(), power(), healthyPairs()],
    ...acrossMachines,
  };
  return Object.entries(tables)
    .flatMap(([name, make]) => ((parts?.includes(name) ?? true) ? make() : []))
    .every(Boolean);
}
