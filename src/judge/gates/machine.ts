/**
 * Finds where the machine differed between the sides of a comparison. It looks only at the machine's
 * readings and never at a measured figure, so that leaving out a round favours neither side.
 */

import { median, sumBy } from 'es-toolkit';
import { formatCount, plural } from '../../core/format/numbers.ts';
import { type MachineReadings, meanReadings } from '../../core/schema/machine.ts';
import type { Repeats } from '../../core/schema/run-plan.ts';
import type { Entry, Pair, Series } from './series.ts';

type Sides = Pick<Pair, 'baseline' | 'candidate'>;

interface Source {
  name: keyof MachineReadings;
  /** Says how much worse the machine was for the candidate. From 1 or -1 on, the sides differ. */
  gap(baseline: number, candidate: number): number;
  label: string;
  unit: string;
}

const SOURCES: Source[] = [
  {
    name: 'other_cpu_percent',
    gap: (baseline, candidate) => (candidate - baseline) / 10,
    label: "other processes' CPU use",
    unit: '%',
  },
  {
    name: 'steal_percent',
    gap: (baseline, candidate) => (candidate - baseline) / 5,
    label: 'steal time',
    unit: '%',
  },
  {
    name: 'gpu_clock_mhz',
    gap: (baseline, candidate) => (baseline - candidate) / (0.05 * Math.max(baseline, candidate)),
    label: 'the GPU clock',
    unit: ' MHz',
  },
  {
    name: 'gpu_throttled_percent',
    gap: (baseline, candidate) => (candidate - baseline) / 50,
    label: 'GPU throttling',
    unit: '% of the time',
  },
];

export interface MachineDifference {
  source: Source;
  baseline: number;
  candidate: number;
  /** This is 1 if the candidate had the worse machine, and -1 if the baseline had. */
  direction: number;
}

interface Round {
  round: number;
  differences: MachineDifference[];
}

/** Chance puts this many rounds on the same side one time in sixteen. */
const MIN_ONE_SIDED_ROUNDS = 5;

function differencesOf(
  before: MachineReadings = {},
  after: MachineReadings = {},
): MachineDifference[] {
  return SOURCES.flatMap((source) => {
    const [baseline, candidate] = [before[source.name], after[source.name]];
    if (baseline === undefined || candidate === undefined) return [];
    const gap = source.gap(baseline, candidate);
    return Math.abs(gap) >= 1 ? { source, baseline, candidate, direction: Math.sign(gap) } : [];
  });
}

/** Gives the rounds in which the two sides took turns in one run. */
function sharedRounds({ baseline, candidate }: Sides): Round[] {
  if (baseline?.entries.length !== 1 || candidate?.entries.length !== 1) return [];
  const [[before], [after]] = [baseline.entries, candidate.entries];
  if (before.run.id !== after.run.id || after.run.provenance.suite?.order !== 'alternate')
    return [];
  return after.cell.trials.flatMap(({ round, reused_from, machine }) => {
    const other = before.cell.trials.find(
      (trial) => trial.round === round && trial.reused_from === reused_from,
    );
    return other ? { round, differences: differencesOf(other.machine, machine) } : [];
  });
}

function differingAmong(rounds: Round[]): Round[] {
  return rounds.filter(({ differences }) => differences.length > 0);
}

/** Whether a reading was worse for one side more often than chance explains, by a sign test at two standard deviations. */
function isOneSided(rounds: Round[]): boolean {
  const all = rounds.flatMap(({ differences }) => differences);
  return SOURCES.some((source) => {
    const own = all.filter((difference) => difference.source === source);
    const excess = Math.abs(sumBy(own, ({ direction }) => direction));
    return own.length >= MIN_ONE_SIDED_ROUNDS && excess >= 2 * Math.sqrt(own.length);
  });
}

/**
 * Gives the rounds that are left out on both sides. A difference in most rounds, or one that keeps to
 * one side, may be a server's own doing, so then every round counts.
 */
export function roundsLeftOut(sides: Sides): number[] {
  const rounds = sharedRounds(sides);
  const differing = differingAmong(rounds);
  if (differing.length > rounds.length / 2 || isOneSided(rounds)) return [];
  return differing.map(({ round }) => round);
}

/** Whether rounds in which the machine differed must be made up for, whatever the gates say so far. */
export function lacksEvenRounds(sides: Sides, { min }: Repeats): boolean {
  const rounds = sharedRounds(sides);
  const differing = differingAmong(rounds).length;
  return differing > 0 && rounds.length - differing < min && !isOneSided(rounds);
}

export function describeMachines(baseline: Series, candidate: Series): string | undefined {
  const rounds = sharedRounds({ baseline, candidate });
  if (rounds.length === 0) {
    const differences = differencesOf(meanOver(baseline), meanOver(candidate));
    return differences.length > 0
      ? `The machine differed between the sides: on average, ${describeReadings(differences)}. That may be part of any change. Measure both sides in alternation, as --against does.`
      : undefined;
  }

  const differing = differingAmong(rounds);
  const [first] = differing;
  if (!first) return undefined;
  const numbers = differing.map(({ round }) => round).join(', ');
  const seen = `The machine differed between the sides in ${differing.length} of ${plural(rounds.length, 'round')} (${numbers}). In round ${first.round}, ${describeReadings(first.differences)}.`;
  if (roundsLeftOut({ baseline, candidate }).length > 0)
    return `${seen} Such rounds count as trials, but the changes and gates leave them out on both sides.`;
  return isOneSided(rounds)
    ? `${seen} All rounds count, since one side had the worse machine so often that its server is the likely cause. Look for work that it hands to another process, or for heat and power limits.`
    : `${seen} All rounds count, since most differed and a server may be the cause. If it is not, use a quieter machine.`;
}

/** Compares the usual run of each side, so that one busy night does not stand for a whole baseline. */
export function differencesBetweenRuns(baseline: Entry[], candidate: Entry[]): MachineDifference[] {
  const usualOf = (entries: Entry[]): MachineReadings => {
    const runs = entries.map((entry) => meanOver({ entries: [entry] }));
    return Object.fromEntries(
      SOURCES.flatMap(({ name }) => {
        const values = runs.flatMap((readings) => readings?.[name] ?? []);
        return values.length > 0 ? [[name, median(values)]] : [];
      }),
    );
  };
  return differencesOf(usualOf(baseline), usualOf(candidate));
}

function meanOver({ entries }: Pick<Series, 'entries'>): MachineReadings | undefined {
  return meanReadings(entries.flatMap(({ cell }) => cell.trials.map(({ machine }) => machine)));
}

export function describeReadings(differences: MachineDifference[]): string {
  return differences
    .map(
      ({ source: { label, unit }, baseline, candidate }) =>
        `${label} was ${formatCount(baseline)}${unit} for the baseline and ${formatCount(candidate)}${unit} for the candidate`,
    )
    .join('; ');
}
