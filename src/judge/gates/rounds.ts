/** Decides when a suite's gates are judged, and whether further rounds are worth their time. */

import type { Repeats } from '../../core/schema/run-plan.ts';
import type { Answer, Question } from './evidence.ts';

/**
 * Each time the gates are judged (a look) uses part of the false-alarm rate, so looks are spaced by
 * about this ratio.
 */
const LOOK_RATIO = 1.5;
/** With fewer trials, a few spikes can make a gate seem out of reach. */
const MIN_TRIALS_TO_GIVE_UP = 14;
/** The noise may turn out lower than it seems, so a gate is given up only if it is out of reach by this factor. */
const OUT_OF_REACH = 1.5;

/** The numbers of rounds after which the gates are judged, such as 3, 4, 6, 9, 14, 20 and 30. */
export function looksOf({ min, max }: Repeats): number[] {
  const steps = Math.ceil(Math.log(max / min) / Math.log(LOOK_RATIO));
  const looks = Array.from({ length: steps }, (_, step) =>
    Math.round(min * (max / min) ** (step / steps)),
  );
  return [...new Set([...looks, max])];
}

/** Whether the remaining rounds could narrow an interval of this width to within the limit. */
function isWithinReach(width: number, limit: number, trials: number, { max }: Repeats): boolean {
  return (
    trials < MIN_TRIALS_TO_GIVE_UP ||
    width * Math.sqrt(trials / max) <= OUT_OF_REACH * Math.abs(limit)
  );
}

/** Whether the remaining rounds may settle a gate that is inconclusive so far. */
export function maySettle(question: Question, answer: Answer, repeats: Repeats): boolean {
  const trials = question.candidate.length;
  const { resolvable = 0, moreTrials = Number.POSITIVE_INFINITY } = answer;
  return (
    moreTrials <= repeats.max - trials || isWithinReach(resolvable, question.limit, trials, repeats)
  );
}
