/** Lists what a plan would run, and the longest that it can take. `plan` prints this. */

import { sum, sumBy } from 'es-toolkit';
import type { KnownSecrets } from '../core/base/known-secrets.ts';
import { splitSecrets } from '../core/base/secrets.ts';
import { describeReason } from '../core/format/reasons.ts';
import { loadAt } from '../core/options/resolve.ts';
import { type WorkloadFacts, warmUpOf } from '../core/options/resolve-load.ts';
import { checkIdentityOf } from '../core/schema/checks.ts';
import { cellId } from '../core/schema/ids.ts';
import type { Plan, PlanCell } from '../core/schema/plan.ts';
import type { Reason } from '../core/schema/reasons.ts';
import { type CellIdentity, identityOf, type Labels } from '../core/schema/run.ts';
import { type PlannedWorkload, type RunPlan, recipesOf } from '../core/schema/run-plan.ts';
import { type CellSettings, DEFAULT_DRAIN_MS, type LoadSettings } from '../core/schema/settings.ts';
import { MAX_SEARCH_LOADS } from '../core/stats/search.ts';
import { passesOf, roundsUpTo } from './execute/passes.ts';
import { selectedLaunchers, selectedServers } from './plan.ts';

/** `reasons` says why each cell is selected, by its id. */
export function previewOf(
  plan: RunPlan,
  secrets: KnownSecrets,
  reasons?: Map<string, Reason[]>,
  notes: string[] = [],
): Plan {
  const servers = selectedServers(plan);
  const trials = plan.repeats.max;
  const passes = passesOf(servers, roundsUpTo(trials), plan.order);
  const cellOf = (cell: CellIdentity, labels: Labels, longestMs: number): PlanCell => ({
    ...identityOf(cell),
    why: secrets.hide(reasons?.get(cellId(cell)))?.map(describeReason),
    trials,
    longest_s: (trials * longestMs) / 1000,
    labels,
  });
  const measured = servers.flatMap(({ cells, labels }) =>
    cells.map((cell) => {
      const longestMs = longestTrialMs(
        cell.settings,
        plan.workloads[cell.workload] as PlannedWorkload,
      );
      const limitMs = cell.settings.search?.time_ms ?? Number.POSITIVE_INFINITY;
      return {
        ...cellOf(cell, labels, Math.min(longestMs, limitMs / trials)),
        settings: splitSecrets(cell.settings).visible,
      };
    }),
  );
  const launchers = selectedLaunchers(plan);
  const evaluating = launchers.filter(({ checks }) => checks.length > 0);
  const launched = launchers.flatMap(({ cells, labels, task }) =>
    cells.map((cell) => cellOf(cell, labels, task.timeoutMs / cells.length)),
  );

  const checks = servers.flatMap((server) => server.checks);
  const recordings = new Set(
    checks.flatMap((check) =>
      check.kind === 'parity' && check.recording?.server ? check.recording.fileName : [],
    ),
  );
  const startingMs = sumBy(
    passes,
    ({ spec }) => (spec.connection.startupTimeout ?? 0) + spec.processes.length * spec.graceMs,
  );
  const parts = {
    setup:
      ((plan.setup?.timeoutMs ?? 0) +
        sumBy(servers, ({ spec }) => (spec.setup ? spec.setupMs : 0))) /
      1000,
    launches: startingMs / 1000 + sumBy(launched, (cell) => cell.longest_s),
    trials: sumBy(measured, (cell) => cell.longest_s),
    evals:
      (sumBy(checks, (check) => (check.kind === 'eval' ? check.settings.timeout : 0)) +
        sumBy(evaluating, ({ task }) => task.timeoutMs)) /
      1000,
  };
  return {
    cells: secrets.hideInSettings([...measured, ...launched]),
    notes,
    checks: [...checks, ...evaluating.flatMap((own) => own.checks)].map(checkIdentityOf),
    servers: Object.fromEntries(servers.map((server) => [server.name, recipesOf(server, secrets)])),
    launches:
      passes.filter(({ spec }) => spec.processes.length > 0).length +
      recordings.size +
      sumBy(launchers, ({ cells }) => (cells.length > 0 ? trials : 1)),
    longest_s: sum(Object.values(parts)),
    longest_s_by_part: parts,
  };
}

/** Returns how long a trial would take if every request ran to its timeout. */
function longestTrialMs(settings: CellSettings, workload: WorkloadFacts): number {
  const { search, request } = settings;
  // Each load of a search is estimated as its floor, or else as one user or one request a second.
  const load = search ? loadAt(settings, workload, search.floor ?? 1) : settings.load;
  const phases = load.warmup > 0 ? [warmUpOf(load, search), load] : [load];
  return (
    (search ? MAX_SEARCH_LOADS + 1 : 1) *
    sumBy(phases, (phase) => longestPhaseMs(phase, request.timeouts.request_ms))
  );
}

function longestPhaseMs(load: LoadSettings, requestMs: number): number {
  const { requests = Number.POSITIVE_INFINITY, concurrency, duration_ms, drain_ms } = load;
  const rate = load.rate ?? load.replay_per_s;
  const waves = concurrency === undefined ? 1 : Math.ceil(requests / concurrency);
  const arrivalsMs = rate === undefined ? load.stagger_ms : (1000 * requests) / rate;
  const byCount = arrivalsMs + (waves - 1) * requestMs + Math.min(requestMs, drain_ms ?? requestMs);
  if (duration_ms === undefined) return byCount;
  return Math.min(byCount, duration_ms + Math.min(requestMs, drain_ms ?? DEFAULT_DRAIN_MS));
}
