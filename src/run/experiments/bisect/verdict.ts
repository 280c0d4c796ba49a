/** Says what a bisection has found. */

import { compact } from 'es-toolkit';
import { formatChange, formatPercent, plural } from '../../../core/format/numbers.ts';
import { headlineOf } from '../../../core/format/text.ts';
import { cellInWords, metricInWords } from '../../../core/format/words.ts';
import type { Bisection, Commit, CommitSpan, Symptom } from '../../../core/schema/bisection.ts';
import { isUntrusted, type Run } from '../../../core/schema/run.ts';
import { verdictsOf } from '../../../judge/outcome.ts';
import type { Change, Found } from './search.ts';
import { isRelative } from './symptoms.ts';

export type Verdict = Pick<Bisection, 'outcome' | 'reason'> & Partial<Bisection>;

const short = (commit: string): string => commit.slice(0, 7);

function describeSymptom(symptom: Symptom): string {
  if (symptom.kind !== 'gate')
    return `the ${symptom.kind} check "${symptom.name}" of ${symptom.server}`;
  const { gate, metric } = symptom;
  return `the gate ${metric ? `on ${metricInWords(metric)}` : gate} of ${cellInWords(symptom)}`;
}

function describeSpan({ from, to, commits, change }: CommitSpan): string {
  const where = commits === 1 ? `at ${short(to)}` : `in ${short(from)}..${short(to)}`;
  return change === undefined ? where : `${formatChange(change)} ${where}`;
}

/** Nothing fails at the bad end only. `atBoth` fail there, but did not pass at the good end. */
export function withoutSymptom(ends: Run, atBoth: Symptom[]): Verdict {
  const open = verdictsOf({ ...ends, fail_on: ['inconclusive'] }).filter(
    ({ exitCode }) => exitCode === 3,
  );
  const [cause] = open;
  if (cause) {
    const isBroken =
      ends.cells.some(isUntrusted) || open.some(({ outcome }) => outcome !== 'inconclusive');
    return {
      outcome: isBroken ? 'error' : 'unconfirmed',
      reason: `The two ends could not be told apart: ${cause.name}. ${headlineOf(cause.message)}`,
    };
  }
  return {
    outcome: 'no-change',
    reason: atBoth[0]
      ? `The good end does not pass ${describeSymptom(atBoth[0])} either. Give an earlier commit as --good.`
      : 'The bad end passes every gate and check, measured beside the good end. If it failed before, the machine or something outside the repository may have differed then.',
  };
}

export function verdictOf(
  symptoms: [Symptom, ...Symptom[]],
  found: Found,
  commits: Commit[],
): Verdict {
  const [followed, ...others] = symptoms;
  const hashOf = (at: number): string => (commits[at] as Commit).commit;
  const spanOf = ({ from, to, change }: Change): CommitSpan => ({
    from: hashOf(from),
    to: hashOf(to),
    commits: to - from,
    change,
  });
  const { culprit } = found;
  const [steps, unresolved] = [found.steps.map(spanOf), found.unresolved.map(spanOf)];
  const candidates = culprit ? commits.slice(culprit.from + 1, culprit.to + 1) : [];
  const [only] = candidates.length === 1 ? candidates : [];
  const name = describeSymptom(followed);
  const facts = {
    followed,
    not_followed: others,
    steps,
    unresolved,
    skipped: [...found.skipped]
      .sort(([a], [b]) => a - b)
      .map(([at, reason]) => ({ commit: hashOf(at), reason })),
    notes: compact([
      ...(culprit ? notesOnSize(followed, spanOf(culprit), steps, unresolved) : []),
      only?.is_merge &&
        `It is a merge. To search the merged branch, give --bad ${short(only.commit)}^2, and as --good the commit where that branch began.`,
      others.length > 0 &&
        `These also fail at the bad end, and were not followed: ${others.map(describeSymptom).join(', ')}. To follow one, select it with --only, --server, --workload or --where.`,
    ]),
  };

  if (only) {
    const reason = `${short(only.commit)} "${only.subject}" is the first commit that fails ${name}.`;
    return { ...facts, outcome: 'found', reason, culprit: only, run: found.confirmation };
  }
  if (culprit) {
    const reason = `One of ${plural(candidates.length, 'commit')} is the first that fails ${name}: ${candidates.map(({ commit }) => short(commit)).join(', ')}. All but the last were skipped.`;
    return { ...facts, outcome: 'range', reason, candidates, run: found.confirmation };
  }
  const parts = [...found.steps, ...found.unresolved].sort((a, b) => a.from - b.from).map(spanOf);
  if (parts.length > 1) {
    const reason = `No single commit fails ${name}. The change is a slope over many commits: ${parts.map(describeSpan).join(', ')}.`;
    return { ...facts, outcome: 'slope', reason };
  }
  const where = parts[0] ? ` They show only ${describeSpan(parts[0])}.` : '';
  const reason = `The bad end failed ${name}, but fresh trials confirm no commit as the cause.${where} The change may be gradual, or too small for this machine's noise. Try longer trials, or a quieter machine.`;
  return { ...facts, outcome: 'unconfirmed', reason };
}

function notesOnSize(
  symptom: Symptom,
  culprit: CommitSpan,
  steps: CommitSpan[],
  unresolved: CommitSpan[],
): (string | false)[] {
  if (!isRelative(symptom)) return [];
  const { change = 0 } = culprit;
  const opening = `It does not account for the whole change of ${formatChange(symptom.change)}.`;
  return [
    Math.abs(change) <= symptom.limit &&
      `Its own step of ${formatChange(change)} is real, but smaller than the limit of ${formatPercent(symptom.limit)}.`,
    steps.length > 1 &&
      `${opening} There are ${steps.length} steps: ${steps.map(describeSpan).join(', ')}.`,
    unresolved.length > 0 &&
      `${opening} ${symptom.metric} also moves by ${unresolved.map(describeSpan).join(', ')}, where no single step was found.`,
  ];
}
