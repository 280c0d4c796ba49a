/** Puts the explanation of each failed cell into words. */

import { compact, sumBy, uniqBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { describeCheck } from '../../core/format/names.ts';
import { formatNumber, formatPercent, plural } from '../../core/format/numbers.ts';
import { cellInWords } from '../../core/format/words.ts';
import type { CheckResult } from '../../core/schema/checks.ts';
import type { CellName, GateResult } from '../../core/schema/comparison.ts';
import type {
  CheckExplanation,
  Checkout,
  CommitRange,
  Companion,
  Explanation,
  Phase,
  PhaseTime,
  SideDifference,
  Unknown,
} from '../../core/schema/explanation.ts';
import { hasTwoBaselines } from '../../judge/outcome.ts';
import { figure, type Note, numbers, type Row, type Section, section, words } from './section.ts';

export const PHASES: Record<Phase, string> = {
  outside: 'Outside the engine',
  queue: 'Queue',
  'before-prefill': 'Queue and transport',
  prefill: 'Prefill',
  'first-token': 'Queue and prefill',
  decode: 'Decode',
};

const SOURCES: Record<PhaseTime['source'], string> = {
  client: 'client',
  server: 'server',
  remainder: 'rest of TTFT',
};

const COMPANIONS: Record<Companion, [name: string, unit: string]> = {
  cache_hits: ['cache hits', '% of the input'],
  batch_size: ['batch size', ' output tokens a step'],
  running: ['running requests', ''],
  queued: ['queued requests', ''],
  kv_use: ['KV use', '% at most'],
  preemptions: ['preemptions', ' a request'],
  acceptance: ['acceptance length', ' tokens'],
  input_length: ['input length', ' tokens'],
  output_length: ['output length', ' tokens'],
  tpot: ['TPOT', ' ms'],
  client_wait: ['wait in the client', ' ms'],
  failed_requests: ['failed requests', '%'],
};

const UNREAD: Partial<Record<Unknown['what'], string>> = {
  commits: 'the commit',
  command: 'the command',
  version: 'the version',
  settings: "the server's own settings",
  log: 'the whole log',
  phases: 'mean latencies',
  'server-phases': "the server's times for queue and prefill",
};

const CAVEATS: Partial<Record<Unknown['what'], string>> = {
  noise:
    'One trial a side shows no noise, so no figure is said to have moved. Use --repeats 3 or more.',
  'run-noise':
    'The sides come from different runs, and the noise between runs is unknown, so a figure may have moved with the machine. Use --against to rule that out.',
  work: 'The sides did different work, so their times are not compared.',
};

/** Cells of the same two servers mostly differ in the same things, which are then listed once. */
export function explanationSections(gates: GateResult[]): Section[] {
  const listedFor = new Map<string, CellName>();
  const namesBaselines = hasTwoBaselines(gates);
  return gates.flatMap(({ explanation, against, ...cell }) => {
    if (!explanation) return [];
    const { baseline, commits, differences } = explanation;
    const key = JSON.stringify([cell.server, baseline, commits, differences]);
    const earlier = listedFor.get(key);
    if (!earlier) listedFor.set(key, cell);
    const title = `Why ${cellInWords(cell)} failed${namesBaselines && against ? ` against ${against}` : ''}`;
    return explanationSection(title, explanation, earlier);
  });
}

export function checkExplanationSections(checks: CheckResult[]): Section[] {
  return checks.flatMap(({ explanation, ...check }) => {
    const note = explanation && differencesNote(explanation);
    return note ? section(`Why ${describeCheck(check)} failed`, { notes: [note] }) : [];
  });
}

function explanationSection(title: string, explanation: Explanation, earlier?: CellName): Section {
  const { phases } = explanation;
  const isCompared = phases.some(({ baseline }) => baseline !== undefined);
  const own = [words('Phase'), words('Timed by', 1)];
  return section(title, {
    about: compact([isCompared ? describeGrowth(explanation) : describeLargest(phases)]),
    columns: isCompared
      ? [
          ...own,
          numbers('Baseline', 'mean ms'),
          numbers('Candidate', 'mean ms'),
          numbers('Change', 'ms'),
          words('Reading'),
        ]
      : [...own, numbers('Time', 'mean ms'), numbers('Share')],
    rows: phases.map((time) => (isCompared ? changeRow(time) : shareRow(time, phases))),
    notes: compact([
      differencesNote(explanation, earlier),
      logNote(explanation),
      movedNote(explanation),
      unknownNote(explanation),
    ]),
  });
}

function describeGrowth({ phase, phases }: Explanation): string | undefined {
  const grown = phases.find((time) => time.phase === phase && time.beyond_noise);
  if (grown)
    return `${PHASES[grown.phase]} grew most: from ${figure(grown.baseline)} to ${figure(grown.candidate)} ms a request.`;
  return phases.some(({ beyond_noise }) => beyond_noise !== undefined)
    ? 'No phase is singled out: the largest growth in mean time, if any, is within the noise.'
    : undefined;
}

/** Decode may be timed twice, and the client's time comes first. */
function partsOf(phases: PhaseTime[]): PhaseTime[] {
  return uniqBy(phases, ({ phase }) => phase);
}

function shareOf({ candidate }: PhaseTime, phases: PhaseTime[]): string {
  return formatPercent(candidate / sumBy(partsOf(phases), (time) => time.candidate) || 0);
}

export function describeLargest(phases: PhaseTime[]): string | undefined {
  const [largest, other] = partsOf(phases).sort((a, b) => b.candidate - a.candidate);
  return (
    largest &&
    other &&
    `${PHASES[largest.phase]} took longest: ${shareOf(largest, phases)} of a request's time.`
  );
}

function shareRow(time: PhaseTime, phases: PhaseTime[]): Row {
  return {
    values: [
      PHASES[time.phase],
      SOURCES[time.source],
      figure(time.candidate),
      shareOf(time, phases),
    ],
  };
}

function changeRow({ phase, source, baseline = 0, candidate, beyond_noise }: PhaseTime): Row {
  const change = candidate - baseline;
  const signed = `${change < 0 ? '-' : '+'}${formatNumber(Math.abs(change))}`;
  const values = [PHASES[phase], SOURCES[source], figure(baseline), figure(candidate), signed];
  if (beyond_noise)
    return {
      values: [...values, change > 0 ? 'longer' : 'shorter'],
      tone: change > 0 ? 'warn' : 'good',
    };
  return {
    values: [...values, beyond_noise === false ? 'within noise' : 'noise unknown'],
    tone: 'quiet',
  };
}

function differencesNote(
  { baseline, commits, differences, omitted }: CheckExplanation,
  earlier?: CellName,
): Note | undefined {
  if (!baseline) return undefined;
  const lines = [
    ...(commits ? describeCommits(commits) : []),
    ...differences.map(describeDifference),
    ...andMore(omitted.differences),
  ];
  const listed = earlier
    ? [`The same as for ${cellInWords(earlier)}.`]
    : ['Baseline → candidate:', ...lines];
  return {
    tone: lines.length > 0 ? 'warn' : 'quiet',
    label: 'differs',
    heading: `from ${baseline.server} of run ${baseline.run}`,
    message: lines.length > 0 ? listed.join('\n') : 'Nothing that was recorded.',
  };
}

function andMore(count: number): string[] {
  return count > 0 ? [`and ${count} more`] : [];
}

function describeCommits({ baseline, candidate, ahead, behind, newest }: CommitRange): string[] {
  if (baseline.commit === candidate.commit && !baseline.dirty && !candidate.dirty) return [];
  const nameOf = ({ commit, dirty }: Checkout): string =>
    commit.slice(0, 7) + (dirty ? ' with uncommitted changes' : '');
  const distance = compact([
    ahead === undefined && 'git here does not have both',
    ahead && `${plural(ahead, 'commit')} ahead`,
    behind && `${plural(behind, 'commit')} behind`,
  ]).join(', ');
  const subjects = newest.map(({ commit, subject }) => `${commit.slice(0, 7)} ${subject}`);
  return [
    `commit: ${nameOf(baseline)} → ${nameOf(candidate)}${distance && ` (${distance})`}`,
    ...[...subjects, ...andMore((ahead ?? 0) - newest.length)].map((line) => `  ${line}`),
  ];
}

export function describeDifference({
  kind,
  name,
  process,
  baseline,
  candidate,
}: SideDifference): string {
  const subject = compact([kind, name, process && `of ${process}`]).join(' ');
  const shown = (value = '(none)'): string => value || '(empty)';
  return `${subject}: ${shown(baseline)} → ${shown(candidate)}`;
}

function logNote({ new_log_lines: lines, omitted }: Explanation): Note | undefined {
  if (lines.length === 0) return undefined;
  const prose =
    'In every trial of the candidate, and in none of the baseline. # stands for a number or an id.';
  return {
    tone: 'warn',
    label: 'logged',
    heading: plural(lines.length + omitted.new_log_lines, 'new line'),
    message: [prose, ...lines, ...andMore(omitted.new_log_lines)].join('\n'),
  };
}

function movedNote({ moved, steady }: Explanation): Note | undefined {
  if (moved.length + steady.length === 0) return undefined;
  const lines = moved.map(({ figure: id, baseline, candidate }) => {
    const [name, unit] = COMPANIONS[id];
    return `${name}: ${figure(baseline)} → ${figure(candidate)}${unit}`;
  });
  const others = steady.map((id) => COMPANIONS[id][0]).join(', ');
  return {
    tone: moved.length > 0 ? 'warn' : 'quiet',
    label: 'moved',
    heading: moved.length > 0 ? plural(moved.length, 'other figure') : 'no other figure',
    message: (moved.length > 0
      ? [
          'Beyond the noise between trials:',
          ...lines,
          ...compact([others && `(within it: ${others})`]),
        ]
      : [`Within the noise between trials: ${others}.`]
    ).join('\n'),
  };
}

function unknownNote({ unknown }: Explanation): Note | undefined {
  if (unknown.length === 0) return undefined;
  const unread = groupBy(
    unknown.filter(({ what }) => !CAVEATS[what]),
    ({ side }) => side,
  );
  const sentences = [...unread].map(([side, same]) => {
    const names = same.map(({ what }) => UNREAD[what] ?? COMPANIONS[what as Companion][0]);
    return `Not recorded${side ? ` for the ${side}` : ''}: ${names.join(', ')}.`;
  });
  return {
    tone: 'quiet',
    label: 'unknown',
    heading: 'to this explanation',
    message: [...unknown.flatMap(({ what }) => CAVEATS[what] ?? []), ...sentences].join(' '),
  };
}
