/** How gates fare on machines that drift and have spikes, and which statistic does best there. */

import { meanBy } from 'es-toolkit';
import { answerAll, MIN_PAIRED_ROUNDS, TAIL } from '../src/judge/gates/evidence.ts';
import { looksOf } from '../src/judge/gates/rounds.ts';
import {
  drawRounds,
  type Machine,
  type Played,
  playAlternated,
  playMany,
  playStored,
  shareOf,
  type World,
} from '../test/support/simulated-gates.ts';
import { target } from './rig.ts';

const DRAWS = 1000;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

const DRIFTING: Machine = { noise: 0.01, drift: 0.3, wander: 0.005, spikes: 0.05 };
const MACHINES: Record<string, Machine> = {
  'log-normal': { noise: 0.01 },
  'heavy tails': { noise: 0.01, hasHeavyTails: true },
  drift: { ...DRIFTING, spikes: 0 },
  'drift and spikes': DRIFTING,
};
const SMALL_REGRESSION = { regression: 0.02, limit: 0.01 };

function statistics(): boolean[] {
  console.log('\nA 2% regression is caught within 20 rounds, at a limit of 1%:');
  const looks = looksOf({ min: 3, max: 30 });
  const caught = (machine: Machine, pairedFrom: number, isRobust: boolean): number => {
    const world = { ...machine, ...SMALL_REGRESSION };
    const played = playMany(world, DRAWS, (random): Played => {
      const [before, after] = drawRounds(world, 20, random);
      for (const rounds of looks.filter((look) => look <= 20)) {
        const sides = { baseline: before.slice(0, rounds), candidate: after.slice(0, rounds) };
        const rule = { isPaired: rounds >= pairedFrom, isRobust, limit: world.limit };
        const [answer] = answerAll([{ ...sides, ...rule, harm: -1 }], looks.length);
        if (answer?.outcome !== 'inconclusive') return { outcome: answer?.outcome };
      }
      return {};
    });
    return shareOf(played, 'failed');
  };
  const choices: [name: string, pairedFrom: number, isRobust: boolean][] = [
    ['never paired', Number.POSITIVE_INFINITY, false],
    ['paired from 8, mean', MIN_PAIRED_ROUNDS, false],
    ['paired from 3, biweight', 3, true],
    ['paired from 8, biweight', MIN_PAIRED_ROUNDS, true],
  ];
  console.table(
    choices.map(([statistic, pairedFrom, isRobust]) => ({
      statistic,
      ...Object.fromEntries(
        Object.entries(MACHINES).map(([name, machine]) => [
          name,
          percent(caught(machine, pairedFrom, isRobust)),
        ]),
      ),
    })),
  );
  return [];
}

function alternated(): boolean[] {
  const play = (world: World): Played[] =>
    playMany(world, DRAWS, (random) => playAlternated(world, random));
  const machines = { ...MACHINES, rough: { ...DRIFTING, noise: 0.08, wander: 0.03, spikes: 0.1 } };
  return Object.entries(machines).map(([name, machine]) => {
    const [tight, usual] = [play({ ...machine, limit: 0.01 }), play(machine)];
    const falsely = Math.max(shareOf(tight, 'failed'), shareOf(usual, 'failed'));
    const caught = shareOf(play({ ...machine, ...SMALL_REGRESSION }), 'failed', 20);
    const rounds = meanBy(usual, (one) => one.rounds ?? 0).toFixed(1);
    return target(
      `--against, ${name}`,
      `false alarms ${percent(falsely)}; 2% caught ${percent(caught)}; equal sides pass 5% ${percent(shareOf(usual, 'passed'))} in ${rounds} rounds`,
      // The power is promised at a standard deviation of 1%, and that of the heavy tails is 1.7%.
      falsely <= TAIL && (machine.noise > 0.01 || machine.hasHeavyTails === true || caught >= 0.9),
    );
  });
}

const STORED_MACHINES: Record<string, Machine> = {
  '1% between runs': { noise: 0.005, drift: 0.01 },
  '2% between runs': { noise: 0.005, drift: 0.02 },
  '8% between runs': { noise: 0.005, drift: 0.08 },
  '1% between runs, and spikes': { noise: 0.005, drift: 0.01, spikes: 0.05 },
  '30% between runs, and spikes': DRIFTING,
  'one run in five is 30% slower': { noise: 0.005, drift: 0.01, busyRuns: 0.2 },
  'the same, and the readings show it': {
    noise: 0.005,
    drift: 0.01,
    busyRuns: 0.2,
    hasReadings: true,
  },
};

function stored(source: 'commit' | 'history'): boolean[] {
  return Object.entries(STORED_MACHINES).map(([name, machine]) => {
    const play = (world: World, count: number): Played[] =>
      playMany([world, source, count], DRAWS, (random) => playStored(world, random, source, count));
    const unchanged = [5, 10, 30].map((count) => play(machine, count));
    const falsely = unchanged.map((played) => shareOf(played, 'failed'));
    const caught = shareOf(play({ ...machine, regression: 0.09 }, 10), 'failed');
    return target(
      `${source}, ${name}`,
      `false alarms after 5, 10 and 30 runs ${falsely.map(percent).join(', ')}; after 10, ${percent(shareOf(unchanged[1] ?? [], 'passed'))} pass and 9% caught ${percent(caught)}`,
      // A short history may hold no busy run, and then only the readings can tell one from a regression.
      Math.max(...(machine.busyRuns && !machine.hasReadings ? falsely.slice(-1) : falsely)) <= TAIL,
    );
  });
}

export const acrossMachines = {
  statistics,
  alternated,
  stored: (): boolean[] => stored('commit'),
  history: (): boolean[] => stored('history'),
};
