/** How often gates fail with and without a true change, on trials drawn at random with fixed seeds. */
import { formatPercent } from '../src/base/format.ts';
import { type Random, seededRandom } from '../src/base/random.ts';
import {
  type Answer,
  answerAll,
  changeOf,
  MIN_PAIRED_ROUNDS,
  type Question,
} from '../src/gate/evidence.ts';
import { goodNights } from '../src/gate/nights.ts';
import { drawNormal } from '../src/stats/draws.ts';
import { target } from './rig.ts';

const LIMIT = 0.05;
const DRAWS = 2000;

interface World {
  noise: number;
  trials: number;
  gates?: number;
  /** The true fall in throughput. It strikes the first gate only. */
  regression?: number;
  /** The share of the noise's variance that the two trials of a round have in common. */
  shared?: number;
  isPaired?: boolean;
  /** Makes the repeats a range, from `trials` up to this. */
  maxTrials?: number;
}

function addRound(
  question: Question,
  regression: number,
  { noise, shared = 0 }: World,
  random: Random,
): void {
  const drift = Math.sqrt(shared) * drawNormal(random);
  const draw = (): number => Math.exp(noise * (drift + Math.sqrt(1 - shared) * drawNormal(random)));
  question.baseline.push(draw());
  question.candidate.push((1 - regression) * draw());
}

function play(world: World, random: Random): { questions: Question[]; answers: Answer[] } {
  const { trials, gates = 1, regression = 0, maxTrials = trials } = world;
  const questions = Array.from(
    { length: gates },
    (): Question => ({ baseline: [], candidate: [], isPaired: false, harm: -1, limit: LIMIT }),
  );
  let answers: Answer[] = [];
  for (let round = 1; round <= maxTrials; round++) {
    questions.forEach((question, index) => {
      if ((answers[index]?.outcome ?? 'inconclusive') !== 'inconclusive') return;
      addRound(question, index === 0 ? regression : 0, world, random);
      question.isPaired = world.isPaired ?? question.baseline.length >= MIN_PAIRED_ROUNDS;
    });
    if (round >= trials) answers = answerAll(questions, maxTrials - trials + 1);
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
    '1 gate, 3..10 trials': { noise: 0.08, trials: 3, maxTrials: 10 },
    '60 gates, 3..10 trials': { noise: 0.08, trials: 3, maxTrials: 10, gates: 60 },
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
      `false alarms at most 5%: ${name}`,
      `${percent(ours)} of ${draws}; a plain threshold ${percent(plain)}`,
      ours <= 0.05,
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
      '3..10': percent(caught({ ...world, trials: 3, maxTrials: 10 })),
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

function pairing(): void {
  console.log('\nA 9% regression is caught, unpaired / paired:');
  const worlds = [0.02, 0.05, 0.1].flatMap((noise) =>
    [3, 5, 8].map((trials) => ({ noise, trials })),
  );
  const rows = worlds.map(({ noise, trials }) => {
    const cells = [0, 0.5, 0.8].map((shared) => {
      const rates = [false, true].map((isPaired) =>
        caught({ noise, regression: 0.09, trials, shared, isPaired }),
      );
      return [`${formatPercent(shared)} shared`, rates.map(percent).join(' / ')];
    });
    return { noise: formatPercent(noise), trials, ...Object.fromEntries(cells) };
  });
  console.table(rows);
}

function history(): boolean {
  const failsOn = (regression: number, slowNight: number): number =>
    rateOf(['history', regression, slowNight], DRAWS, (random) => {
      const night = (): number => Math.exp(0.02 * drawNormal(random));
      const nights = Array.from(
        { length: 10 },
        (_, index) => night() * (index === 4 ? 1 - slowNight : 1),
      );
      const baseline = goodNights(nights, -1, nights.length);
      const question: Question = {
        baseline,
        candidate: [night() * (1 - regression)],
        isPaired: false,
        harm: -1,
        limit: LIMIT,
      };
      return answerAll([question], 1)[0]?.outcome === 'failed';
    });
  const [usual, withSlowNight, falsely] = [failsOn(0.09, 0), failsOn(0.09, 0.3), failsOn(0, 0)];
  const figures = `9% caught ${percent(usual)}, and ${percent(withSlowNight)} with one night 30% slow; false alarms ${percent(falsely)}`;
  return target(
    'against ten nights at 2% noise',
    figures,
    falsely <= 0.05 && withSlowNight >= usual - 0.03,
  );
}

export async function gates(): Promise<boolean> {
  const met = [...falseAlarms(), power(), history()];
  pairing();
  return met.every(Boolean);
}
