import { type CheckResult, checkIdentityOf } from '../../core/schema/checks.ts';
import type { Finding } from '../../core/schema/run.ts';
import type { LaunchedEval, PlannedCheck } from '../../core/schema/run-plan.ts';

/** The result of a check that could not be made, for the reason that the finding gives. */
export function unjudged(
  check: PlannedCheck | LaunchedEval,
  { severity, message }: Finding,
): CheckResult {
  const result = {
    ...checkIdentityOf(check),
    outcome: severity === 'skipped' ? severity : 'error',
    message,
  } as const;
  if (check.kind === 'eval') return { ...result, kind: 'eval', scores: [] };
  if (check.kind === 'acceptance') return { ...result, kind: 'acceptance', golden: check.golden };
  return {
    ...result,
    kind: 'parity',
    passed: false,
    counts: { EXACT: 0, TOP_K_MATCH: 0, FAIL: 0 },
    modes: [],
    notes: [],
  };
}
