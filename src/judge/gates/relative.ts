/** Defines the gates on the change from a baseline, and words their verdicts. */

import { compact } from 'es-toolkit';
import { formatChange, formatFigure, formatPercent, plural } from '../../core/format/numbers.ts';
import type { Gates } from '../../core/options/gates.ts';
import type { Change } from '../../core/schema/comparison.ts';
import { infoOf, worseningOf } from '../../core/schema/metrics.ts';
import { PLAIN_CHANGE } from '../../core/stats/steps.ts';
import type { Ruling } from './absolute.ts';
import type { Answer, Question, Sides } from './evidence.ts';
import { describeReadings } from './machine.ts';

/**
 * `against` is 1 if the gate guards against a worsening, and -1 if against an improvement. `sign`
 * is -1 if the limit is a change that is required, and 1 if it is one that is allowed.
 */
const KINDS = {
  'max-regression': {
    option: 'maxRegression',
    against: 1,
    sign: 1,
    limit: 'a worsening of % is allowed',
  },
  threshold: { option: 'threshold', against: 1, sign: 1, limit: 'the plain threshold is %' },
  'min-improvement': {
    option: 'minImprovement',
    against: 1,
    sign: -1,
    limit: 'an improvement of % is required',
  },
  'max-improvement': {
    option: 'maxImprovement',
    against: -1,
    sign: 1,
    limit: 'an improvement of over % is implausible',
  },
} as const;

export interface RelativeGate {
  gate: keyof typeof KINDS;
  metric: string;
  limit: number;
}

export function relativeGatesOf(gates: Gates): RelativeGate[] {
  return (Object.keys(KINDS) as RelativeGate['gate'][]).flatMap((gate) =>
    Object.entries(gates[KINDS[gate].option] ?? {}).map(([metric, limit]) => ({
      gate,
      metric,
      limit,
    })),
  );
}

export function isRelativeGate(name: string): boolean {
  return Object.hasOwn(KINDS, name);
}

export function questionOf({ gate, metric, limit }: RelativeGate, sides: Sides): Question {
  const { against, sign } = KINDS[gate];
  return { ...sides, harm: against === worseningOf(metric) ? 1 : -1, limit: sign * limit };
}

export function needsInterval({ gate }: RelativeGate): boolean {
  return gate !== 'threshold';
}

/** Gives the outcome of a gate that its estimate alone decides, or nothing if it needs an interval. */
export function plainOutcomeOf(
  gate: RelativeGate,
  { harm, limit, betweenRuns }: Question,
  { change, interval }: Change,
): 'passed' | 'failed' | undefined {
  const isPast = harm * change > limit;
  if (gate.gate === 'threshold') return isPast ? 'failed' : 'passed';

  if (gate.gate === 'max-regression' || interval || betweenRuns) return undefined;
  // With one trial a side, a gate on an improvement can fail, but it passes only by a margin that
  // no noise explains.
  const harmFound = harm * Math.log1p(change);
  if (isPast) return 'failed';
  return harmFound + PLAIN_CHANGE <= Math.max(0, limit) ? 'passed' : undefined;
}

export function rulingOf(gate: RelativeGate, question: Question, answer: Answer): Ruling {
  const { chance, moreTrials, detectable, resolvable, hasBadRounds, confounders, ...change } =
    answer;
  const { unit } = infoOf(gate.metric);
  const [low, high] = (answer.interval ?? []).map(formatChange);
  const moved = `${gate.metric} went from ${formatFigure(answer.baseline, gate.metric)} to ${formatFigure(answer.candidate, gate.metric)} ${unit}: ${formatChange(answer.change)}`;
  const limit = KINDS[gate.gate].limit.replace('%', formatPercent(gate.limit));
  const sentences = [
    `${moved}${low ? `, between ${low} and ${high}` : ''}; ${limit}.`,
    describeNights(question),
    describeCertainty(gate, question, answer),
  ];
  return {
    ...gate,
    ...change,
    nights: question.earlierNights && question.baseline.length,
    detectable,
    more_trials: moreTrials,
    more_runs: (needsInterval(gate) && question.betweenRuns?.missing) || undefined,
    resolvable_limit: resolvable && roundedUp(resolvable),
    message: compact(sentences).join(' '),
  };
}

function describeNights({ baseline, earlierNights }: Sides): string | undefined {
  if (!earlierNights) return undefined;
  const part = baseline.length < earlierNights ? `${baseline.length} of ` : '';
  return `It was held against ${part}${plural(earlierNights, 'earlier night')}.`;
}

/** Rounds up to two digits, so that a limit which is copied from a message is wide enough. */
function roundedUp(share: number): number {
  const step = 10 ** (Math.floor(Math.log10(share)) - 1);
  return Number((Math.ceil(share / step) * step).toPrecision(2));
}

export const USE_AGAINST = 'measure both sides in one run with --against';

function describeCertainty(gate: RelativeGate, question: Question, answer: Answer): string {
  const { outcome, interval, chance, detectable = 0, moreTrials, resolvable = 0 } = answer;
  const { betweenRuns } = question;
  if (!interval) {
    if (betweenRuns)
      return needsInterval(gate)
        ? "The noise is unknown: one run's trials cannot show the noise between runs."
        : '';
    const advice = ' Give at least three a side, or choose a plain threshold.';
    return `With one trial a side, the noise is unknown.${outcome === 'inconclusive' ? advice : ''}`;
  }
  if (outcome === 'passed' || chance === undefined) return '';
  if (outcome === 'failed') {
    const odds = chance < 0.0001 ? 'under 0.01%' : formatPercent(chance);
    return `Noise alone would do this, to any of the gates, in ${odds} of comparisons.`;
  }

  if (answer.confounders)
    return `The machine may have made or hidden a change: ${describeReadings(answer.confounders)}. To settle it, ${USE_AGAINST}.`;
  if (answer.hasBadRounds)
    return 'A few rounds were much worse than the rest, and with them the mean is past the limit. Look at those trials, or give it more repeats.';
  if (betweenRuns?.hasPrecedent && question.harm * answer.change > question.limit)
    return `An earlier run was about as far off, and the level came back, so the machine may be the cause. To settle it, ${USE_AGAINST}.`;

  const allowsChange = gate.limit === question.limit;
  const seen = `The smallest change that it could reliably have seen is ${formatPercent(detectable)}.`;
  const wider =
    allowsChange &&
    resolvable > gate.limit &&
    `a limit of ${formatPercent(roundedUp(resolvable))}, which this machine can resolve`;
  const advice = describeRemedy(question, moreTrials, wider);
  return allowsChange ? `${seen} ${advice}` : advice;
}

/** If the candidate has this many times the baseline's trials, most of the uncertainty is the baseline's. */
const LOPSIDED_RATIO = 2;

function describeRemedy(
  { baseline, candidate, isByRun, betweenRuns }: Sides,
  moreTrials: number | undefined,
  widerLimit: string | false,
): string {
  if (betweenRuns)
    return `That allows for the noise between runs. To settle it, ${USE_AGAINST}${widerLimit ? `, or give the gate ${widerLimit}` : ''}.`;
  const unit = isByRun ? 'run' : 'trial';
  if (moreTrials && candidate.length >= LOPSIDED_RATIO * baseline.length) {
    const otherwise = widerLimit ? `, or give the gate ${widerLimit}` : '';
    return `The baseline is the short side, with ${plural(baseline.length, unit)} against ${candidate.length}. To settle it, measure the baseline again${isByRun ? '' : ' with more repeats'}${otherwise}.`;
  }
  const trials = moreTrials && `about ${plural(moreTrials, `more ${unit}`)} a side`;
  const remedies = [trials, widerLimit].filter(Boolean);
  return remedies.length > 0
    ? `To settle it, give it ${remedies.join(', or ')}.`
    : 'It is too close to the limit to be settled, so mend the change or widen the limit.';
}
