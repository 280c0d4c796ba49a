/** Groups all that did not pass by its cause, so that a crash which took twelve cells is told once. */

import { maxBy, sortBy, uniq } from 'es-toolkit';
import { groupBy } from '../../../core/base/collections.ts';
import { plural } from '../../../core/format/numbers.ts';
import { cellInWords, listed } from '../../../core/format/words.ts';
import type { CheckResult } from '../../../core/schema/checks.ts';
import type { GateResult } from '../../../core/schema/comparison.ts';
import { cellId } from '../../../core/schema/ids.ts';
import { worseningOf } from '../../../core/schema/metrics.ts';
import type { Cell, Finding } from '../../../core/schema/run.ts';
import { GRAVEST_FIRST, type Ruled } from '../../../judge/outcome.ts';
import { doubtOf, failureOf, placesOfGates } from './gates.ts';
import { statementOf } from './messages.ts';
import type { Statement, Subject } from './subject.ts';

export interface Cause extends Statement {
  outcome: Ruled['outcome'];
  /** The cause keeps the run from exiting 0. */
  holdsBack: boolean;
  label: string;
  heading: string;
  /** This stands under the heading, if the clause would repeat that. */
  detail?: string;
  /** This shorter clause follows another statement. */
  gist?: string;
  /** The code of the finding, if the cause is a cell's. */
  code?: string;
}

type Group = [Ruled, ...Ruled[]];

const MAX_NAMED = 3;

function decidingFinding({ findings, verdict }: Cell): Finding | undefined {
  return findings.find(({ severity }) => severity === verdict) ?? findings[0];
}

/** Those that keep the run from exiting 0 come first, and among them the gravest. */
export function causesOf(subject: Subject, verdicts: Ruled[]): Cause[] {
  const cells = new Map(verdicts.flatMap((one) => (one.cell ? [[cellId(one.cell), one]] : [])));
  const keyOf = (ruled: Ruled): string => {
    const { cell, gate, check, outcome, name } = ruled;
    const finding = cell && decidingFinding(cell);
    // A launch's failure names no cell, so the same words mean the same cause, even for a check.
    if (finding && cell.verdict !== 'failed') return JSON.stringify([outcome, finding.code]);
    if (finding) return JSON.stringify([outcome, statementOf(finding.message).clause]);
    if (check && outcome === 'error')
      return JSON.stringify([outcome, statementOf(check.message).clause]);
    if (!gate) return JSON.stringify([outcome, ruled.group, name]);

    const unusable = [gate.server, gate.against ?? '']
      .flatMap((server) => cells.get(cellId({ ...gate, server })) ?? [])
      .find((side) => side.outcome === 'error' || side.outcome === 'skipped');
    if (unusable && outcome !== 'failed') return keyOf(unusable);
    if (ruled.hasNoBaseline) return 'no baseline';
    return JSON.stringify(
      outcome === 'failed' || outcome === 'inconclusive'
        ? [outcome, gate.server, gate.against, gate.gate, gate.metric]
        : [outcome, statementOf(gate.message).clause],
    );
  };

  const groups = groupBy(
    verdicts.filter(({ outcome }) => outcome !== 'passed'),
    keyOf,
  );
  const placeOf = placesOfGates(subject.gates ?? []);
  const causes = [...groups.values()].map((group): Cause => {
    const [{ outcome, gate }] = group;
    const worded = gate ? ofGates(group, subject, placeOf) : ofOthers(group, subject);
    return { outcome, holdsBack: group.some(({ exitCode }) => exitCode !== 0), ...worded };
  });
  return sortBy(causes, [
    ({ holdsBack }) => Number(!holdsBack),
    ({ outcome }) => GRAVEST_FIRST.indexOf(outcome),
  ]);
}

type Worded = Omit<Cause, 'outcome' | 'holdsBack'>;

/** The gate that is furthest off speaks for the others. */
function ofGates(group: Group, subject: Subject, placeOf: (gate: GateResult) => string): Worded {
  const gates = group.flatMap(({ gate }) => gate ?? []);
  const distanceOf = ({
    gate,
    metric = '',
    change,
    candidate = 0,
    limit = 0,
  }: GateResult): number =>
    gate === 'min-improvement' && change !== undefined
      ? worseningOf(metric) * change
      : Math.abs(change ?? candidate - limit);
  const worst = maxBy(gates, distanceOf) as GateResult;
  const place = placeOf(worst);
  const { outcome, no_baseline } = worst;
  return {
    ...(outcome === 'failed' ? failureOf(worst, place, subject) : doubtOf(worst, place)),
    label: no_baseline === 'not-yet' ? 'no baseline yet' : outcome,
    heading: gates.length > 1 ? `${gates.length} gates alike` : cellInWords(worst),
  };
}

/** A parity check's message opens with a tally, which is no cause. */
function parityCauseOf(check: CheckResult): string | undefined {
  if (check.kind !== 'parity') return undefined;
  const { EXACT, TOP_K_MATCH, FAIL } = check.counts;
  if (FAIL > 0)
    return `${FAIL} of ${plural(EXACT + TOP_K_MATCH + FAIL, 'prompt')} got other tokens than the reference's`;
  const [problem] = check.modes.flatMap(({ outcome, problems }) =>
    outcome === check.outcome ? problems : [],
  );
  return problem && statementOf(problem).clause;
}

function ofOthers(group: Group, subject: Subject): Worded {
  const [{ cell, check, outcome, name, message }] = group;
  const finding = cell && decidingFinding(cell);
  const stored = statementOf(finding?.message ?? message);
  const next = stored.next ?? (stored.log && 'Mend what the log shows, and run it again.');
  const counts = (['cell', 'check', 'gate'] as const).flatMap((kind) => {
    const { length } = group.filter((ruled) => ruled.group === kind);
    return length > 0 ? plural(length, kind) : [];
  });

  const cells = group.flatMap((ruled) => ruled.cell ?? []);
  const servers = uniq(group.flatMap((ruled) => (ruled.cell ?? ruled.check)?.server ?? []));
  const who = servers.length > MAX_NAMED ? plural(servers.length, 'server') : listed(servers);
  if (cell) {
    const isOne = cells.length === 1;
    const own = subject.cells.length === 1 ? cell.server : cellInWords(cell);
    const which = isOne ? own : `${plural(cells.length, 'cell')} of ${who}`;
    const opening =
      cell.verdict === 'failed'
        ? `${which} could not be measured`
        : `${which} ${isOne ? 'is' : 'are'} ${cell.verdict}`;
    return {
      ...stored,
      clause: `${opening}, because ${stored.clause.replace(/^it was not run, because /, '')}`,
      next,
      label: cell.verdict,
      code: finding?.code,
      heading: `${which}${counts.length > 1 ? `, and ${listed(counts.slice(1))}` : ''}`,
      detail: stored.clause,
      gist: `${opening} (${finding?.code})`,
    };
  }
  if (check) {
    const ending = outcome === 'failed' ? 'failed' : 'was not judged';
    return {
      ...stored,
      clause: `the ${check.kind} check "${check.name}" of ${who} ${ending}, because ${parityCauseOf(check) ?? stored.clause}`,
      next: next ?? "Read the check's table in the report, and mend the server.",
      label: outcome,
      heading: group.length > 1 ? `${listed(counts)} of ${who}` : name,
      detail: stored.clause,
    };
  }
  return { ...stored, next, label: outcome, heading: name };
}
