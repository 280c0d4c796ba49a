/** Pairs of series and their gates → comparisons and verdicts. */

import type { CellName, Comparison, GateResult, Judgement } from '../schema/comparison.ts';
import type { Gates } from '../schema/gate-options.ts';
import { isLatency } from '../schema/metrics.ts';
import type { Run } from '../schema/run.ts';
import { meanOf } from '../stats/moments.ts';
import { absoluteRulings, type Ruling } from './absolute.ts';
import { type Comparability, comparabilityOf, distrustOf } from './comparable.ts';
import { answerAll, changeOf, type Question } from './evidence.ts';
import { isPlain, questionOf, type RelativeGate, relativeGatesOf, rulingOf } from './relative.ts';
import { entriesOf, type Pair, type Series, seriesFrom } from './series.ts';
import { sidesOf, type Units, unitsOf } from './sides.ts';

/** Every comparison shows these, besides the metrics that are gated. */
const USUAL_METRICS = [
  ...[
    'highest_rate_per_s',
    'highest_concurrency',
    'output_tokens_per_s',
    'total_tokens_per_s',
    'requests_per_s',
    'goodput_per_s',
  ],
  ...['ttft_ms', 'tpot_ms', 'itl_ms', 'e2e_ms'].flatMap((name) =>
    ['mean', 'p50', 'p99'].map((statistic) => `${name}.${statistic}`),
  ),
];

interface Open {
  gate: RelativeGate;
  question: Question;
}

/** `looks`: how many times adaptive repeats may judge the same gates. */
export function judgePairs(
  pairs: Pair[],
  gatesOf: (cell: CellName) => Gates,
  looks = 1,
): Judgement {
  const comparisons: Comparison[] = [];
  const items = pairs.flatMap((pair) => {
    const { server, workload, load } = (pair.candidate ?? pair.baseline) as Series;
    const name: CellName = { server, workload, load };
    const { comparison, rulings } = examine(pair, name, gatesOf(name), looks);
    if (comparison) comparisons.push(comparison);
    return rulings.map((ruling) => ({ name, ruling }));
  });

  // False alarms are controlled over all the open questions together.
  const open = items.flatMap(({ ruling }) => ('question' in ruling ? ruling.question : []));
  const answers = answerAll(open, looks).reverse();
  const gates = items.map(({ name, ruling }): GateResult => {
    const answer = 'question' in ruling && answers.pop();
    return {
      ...name,
      ...(answer ? rulingOf(ruling.gate, ruling.question, answer) : (ruling as Ruling)),
    };
  });
  return { comparisons, gates };
}

/** The gates on a run that has no baseline. */
export function judgeAlone(run: Run, gates: Gates): Run['gates'] {
  const pairs = entriesOf([run]).map((entry) => ({
    candidate: seriesFrom([entry]),
    baselineName: '',
  }));
  const judged = judgePairs(pairs, () => gates).gates;
  return judged.length > 0 ? judged : undefined;
}

function examine(
  pair: Pair,
  name: CellName,
  gates: Gates,
  looks: number,
): { comparison?: Comparison; rulings: (Ruling | Open)[] } {
  const { baseline, candidate, baselineName } = pair;
  if (!candidate) {
    const message = 'This cell of the baseline is missing from the candidate.';
    return {
      rulings: [
        { gate: 'comparable', outcome: pair.isRetired ? 'skipped' : 'not-comparable', message },
      ],
    };
  }
  if (
    candidate.entries.every(
      ({ run, cell }) => cell.verdict === 'skipped' && run.status !== 'interrupted',
    )
  )
    return { rulings: [] };

  const absolute = absoluteRulings(candidate, baseline, gates);
  const relative = baselineName ? relativeGatesOf(gates) : [];
  if (!baseline) {
    const distrust = distrustOf(candidate, 'candidate');
    const message = distrust ?? `There is nothing to hold this cell against in ${baselineName}.`;
    const outcome = distrust ? 'not-comparable' : 'inconclusive';
    return {
      rulings: [...relative.map((gate): Ruling => ({ ...gate, outcome, message })), ...absolute],
    };
  }

  const comparability = comparabilityOf(baseline, candidate);
  const { obstacle, latencyObstacle, notes } = comparability;
  const units = unitsOf(baseline, candidate, pair.nights);
  const changes = [...new Set([...USUAL_METRICS, ...relative.map(({ metric }) => metric)])].flatMap(
    (metric) => {
      const sides = !obstacleTo(metric, comparability) && sidesOf(units, metric);
      return sides && meanOf(sides.baseline) > 0 ? [[metric, changeOf(sides, looks)] as const] : [];
    },
  );
  const comparison: Comparison = {
    ...name,
    baseline: baselineName,
    trials: {
      baseline: Math.min(units.baseline.length, pair.nights ?? Number.POSITIVE_INFINITY),
      candidate: units.candidate.length,
    },
    paired: units.isPaired,
    suspect: [baseline, candidate].some(
      ({ entries }) => entries.at(-1)?.cell.verdict === 'suspect',
    ),
    obstacle,
    notes: latencyObstacle && !obstacle ? [latencyObstacle, ...notes] : notes,
    metrics: Object.fromEntries(changes),
  };

  const message = obstacle ?? latencyObstacle;
  const ungated: Ruling[] =
    message && relative.length === 0
      ? [{ gate: 'comparable', outcome: 'not-comparable', message }]
      : [];
  return {
    comparison,
    rulings: [...ungated, ...relative.map((gate) => pose(gate, units, comparability)), ...absolute],
  };
}

function obstacleTo(
  metric: string,
  { obstacle, latencyObstacle }: Comparability,
): string | undefined {
  return obstacle ?? (isLatency(metric) ? latencyObstacle : undefined);
}

function pose(gate: RelativeGate, units: Units, comparability: Comparability): Ruling | Open {
  const refuse = (message: string): Ruling => ({ ...gate, outcome: 'not-comparable', message });
  const obstacle = obstacleTo(gate.metric, comparability);
  if (obstacle) return refuse(obstacle);
  const sides = sidesOf(units, gate.metric);
  if (!sides) return refuse(`A side has no ${gate.metric}.`);
  if (meanOf(sides.baseline) <= 0) return refuse(`The baseline's ${gate.metric} is 0.`);

  const question = questionOf(gate, sides);
  if (!isPlain(gate, sides)) return { gate, question };
  const change = changeOf(sides, 1);
  return rulingOf(gate, question, {
    ...change,
    outcome: question.harm * change.change > question.limit ? 'failed' : 'passed',
  });
}
