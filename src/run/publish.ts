/** Makes a run's cells the official ones, if its outcome allows that. */

import { uniqBy } from 'es-toolkit';
import { UsageError } from '../core/base/errors.ts';
import type { Controls } from '../core/schema/events.ts';
import type { Finding, Run } from '../core/schema/run.ts';
import type { RunPlan } from '../core/schema/run-plan.ts';
import { isPublishable, recordPublication } from '../core/store/published.ts';
import { conclude } from '../judge/outcome.ts';

/**
 * A suite's own command shows that its server is simulated. A launcher's config names a real engine and real
 * hardware, unless its framework is the simulator.
 */
export function findingsAgainstPublishing({ cells }: Run): Finding[] {
  const cell = cells.find(
    ({ simulated, imported, labels }) => simulated && imported && labels?.framework !== 'sim',
  );
  if (!cell) return [];
  const message = `${cell.server} was measured on a simulated server, and would pass for a real one. If that is meant, give its config "framework: sim".`;
  return [{ code: 'simulated-server', severity: 'invalid', message }];
}

/** Such a run replaces no cell. It is published so that `--changed-since published` does not ask for its checks again. */
function hasOnlyChecks({ cells, checks = [] }: Run): boolean {
  return cells.length === 0 && checks.length > 0;
}

/** Throws unless the run may be published. `force` accepts whatever its gates and checks said. */
export function checkPublishable(run: Run, force = false): void {
  if (run.status === 'running') throw new UsageError(`the run ${run.id} has not ended.`);
  const cells = run.cells.filter(isPublishable);
  if (cells.length === 0 && !hasOnlyChecks(run))
    throw new UsageError(`the run ${run.id} has no cell that can be trusted.`);

  // Untrusted cells are left out anyway, and publishing founds the baseline that a gate found missing.
  const gates = run.gates?.filter(({ no_baseline }) => no_baseline !== 'unpublished');
  const findings = uniqBy(
    [...(run.findings ?? []), ...findingsAgainstPublishing(run)],
    ({ message }) => message,
  );
  const { exit_code, reason } = conclude({ ...run, cells, gates, findings });
  if (exit_code !== 0 && !force)
    throw new UsageError(
      `the run ${run.id} is not published. Add --force to accept it as it is.\n${reason}`,
    );
}

/** The run must already have its outcome. */
export function publishIfAsked(run: Run, { publish, out }: RunPlan, { emit }: Controls): void {
  const cells = run.cells.filter(isPublishable).length;
  if (!publish || (cells === 0 && !hasOnlyChecks(run))) return;
  const isForced = run.exit_code !== 0;
  if (run.status !== 'complete' || (isForced && publish !== 'always')) {
    emit({ kind: 'publication-refused', run: run.id });
    return;
  }
  recordPublication(out, run.id);
  emit({ kind: 'run-published', run: run.id, cells, isForced });
}
