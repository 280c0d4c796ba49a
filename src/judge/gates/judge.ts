/** Turns pairs of series and their gates into comparisons and verdicts. */

import { compact, uniqBy } from 'es-toolkit';
import type { Gates } from '../../core/options/gates.ts';
import type { CellName, Comparison, Judgement } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import { isLatency } from '../../core/schema/metrics.ts';
import type { Repeats } from '../../core/schema/run-plan.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { natureOf } from '../../measure/audit/doubts.ts';
import { absoluteRulings, type Ruling } from './absolute.ts';
import { withCacheMisses } from './cache-misses.ts';
import {
  comparisonAcrossClocks,
  gateAcrossClocks,
  isAcrossClocks,
  withoutStatedErrors,
} from './clocks.ts';
import {
  type Comparability,
  comparabilityOf,
  describeUnlikeFor,
  distrustOf,
} from './comparable.ts';
import { type Answer, answerAll, changeOf, type Question } from './evidence.ts';
import { lacksEvenRounds } from './machine.ts';
import {
  excused,
  NEW_WORK,
  whileFounding,
  withAcceptance,
  withoutBaseline,
} from './no-baseline.ts';
import { describeDoubt, doubtAbout, readingsOf } from './readings.ts';
import {
  isRelativeGate,
  plainOutcomeOf,
  questionOf,
  type RelativeGate,
  relativeGatesOf,
  rulingOf,
} from './relative.ts';
import { looksOf, maySettle } from './rounds.ts';
import type { Pair, Series } from './series.ts';
import {
  type Compared,
  countUnits,
  type Evidence,
  evidenceOf,
  isAcrossRuns,
  isAlternated,
} from './sides.ts';
import { type Tolerance, withoutToleratedDoubts } from './tolerance.ts';

/** A comparison shows these, besides the metrics that are gated. */
const USUAL_METRICS = [
  'highest_rate_per_s',
  'highest_concurrency',
  'output_tokens_per_s',
  'total_tokens_per_s',
  'requests_per_s',
  'inputs_per_s',
  'input_tokens_per_s',
  'goodput_per_s',
  ...['ttft_ms', 'tpot_ms', 'itl_ms', 'e2e_ms'].flatMap((name) =>
    ['mean', 'p50', 'p99'].map((statistic) => `${name}.${statistic}`),
  ),
];

/** A gate that needs a confidence interval. All such gates are answered together. */
interface Open {
  gate: RelativeGate;
  question: Question;
  doubt: Evidence['doubt'];
}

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

function examine(
  pair: Pair,
  name: CellName,
  gates: Gates,
  tolerance: Tolerance,
  looks: number,
): { comparison?: Comparison; rulings: (Ruling | Open)[] } {
  const { baseline, candidate, baselineName } = pair;
  if (!candidate) {
    const outcome = pair.isRetired ? 'skipped' : 'not-comparable';
    const message = pair.isRetired
      ? 'The suite no longer has this cell of the baseline.'
      : 'This cell of the baseline is missing from the candidate. Measure it too.';
    return { rulings: [{ gate: 'comparable', outcome, message }] };
  }

  const absolute = absoluteRulings(candidate, baseline, gates);
  const relative = baselineName ? relativeGatesOf(gates) : [];
  const { damage } = pair;
  if (damage && relative.length > 0) {
    const refusals = relative.map(
      (gate): Ruling => ({ ...gate, outcome: 'error', message: damage }),
    );
    return { rulings: [...refusals, ...absolute] };
  }
  if (!baseline || candidate.entries.every(({ cell }) => cell.verdict === 'skipped')) {
    const rulings = relative.map(
      (gate) => unfitCandidate(gate, candidate) ?? withoutBaseline(gate, pair),
    );
    return { rulings: [...rulings, ...absolute] };
  }

  const compared = { ...pair, baseline, candidate };
  const comparability = comparabilityOf(baseline, candidate, tolerance);
  const { obstacle, latencyObstacle, notes } = comparability;
  const metrics = new Set([
    ...(pair.metrics ?? USUAL_METRICS),
    ...relative.map(({ metric }) => metric),
  ]);
  const changes = [...metrics].flatMap((metric) => {
    const gate = relative.find((one) => one.metric === metric);
    const sides = !obstacleTo(metric, comparability) && evidenceOf(compared, metric, gate);
    return sides && meanOf(sides.baseline) > 0 ? [[metric, changeOf(sides, looks)] as const] : [];
  });
  const comparison: Comparison = {
    ...name,
    baseline: baselineName,
    trials: countUnits(compared),
    paired: isAlternated(compared),
    suspect: [baseline, candidate].some(
      ({ entries }) => entries.at(-1)?.cell.verdict === 'suspect',
    ),
    obstacle,
    notes: compact([pair.fallback, !obstacle && latencyObstacle, ...notes]),
    metrics: Object.fromEntries(changes),
  };

  const message = obstacle ?? latencyObstacle;
  const ungated: Ruling[] =
    message && relative.length === 0
      ? [
          pair.isNewWork && !distrustOf(candidate, '')
            ? { gate: 'comparable', outcome: 'skipped', message: NEW_WORK }
            : { gate: 'comparable', outcome: 'not-comparable', message },
        ]
      : [];
  const posed = relative.map((gate) => pose(gate, compared, comparability, tolerance));
  return { comparison, rulings: [...ungated, ...posed, ...absolute] };
}

/** A missing baseline excuses a gate only if the candidate itself is trusted and has the metric. */
function unfitCandidate(gate: RelativeGate, candidate: Series): Ruling | undefined {
  const readings = candidate.entries.flatMap(({ cell }) => readingsOf(cell, gate.metric));
  const doubt = doubtAbout(readings);
  const message =
    distrustOf(candidate, 'candidate') ??
    (doubt && describeDoubt(doubt, gate.metric, 'candidate')) ??
    (readings.some(({ value }) => value === undefined) ? describeAbsence(gate) : undefined);
  return message ? notComparable(gate, message) : undefined;
}

function notComparable(gate: RelativeGate, message: string): Ruling {
  return { ...gate, outcome: 'not-comparable', message };
}

function describeAbsence({ metric }: RelativeGate): string {
  return `A trial has no ${metric}. Measure it on both sides, or take the gate out.`;
}

function obstacleTo(
  metric: string,
  { obstacle, latencyObstacle }: Comparability,
): string | undefined {
  return obstacle ?? (isLatency(metric) ? latencyObstacle : undefined);
}

function pose(
  gate: RelativeGate,
  pair: Compared,
  comparability: Comparability,
  tolerance: Tolerance,
): Ruling | Open {
  const refuse = (message: string): Ruling =>
    pair.isNewWork
      ? (unfitCandidate(gate, pair.candidate) ?? excused(gate, NEW_WORK))
      : withAcceptance(notComparable(gate, message), pair);
  const obstacle =
    obstacleTo(gate.metric, comparability) ??
    comparability.unlike ??
    describeUnlikeFor(gate, pair.baseline, pair.candidate, tolerance);
  if (obstacle) return refuse(obstacle);

  const evidence = evidenceOf(pair, gate.metric, gate);
  if (!evidence) return refuse(describeAbsence(gate));
  const { doubt, ...sides } = evidence;
  if (meanOf(sides.baseline) <= 0)
    return refuse(
      `The baseline's ${gate.metric} is 0, so a change has no size. Use max or min for it.`,
    );

  const open = { gate, question: questionOf(gate, sides), doubt };
  const change = changeOf(sides, 1);
  const outcome = plainOutcomeOf(gate, open.question, change);
  return outcome ? settle(open, { ...change, outcome }, pair) : open;
}

function settle({ gate, question, doubt }: Open, answer: Answer, pair: Pair): Ruling {
  const ruling = rulingOf(gate, question, answer);
  if (!doubt) return withAcceptance(whileFounding(ruling, question, pair), pair);

  // A failure stands if the finding cannot have caused it. A client-bound baseline only looks
  // slower than it was, which favours the candidate.
  const { finding, side } = doubt;
  const mayBeCause =
    side === 'candidate' ? natureOf(finding).mayWrongServer : finding.code !== 'client-bound';
  if (ruling.outcome === 'failed' && !mayBeCause) return withAcceptance(ruling, pair);
  const refusal = notComparable(gate, describeDoubt(finding, gate.metric, side));
  return side === 'baseline' ? withAcceptance(refusal, pair) : refusal;
}
