/** Turns a run into its outcome. The exit code, the JSON, every report and publishing take it from here. */

import { compact, partition, uniq } from 'es-toolkit';
import { groupBy } from '../core/base/collections.ts';
import { describeCell, describeCheck } from '../core/format/names.ts';
import { formatCount, plural } from '../core/format/numbers.ts';
import { headlineOf } from '../core/format/text.ts';
import type { CheckResult, Outcome } from '../core/schema/checks.ts';
import type { Conclusion, FailOn, GateResult } from '../core/schema/comparison.ts';
import type { Cell, Run, Verdict } from '../core/schema/run.ts';

export type Judged = Partial<
  Pick<Run, 'status' | 'cells' | 'checks' | 'gates' | 'comparisons' | 'findings' | 'fail_on'>
>;

/** A cell, check, gate or run finding, with its verdict. */
export interface Ruled {
  group: 'cell' | 'check' | 'gate' | 'run';
  name: string;
  outcome: Outcome | 'suspect';
  /** The lowest exit code that the run can have because of this verdict. */
  exitCode: Conclusion['exit_code'];
  hasNoBaseline?: boolean;
  message: string;
  /** The verdict is that of this cell, gate or check. */
  cell?: Cell;
  gate?: GateResult;
  check?: CheckResult;
}

/**
 * This applies to a run that stored no `fail_on`. It repeats the option's default, because the web
 * pages cannot load the options.
 */
const DEFAULT_FAIL_ON: FailOn[] = ['inconclusive'];

const OUTCOMES: Record<Verdict, Ruled['outcome']> = {
  valid: 'passed',
  unaudited: 'passed',
  suspect: 'suspect',
  invalid: 'error',
  failed: 'error',
  skipped: 'skipped',
};

/** With one baseline for each server, a report names it once, and not at each gate. */
export function hasTwoBaselines(gates: GateResult[]): boolean {
  const relative = gates.filter(({ against }) => against !== undefined);
  return [...groupBy(relative, ({ server }) => server).values()].some(([first, ...others]) =>
    others.some(({ against }) => against !== first.against),
  );
}

export function verdictsOf(judged: Judged): Ruled[] {
  const { cells = [], checks = [], gates = [], comparisons = [], findings = [] } = judged;
  const { status = 'complete', fail_on: failOn = DEFAULT_FAIL_ON } = judged;
  const verdicts: Ruled[] = [];

  /**
   * Any outcome but a pass makes the exit code nonzero, unless it is tolerated or `fail_on` makes
   * it advisory.
   */
  const add = (verdict: Omit<Ruled, 'exitCode'>, isTolerated = false): void => {
    const { outcome } = verdict;
    const isAdvisory =
      (outcome === 'suspect' || outcome === 'inconclusive') && !failOn.includes(outcome);
    const holdsBack = outcome !== 'passed' && !isTolerated && !isAdvisory;
    verdicts.push({ ...verdict, exitCode: outcome === 'failed' ? 1 : holdsBack ? 3 : 0 });
  };

  const isAnyMeasured = checks.length > 0 || cells.some(({ verdict }) => verdict !== 'skipped');
  for (const cell of cells) {
    const message = cell.findings
      .filter(({ severity }) => severity !== 'note')
      .map((finding) => `${finding.code}: ${finding.message}`)
      .join('\n');
    const outcome = OUTCOMES[cell.verdict];
    // An optional server may be missing. A gate or check that needed it still makes the exit code nonzero.
    const isOptional = cell.verdict === 'skipped' && cell.findings[0]?.code === 'not-installed';
    add(
      { group: 'cell', name: describeCell(cell), outcome, message, cell },
      isOptional && isAnyMeasured,
    );
  }

  // `compare` has no cells, so its comparisons say which sides were suspect.
  for (const comparison of comparisons) {
    const message = 'The audit found a side suspect.';
    if (cells.length === 0 && comparison.suspect)
      add({ group: 'cell', name: describeCell(comparison), outcome: 'suspect', message });
  }

  for (const check of checks) {
    const { outcome, message } = check;
    add({ group: 'check', name: describeCheck(check), outcome, message, check });
  }

  const namesBaselines = hasTwoBaselines(gates);
  for (const result of gates) {
    const { gate, metric, against, outcome, message, no_baseline, ...cell } = result;
    const baseline = namesBaselines && against && `against ${against}`;
    const name = compact([describeCell(cell), gate, metric, baseline]).join(' ');
    const hasNoBaseline = no_baseline === 'not-yet';
    const isUngated = gate === 'comparable' && outcome === 'skipped';
    add(
      { group: 'gate', name, outcome, message, hasNoBaseline, gate: result },
      hasNoBaseline || isUngated,
    );
  }

  for (const { code, severity, message } of findings)
    if (severity !== 'note')
      add({ group: 'run', name: code, outcome: OUTCOMES[severity], message });

  if (status !== 'complete') {
    const name = status === 'running' ? 'unfinished' : status;
    const message = 'The run did not reach its end. Run it again, or go on with --resume.';
    add({ group: 'run', name, outcome: 'error', message });
  }
  return verdicts;
}

/** Causes come before their symptoms, such as a failed cell before the gate that needed it. */
export const GRAVEST_FIRST = [
  'failed',
  'error',
  'not-comparable',
  'inconclusive',
  'skipped',
  'suspect',
  'passed',
] as const;

export function conclude(judged: Judged): Conclusion {
  const verdicts = verdictsOf(judged);
  const fail_on = judged.fail_on ?? DEFAULT_FAIL_ON;
  const holdingBack = GRAVEST_FIRST.flatMap((outcome) =>
    verdicts.filter((verdict) => verdict.exitCode > 0 && verdict.outcome === outcome),
  );
  const [cause] = holdingBack;
  if (cause) {
    const more = holdingBack.length > 1 ? ` (and ${formatCount(holdingBack.length - 1)} more)` : '';
    const opening = cause.exitCode === 1 ? 'Failed' : 'No trustworthy answer';
    return {
      outcome:
        cause.outcome === 'skipped' || cause.outcome === 'suspect' ? 'inconclusive' : cause.outcome,
      passed: false,
      exit_code: cause.exitCode,
      reason: `${opening}: ${cause.name}${more}. ${headlineOf(cause.message)}`,
      fail_on,
    };
  }

  const undecided = verdicts.filter(({ outcome }) => outcome === 'inconclusive');
  const passed = undecided.length === 0;
  const told = passed ? describePass(verdicts) : describeUndecided(undecided, judged);
  const reason = [told, ...describeNights(judged)].join(' ');
  return { outcome: passed ? 'passed' : 'inconclusive', passed, exit_code: 0, reason, fail_on };
}

/** Gates may differ in their nights, since each sets aside those that were past its limit. */
function describeNights({ gates = [] }: Judged): string[] {
  const counts = uniq(gates.flatMap(({ nights }) => nights ?? []));
  if (counts.length === 0) return [];
  const [least, most] = [Math.min(...counts), Math.max(...counts)];
  if (most === 0) return ['There is no earlier night.'];
  return [`Held against ${least < most ? `${least} to ` : ''}${plural(most, 'earlier night')}.`];
}

const MAX_NAMED = 3;

function describeUndecided(gates: Ruled[], judged: Judged): string {
  const say = (opening: string, own: Ruled[]): string[] => {
    const names = own.slice(0, MAX_NAMED).map(({ name }) => name);
    const more = own.length > MAX_NAMED ? `, and ${formatCount(own.length - MAX_NAMED)} more` : '';
    return own.length > 0 ? [`${opening}: ${names.join(', ')}${more}.`] : [];
  };
  const [withoutBaseline, advisory] = partition(gates, (gate) => Boolean(gate.hasNoBaseline));
  const missing = Math.max(0, ...(judged.gates ?? []).map(({ more_runs = 0 }) => more_runs));
  return [
    'Nothing failed.',
    ...say('Not compared, since there is no baseline yet', withoutBaseline),
    ...say('Inconclusive, and only advisory', advisory),
    ...(missing > 0 ? [`The history needs ${plural(missing, 'more run')}.`] : []),
  ].join(' ');
}

function describePass(verdicts: Ruled[]): string {
  const count = (group: Ruled['group'], outcome: Ruled['outcome'], words: string): string[] => {
    const { length } = verdicts.filter((one) => one.group === group && one.outcome === outcome);
    return length > 0 ? [`${plural(length, group)} ${words}`] : [];
  };
  const made = [...count('gate', 'passed', 'passed'), ...count('check', 'passed', 'passed')];
  const caveats = [...count('cell', 'suspect', 'suspect'), ...count('cell', 'skipped', 'skipped')];
  const told = made.length > 0 ? made.join(' and ') : 'No gate or check was asked for';
  return `${[told, ...caveats].join('; ')}.`;
}
