/** Keeps a cell's trials on one clock, since the two differ by the error of the process's. */

import { uniq } from 'es-toolkit';
import type { Clock } from '../../core/schema/record.ts';
import { type Finding, isTimedBy } from '../../core/schema/run.ts';
import type { Attempt } from '../../core/store/attempts.ts';

export const MIXED_CLOCKS: Finding = {
  code: 'mixed-clocks',
  severity: 'invalid',
  message:
    "It was timed by another clock than the cell's other trials, and is left out. Measure it again with --resume.",
};

function countWholeRounds(attempts: Attempt[], clock: Clock): number {
  const own = attempts.filter(({ isWhole, trial }) => isWhole && isTimedBy(trial, clock));
  return uniq(own.map(({ round }) => round)).length;
}

/** Gives the clock of a cell's whole trials. The process's prevails, since every host can go on with it. */
export function clockOfWhole(attempts: Attempt[]): Clock | undefined {
  return (['process', 'kernel'] as const).find((clock) => countWholeRounds(attempts, clock) > 0);
}

/** Where jobs have repeated a cell's rounds, this is the clock that covers more of them. */
export function clockOfMost(attempts: Attempt[]): Clock {
  const lead = countWholeRounds(attempts, 'process') - countWholeRounds(attempts, 'kernel');
  return lead > 0 ? 'process' : 'kernel';
}

/** Puts a failure in the place of each trial that cannot be pooled with the others. */
export function onOneClock(attempts: Attempt[]): Attempt[] {
  const has = (clock: Clock): boolean => attempts.some(({ trial }) => isTimedBy(trial, clock));
  if (!has('kernel') || !has('process')) return attempts;
  const other = clockOfWhole(attempts) === 'kernel' ? 'process' : 'kernel';
  return attempts.map((attempt) => {
    const { cell, round, trial, isWhole } = attempt;
    if (!isTimedBy(trial, other)) return attempt;
    // A server's crash must not be lost with the trial's figures.
    const crash = isWhole ? undefined : trial?.findings.find((one) => one.severity === 'invalid');
    return { cell, round, failure: crash ?? MIXED_CLOCKS, isWhole: false };
  });
}
