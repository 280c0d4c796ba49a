/** Compares the two sides of one cell, and rules on each gate that needs no interval. */

import { compact } from 'es-toolkit';
import type { Gates } from '../../core/options/gates.ts';
import type { CellName, Comparison } from '../../core/schema/comparison.ts';
import { isLatency } from '../../core/schema/metrics.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { natureOf } from '../../measure/audit/doubts.ts';
import { absoluteRulings, type Ruling } from './absolute.ts';
import {
  type Comparability,
  comparabilityOf,
  describeUnlikeFor,
  distrustOf,
} from './comparable.ts';
import { type Answer, changeOf, type Question } from './evidence.ts';
import {
  excused,
  NEW_WORK,
  whileFounding,
  withAcceptance,
  withoutBaseline,
} from './no-baseline.ts';
import { describeDoubt, doubtAbout, readingsOf } from './readings.ts';
import {
  plainOutcomeOf,
  questionOf,
  type RelativeGate,
  relativeGatesOf,
  rulingOf,
} from './relative.ts';
import type { Pair, Series } from './series.ts';
import { type Compared, countUnits, type Evidence, evidenceOf, isAlternated } from './sides.ts';
import type { Tolerance } from './tolerance.ts';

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
export interface Open {
  gate: RelativeGate;
  question: Question;
  doubt: Evidence['doubt'];
}

export function examine(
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

export function settle({ gate, question, doubt }: Open, answer: Answer, pair: Pair): Ruling {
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
