/** Gates on the change from a baseline, and their verdicts in words. */
import { formatChange, formatNumber, formatPercent, plural } from '../base/format.ts';
import type { Gates } from '../schema/gate-options.ts';
import { infoOf } from '../schema/metrics.ts';
import type { Ruling } from './absolute.ts';
import type { Answer, Question, Sides } from './evidence.ts';
import { worseningOf } from './sides.ts';

/** `against` is 1 if the gate guards against a worsening, and `sign` -1 if its limit is a demand. */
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

export function questionOf({ gate, metric, limit }: RelativeGate, sides: Sides): Question {
  const { against, sign } = KINDS[gate];
  return { ...sides, harm: against === worseningOf(metric) ? 1 : -1, limit: sign * limit };
}

/** A required or implausible improvement is far beyond any noise, so one trial a side can judge it. */
export function isPlain({ gate }: RelativeGate, { baseline, candidate }: Sides): boolean {
  return (
    gate === 'threshold' || (gate !== 'max-regression' && baseline.length + candidate.length === 2)
  );
}

export function rulingOf(gate: RelativeGate, question: Question, answer: Answer): Ruling {
  const { chance, moreTrials, detectable, ...change } = answer;
  const { unit } = infoOf(gate.metric);
  const [low, high] = (answer.interval ?? []).map(formatChange);
  const moved = `${gate.metric} went from ${formatNumber(answer.baseline)} to ${formatNumber(answer.candidate)} ${unit}: ${formatChange(answer.change)}`;
  const limit = KINDS[gate.gate].limit.replace('%', formatPercent(gate.limit));
  const message = `${moved}${low ? `, between ${low} and ${high}` : ''}; ${limit}. ${describeCertainty(gate, question, answer)}`;
  return { ...gate, ...change, detectable, more_trials: moreTrials, message: message.trim() };
}

function describeCertainty(
  gate: RelativeGate,
  question: Question,
  { outcome, interval, chance, detectable, moreTrials }: Answer,
): string {
  if (!interval) {
    const advice =
      outcome === 'inconclusive'
        ? ' Give three a side (against history, three earlier runs), or choose a plain threshold.'
        : '';
    return `With one trial a side, the noise is unknown.${advice}`;
  }
  if (outcome === 'passed' || isPlain(gate, question) || chance === undefined) return '';
  if (outcome === 'failed') {
    const odds = chance < 0.0001 ? 'under 0.01%' : formatPercent(chance);
    return `Noise alone would do this, to any of the gates, in ${odds} of comparisons.`;
  }

  const seen =
    gate.limit === question.limit
      ? `The smallest change that it could reliably have seen is ${formatPercent(detectable ?? 0)}. `
      : '';
  const more = moreTrials
    ? `About ${plural(moreTrials, 'more trial')} a side would settle it.`
    : 'It is too close to the limit for more trials to settle it.';
  return seen + more;
}
