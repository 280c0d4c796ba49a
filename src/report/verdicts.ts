/** Everything in a run that has a verdict, in one list: for exit codes, JUnit and summaries. */

import type { Outcome } from '../schema/checks.ts';
import { describeCheck } from '../schema/checks.ts';
import type { Run, Verdict } from '../schema/run.ts';
import { describeCell } from '../schema/settings.ts';

export type Judged = Partial<Pick<Run, 'cells' | 'checks' | 'gates' | 'comparisons' | 'findings'>>;

export interface Ruled {
  group: 'cell' | 'check' | 'gate' | 'run';
  name: string;
  outcome: Outcome | 'suspect';
  message: string;
}

const OUTCOMES: Record<Verdict, Ruled['outcome']> = {
  valid: 'passed',
  unaudited: 'passed',
  suspect: 'suspect',
  invalid: 'error',
  failed: 'error',
  skipped: 'skipped',
};

export function verdictsOf({
  cells = [],
  checks = [],
  gates = [],
  comparisons = [],
  findings = [],
}: Judged): Ruled[] {
  return [
    ...cells.map((cell): Ruled => {
      const said = cell.findings
        .filter(({ severity }) => severity !== 'note')
        .map(({ code, message }) => `${code}: ${message}`);
      return {
        group: 'cell',
        name: describeCell(cell),
        outcome: OUTCOMES[cell.verdict],
        message: said.join('\n'),
      };
    }),
    ...(cells.length > 0 ? [] : comparisons.filter(({ suspect }) => suspect)).map(
      (cell): Ruled => ({
        group: 'cell',
        name: describeCell(cell),
        outcome: 'suspect',
        message: 'The audit found a side suspect.',
      }),
    ),
    ...checks.map(
      ({ outcome, message, ...check }): Ruled => ({
        group: 'check',
        name: describeCheck(check),
        outcome,
        message,
      }),
    ),
    ...gates.map(
      ({ gate, metric = '', outcome, message, ...cell }): Ruled => ({
        group: 'gate',
        name: `${describeCell(cell)} ${gate} ${metric}`.trim(),
        outcome,
        message,
      }),
    ),
    ...findings.flatMap(({ code, severity, message }): Ruled[] =>
      severity === 'note'
        ? []
        : [{ group: 'run', name: code, outcome: OUTCOMES[severity], message }],
    ),
  ];
}
