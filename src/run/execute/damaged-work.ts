import { groupBy } from '../../core/base/collections.ts';
import { type Finding, identityOf } from '../../core/schema/run.ts';
import type { LaunchedEval, PlannedCheck, RunPlan } from '../../core/schema/run-plan.ts';
import {
  type Attempt,
  checkKeyOf,
  type DamagedWork,
  keyOf,
  type Work,
} from '../../core/store/attempts.ts';
import { unjudged } from './unjudged.ts';

/**
 * Puts a failure that names the file in the place of each damaged attempt or check. So its cell cannot be
 * trusted on its other trials alone, and a resumed run measures it again.
 */
export function withDamageAsFailures(work: Work, plan: RunPlan): Omit<Work, 'damaged'> {
  if (work.damaged.length === 0) return work;
  const byKey = groupBy(work.damaged, ({ key }) => key);
  const failureOf = ({ message }: DamagedWork): Finding => ({
    code: 'damaged-file',
    severity: 'failed',
    message: `${message} Measure it again with --resume.`,
  });
  const attempts = [...plan.servers, ...plan.launchers]
    .flatMap(({ cells }) => cells.map(identityOf))
    .flatMap((cell) =>
      (byKey.get(keyOf(cell)) ?? []).map(
        (lost): Attempt => ({
          cell,
          round: lost.round || 1,
          failure: failureOf(lost),
          isWhole: false,
        }),
      ),
    );
  const checks = [...plan.servers, ...plan.launchers]
    .flatMap(({ checks }): (PlannedCheck | LaunchedEval)[] => checks)
    .flatMap((check) =>
      (byKey.get(checkKeyOf(check)) ?? []).map((lost) => unjudged(check, failureOf(lost))),
    );
  return { attempts: [...attempts, ...work.attempts], checks: [...checks, ...work.checks] };
}
