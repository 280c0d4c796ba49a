/** Words the verdict of a gate whose baseline is missing, has too few nights, or must be replaced. */

import { plural } from '../../core/format/numbers.ts';
import type { Ruling } from './absolute.ts';
import { FOUNDING_NIGHTS } from './between-runs.ts';
import { distrustOf } from './comparable.ts';
import type { Question } from './evidence.ts';
import { needsInterval, type RelativeGate, USE_AGAINST } from './relative.ts';
import type { Pair } from './series.ts';
import { valuesOfRuns } from './sides.ts';

/** An excused gate is inconclusive, but does not change the run's exit code. */
export function excused(gate: RelativeGate, why: string): Ruling {
  return { ...gate, outcome: 'inconclusive', no_baseline: 'not-yet', message: why };
}

export const NEW_WORK = 'This cell is new or redefined, so it can have no baseline yet.';

export function withoutBaseline(gate: RelativeGate, pair: Pair): Ruling {
  const { source, baselineName, isFounding, isNewWork } = pair;
  if (isNewWork) return excused(gate, NEW_WORK);
  if (isFounding) {
    const founds = excused(
      gate,
      `There is nothing to hold this cell against yet. This run founds ${baselineName}.`,
    );
    const missing = FOUNDING_NIGHTS - valuesOfRuns(pair.history ?? [], gate.metric).length;
    return needsInterval(gate) && missing > 0 ? whileBuilding(founds, missing) : founds;
  }

  const same = 'with the same suite, profiles, overrides and hardware';
  const remedies = {
    commit: `Run it on a clean checkout of that commit, ${same}. Or ${USE_AGAINST}.`,
    published: `Run it with --publish on the main branch, ${same}.`,
    history: `Run it into that store from a clean checkout, ${same}.`,
  };
  return {
    ...gate,
    outcome: 'not-comparable',
    no_baseline: source === 'published' ? 'unpublished' : undefined,
    message: `There is nothing to hold this cell against in ${baselineName}. ${source ? remedies[source] : 'Measure the same workload and load there.'}`,
  };
}

/**
 * Adds how to accept the new result as the baseline, since the gate would otherwise block every
 * later run.
 */
export function withAcceptance(ruling: Ruling, { source, candidate }: Pair): Ruling {
  if (ruling.more_runs) return ruling;
  if (ruling.outcome === 'passed' || ruling.no_baseline || !candidate || distrustOf(candidate, ''))
    return ruling;
  const day = candidate.entries[0].run.provenance.started_at.slice(0, 10);
  const how =
    (source === 'history' && `set the baseline to history:${day}`) ||
    (source === 'published' && 'publish this run with --force');
  return how ? { ...ruling, message: `${ruling.message} To accept it as it is, ${how}.` } : ruling;
}

function whileBuilding(ruling: Ruling, missing: number): Ruling {
  return {
    ...ruling,
    no_baseline: 'not-yet',
    more_runs: missing,
    message: `${ruling.message} The history needs ${plural(missing, 'more run')}, counting this one.`,
  };
}

/** An inconclusive gate is excused if only more runs can settle it, and this run is one of them. */
export function whileFounding(ruling: Ruling, question: Question, pair: Pair): Ruling {
  if (ruling.outcome !== 'inconclusive') return ruling;
  const missing = ruling.more_runs;
  if (missing && pair.isFounding) return whileBuilding(ruling, missing);
  if (missing)
    return {
      ...ruling,
      no_baseline: pair.source === 'published' ? 'unpublished' : undefined,
      message: `${ruling.message} The store's history of this cell needs ${plural(missing, 'more run')} to show it. Until then, ${USE_AGAINST}, or choose a plain threshold.`,
    };

  // A long history has few baseline nights only if its other nights were worse, so a night that is
  // past the limit is not excused.
  const needed = Math.min(FOUNDING_NIGHTS, pair.nights ?? 0) - question.baseline.length;
  const isWithinLimit = question.harm * (ruling.change ?? 0) <= question.limit;
  return needed > 0 && pair.isFounding && isWithinLimit ? whileBuilding(ruling, needed) : ruling;
}
