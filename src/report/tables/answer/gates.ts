/** Words what a gate found, and what to do about it. */

import { maxBy, partition, sumBy, uniqBy } from 'es-toolkit';
import { commandOf, flagsSelecting } from '../../../core/format/commands.ts';
import { formatChange, formatPercent, plural } from '../../../core/format/numbers.ts';
import { excerpt } from '../../../core/format/text.ts';
import { amountInWords, metricInWords } from '../../../core/format/words.ts';
import type { GateResult } from '../../../core/schema/comparison.ts';
import type { Explanation, Phase } from '../../../core/schema/explanation.ts';
import { cellId } from '../../../core/schema/ids.ts';
import { worseningOf } from '../../../core/schema/metrics.ts';
import { describeDifference } from '../explanation.ts';
import { adviceIn, statementOf } from './messages.ts';
import { type Advice, phrase, placesAmong, type Statement, type Subject } from './subject.ts';

const PHASES: Record<Phase, string> = {
  outside: 'outside the engine',
  queue: 'in the queue',
  'before-prefill': 'before prefill',
  prefill: 'in prefill',
  'first-token': 'before the first token',
  decode: 'in decode',
};

const MAX_DIFFERENCE = 100;

/** A smaller change is not mentioned, however significant it is. */
export const MIN_SURE_CHANGE = 0.02;

export function changeInWords(change: number): string {
  return `${change < 0 ? 'fell' : 'rose'} by ${formatPercent(Math.abs(change))}`;
}

/** A comparison names its baseline anyway, so it names its own server only if several were compared. */
export function placesOfGates(gates: GateResult[]): (gate: GateResult) => string {
  const amongAll = placesAmong(gates);
  const amongCompared = placesAmong(gates.filter(({ against }) => against !== undefined));
  return (gate) => (gate.against === undefined ? amongAll : amongCompared)(gate);
}

/** Words the largest sure change among gates that passed. A change for the worse comes before any gain. */
export function sureChangeIn(gates: GateResult[]): string | undefined {
  const sure = gates.flatMap((gate) => {
    const { metric, change, interval: [low, high] = [0, 0] } = gate;
    const isSure = low * high > 0 && Math.abs(change ?? 0) >= MIN_SURE_CHANGE;
    return metric && change && isSure ? { gate, metric, change } : [];
  });
  const [worse, better] = partition(sure, ({ metric, change }) => worseningOf(metric) * change > 0);
  const largest = maxBy(worse.length > 0 ? worse : better, ({ change }) => Math.abs(change));
  if (!largest) return undefined;
  const { gate, metric, change } = largest;
  const moved = phrase(metricInWords(metric), placesOfGates(gates)(gate), changeInWords(change));
  return worse.length > 0 ? `though ${moved} (${limitInWords(gate)})` : `and ${moved}`;
}

function limitInWords({ gate, limit = 0 }: GateResult): string {
  const share = formatPercent(limit);
  if (gate === 'min-improvement') return `a gain of ${share} is required`;
  return gate === 'max-improvement' ? `a gain of over ${share} is implausible` : `limit ${share}`;
}

function growthInWords({ phase, phases }: Explanation): string {
  if (!phase) return '';
  const parts = uniqBy(phases, (time) => time.phase);
  const growth = (own: typeof parts): number =>
    sumBy(own, ({ baseline = 0, candidate }) => Math.max(0, candidate - baseline));
  const isMost = growth(parts.filter((time) => time.phase === phase)) > growth(parts) / 2;
  return `, and ${isMost ? 'most of the time was added' : 'the time grew most'} ${PHASES[phase]}`;
}

/** `place` words the gate's cell, as in `at 16 users`. */
export function failureOf(gate: GateResult, place: string, subject: Subject): Statement {
  const { metric = '', limit = 0, change, candidate, against } = gate;
  const what = phrase(metricInWords(metric), place);
  // Only the first failed gate of a cell holds the explanation.
  const explanation = subject.gates?.find(
    (other) => other.explanation && other.against === against && cellId(other) === cellId(gate),
  )?.explanation;

  // A message starts with its metric, unless the gate knows its cause, such as a cache without hits.
  const stored = statementOf(gate.message);
  const known =
    stored.clause && !gate.message.startsWith(metric) ? `, because ${stored.clause}` : '';

  if (against !== undefined && change !== undefined) {
    const why = known || (explanation ? growthInWords(explanation) : '');
    return {
      clause: `${what} ${changeInWords(change)} against ${against} (${limitInWords(gate)})${why}`,
      ...adviceOnChange(gate, explanation, subject),
    };
  }
  if ((gate.gate === 'max' || gate.gate === 'min') && candidate !== undefined) {
    const bound = `${gate.gate === 'max' ? 'at most' : 'at least'} ${amountInWords(limit, metric)}`;
    return {
      clause: `${what} was ${amountInWords(candidate, metric)}, and must be ${bound}${known}`,
      next:
        (known && stored.next) ||
        `Mend the server, try another load, or change the gate's ${gate.gate} for ${metric}.`,
    };
  }
  const { clause, next = 'Mend the server, and run it again.' } = stored;
  return { clause: phrase(gate.gate === 'all-completed' && 'only', clause, place), next };
}

function adviceOnChange(
  gate: GateResult,
  explanation: Explanation | undefined,
  { provenance }: Subject,
): Advice {
  const { commits } = explanation ?? {};
  const differences = explanation && differencesInWords(explanation);
  const { suite, servers } = provenance ?? {};
  const isStarted = servers?.[gate.server]?.processes.length;
  if (suite && isStarted && commits && !commits.candidate.dirty && (commits.ahead ?? 0) > 1) {
    const [good, bad] = [commits.baseline, commits.candidate].map(({ commit }) =>
      commit.slice(0, 10),
    );
    const ends = ['--good', `${good}${commits.behind ? '...' : ''}`, '--bad', `${bad}`];
    return {
      next: `${differences ? `What differs from ${gate.against}: ${differences}. ` : ''}Find which of the ${plural(commits.ahead ?? 0, 'commit')} did it. From the repository's root, run:`,
      command: commandOf([
        'tokendyno',
        'bisect',
        suite.file,
        ...ends,
        ...flagsSelecting(gate, suite),
      ]),
    };
  }

  const accept =
    adviceIn(gate.message) ?? `If the change is meant, change the limit of ${gate.gate}.`;
  return {
    next: differences
      ? `Check what differs from ${gate.against}: ${differences}. ${accept}`
      : `Mend the change, and run it again. ${accept}`,
  };
}

/** A file's difference is only a pair of hashes, so any other is named first. */
function differencesInWords({ differences, omitted }: Explanation): string | undefined {
  const first = differences.find(({ kind }) => kind !== 'file') ?? differences[0];
  const others = differences.length + omitted.differences - 1;
  const more = others > 0 ? `, and ${others} more in the report` : '';
  return first && excerpt(describeDifference(first), MAX_DIFFERENCE) + more;
}

/** Words a gate that was neither passed nor failed. */
export function doubtOf(gate: GateResult, place: string): Statement {
  const { metric, change, interval, more_runs, message } = gate;
  const what = metric ? phrase(metricInWords(metric), place) : phrase('the results', place);
  const stored = statementOf(message);
  if (gate.no_baseline === 'not-yet')
    return {
      clause: `${what} has no baseline yet`,
      next: more_runs
        ? `Keep these results. The history needs ${plural(more_runs, 'more run')}, counting this one.`
        : 'Keep these results, so that a later run can be held against them.',
    };
  if (gate.outcome !== 'inconclusive' || change === undefined)
    return { ...stored, clause: `${what} could not be judged, because ${stored.clause}` };

  const moved = `${what} ${changeInWords(change)} against ${gate.against} (${limitInWords(gate)})`;
  const noise = interval
    ? `the true change may be anywhere from ${interval.map(formatChange).join(' to ')}`
    : 'the noise is unknown';
  const isOneTrial = !interval && !more_runs;
  return {
    clause: `${moved}, and ${noise}`,
    next: isOneTrial ? 'Measure at least three trials a side, as with --repeats 3.' : stored.next,
  };
}
