import { plural } from '../../core/format/numbers.ts';
import type { Bisection } from '../../core/schema/bisection.ts';
import { type Note, type Section, section } from './section.ts';
import { viewOf } from './view.ts';

/** Gives the verdict, and under it the ordinary report of the run that it rests on. */
export function bisectionSections(bisection: Bisection): Section[] {
  const { good, bad, reason, notes, skipped, runs, trials, run } = bisection;
  const skips = skipped.map(
    ({ commit, reason: message }): Note => ({
      tone: 'quiet',
      label: 'skipped',
      heading: commit.slice(0, 7),
      message,
    }),
  );
  const ofTrials = trials > 0 ? ` and ${plural(trials, 'trial')}` : '';
  const title = `Bisection of ${good.slice(0, 7)}..${bad.slice(0, 7)}, in ${plural(runs.length, 'run')}${ofTrials}`;
  return [section(title, { about: [reason, ...notes], notes: skips }), ...(run ? viewOf(run) : [])];
}
