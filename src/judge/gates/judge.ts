/** Turns pairs of series and their gates into comparisons and verdicts. */

import { uniqBy } from 'es-toolkit';
import type { Gates } from '../../core/options/gates.ts';
import type { CellName, Judgement } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Repeats } from '../../core/schema/run-plan.ts';
import { natureOf } from '../../measure/audit/doubts.ts';
import type { Ruling } from './absolute.ts';
import { withCacheMisses } from './cache-misses.ts';
import {
  comparisonAcrossClocks,
  gateAcrossClocks,
  isAcrossClocks,
  withoutStatedErrors,
} from './clocks.ts';
import { type Answer, answerAll } from './evidence.ts';
import { examine, type Open, settle } from './examine.ts';
import { lacksEvenRounds } from './machine.ts';
import { isRelativeGate, relativeGatesOf } from './relative.ts';
import { looksOf, maySettle } from './rounds.ts';
import type { Pair, Series } from './series.ts';
import { isAcrossRuns } from './sides.ts';
import { withoutToleratedDoubts } from './tolerance.ts';

export interface PairsJudgement extends Judgement {
  /** The cells whose gates further rounds may settle. */
  undecided: CellName[];
  pairs: Pair[];
}

const ONE_ROUND: Repeats = { min: 1, max: 1 };
/** If the client has disturbed most of this many trials, further trials are unlikely to be better. */
const MAX_TRIALS_IN_DOUBT = 6;

/** With a range of `repeats`, the same gates are judged several times as the evidence grows. */
export function judgePairs(
  pairs: Pair[],
  gatesOf: (cell: CellName) => Gates,
  repeats = ONE_ROUND,
): PairsJudgement {
  const measured = judgeFigures(pairs, gatesOf, repeats);
  if (!pairs.some(isAcrossClocks)) return measured;
  // Only figures differ between the two, so their gates and comparisons are in the same order.
  const corrected = judgeFigures(pairs.map(withoutStatedErrors), gatesOf, repeats);
  return {
    pairs,
    gates: measured.gates.map((gate, at) => gateAcrossClocks(gate, corrected.gates[at])),
    comparisons: measured.comparisons.map((one, at) =>
      comparisonAcrossClocks(one, corrected.comparisons[at]),
    ),
    undecided: uniqBy([...measured.undecided, ...corrected.undecided], cellId),
  };
}

function judgeFigures(
  pairs: Pair[],
  gatesOf: (cell: CellName) => Gates,
  repeats: Repeats,
): PairsJudgement {
  // More trials do not lower the noise between runs, so such sides are judged at the first look.
  const isStored = pairs.every((pair) => !pair.baseline || !pair.candidate || isAcrossRuns(pair));
  const looks = isStored ? 1 : looksOf(repeats).length;
  const examined = pairs.map((given) => {
    const { server, workload, load } = (given.candidate ?? given.baseline) as Series;
    const name: CellName = { server, workload, load };
    // The cell's tolerance also holds for a pair that has gates of its own.
    const own = gatesOf(name);
    const pair = withoutToleratedDoubts(given, own);
    return { pair, name, ...examine(pair, name, pair.gates ?? own, own, looks) };
  });

  // False alarms are controlled over all the open questions together.
  const questions = examined
    .flatMap(({ rulings }) => rulings.filter(isOpen))
    .map(({ question }) => question);
  const answers = new Map(answerAll(questions, looks).map((answer, at) => [questions[at], answer]));

  const judged: PairsJudgement = { comparisons: [], gates: [], undecided: [], pairs };
  for (const { pair, name, comparison, rulings } of examined) {
    if (comparison) judged.comparisons.push(comparison);
    const answerTo = ({ question }: Open): Answer => answers.get(question) as Answer;
    const gates = rulings.map((ruling) =>
      isOpen(ruling) ? settle(ruling, answerTo(ruling), pair) : ruling,
    );
    for (const gate of gates) {
      const worded = withFallback(withCacheMisses(gate, pair), pair);
      judged.gates.push({ ...name, ...withBaselineNamed(worded, pair) });
    }

    const wantsRounds =
      (!comparison?.obstacle &&
        relativeGatesOf(pair.gates ?? gatesOf(name)).length > 0 &&
        lacksEvenRounds(pair, repeats)) ||
      rulings.filter(isOpen).some((open) => mayGainFromRounds(open, answerTo(open), pair, repeats));
    if (wantsRounds) judged.undecided.push(name);
  }
  return judged;
}

function isOpen(ruling: Ruling | Open): ruling is Open {
  return 'question' in ruling;
}

function mayGainFromRounds(
  { question, doubt }: Open,
  answer: Answer,
  pair: Pair,
  repeats: Repeats,
): boolean {
  const isAcross = isAcrossRuns(pair);
  if (doubt) {
    const trials = isAcross ? pair.candidate?.entries[0].cell.trials : question.candidate;
    return (
      Boolean(natureOf(doubt.finding).isTransient) && (trials ?? []).length < MAX_TRIALS_IN_DOUBT
    );
  }
  return !isAcross && answer.outcome === 'inconclusive' && maySettle(question, answer, repeats);
}

function withFallback(ruling: Ruling, { fallback }: Pair): Ruling {
  return fallback && ruling.baseline !== undefined
    ? { ...ruling, message: `${ruling.message} ${fallback}` }
    : ruling;
}

function withBaselineNamed(ruling: Ruling, { baseline, baselineName, source }: Pair): Ruling {
  if (!isRelativeGate(ruling.gate) && ruling.gate !== 'comparable') return ruling;
  const hasNoNights = source === 'history' && !baseline;
  return { ...ruling, against: baselineName, nights: hasNoNights ? 0 : ruling.nights };
}
