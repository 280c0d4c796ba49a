/** Turns the options of loads, requests and the audit into the settings that a cell stores. */

import { omitBy, sumBy, uniq } from 'es-toolkit';
import { UsageError } from '../base/errors.ts';
import { isObject } from '../base/json.ts';
import { formatCount } from '../format/numbers.ts';
import { partsOfAddress } from '../schema/metrics.ts';
import {
  type AuditLimits,
  type CellSettings,
  DEFAULT_SLO_MET_PERCENT,
  type LoadSettings,
  type SearchSettings,
} from '../schema/settings.ts';
import { arrivalsIn } from '../schema/stages.ts';
import { MAX_LOAD } from '../stats/search.ts';
import { type AUDIT, AUDIT_LIMITS } from './audit.ts';
import type { MODEL } from './connection.ts';
import type { Gates } from './gates.ts';
import { CLIENT, type LoadOptions, MAX_REQUESTS } from './load.ts';
import { type Given, withDefaults } from './option.ts';
import type { RequestOptions } from './requests.ts';
import {
  arrivalsOf,
  checkSessionLoad,
  defaultRequestCount,
  extentOf,
  resolveCount,
  resolveLoads,
  type WorkloadFacts,
} from './resolve-load.ts';
import { checkKinds, resolveRequest } from './resolve-request.ts';
import { percent } from './values.ts';
import { resolveVerify, type VERIFY } from './verify.ts';
import type { WorkloadOptions } from './workload.ts';

/** With fewer requests, a p99 would mean little. */
const MIN_SEARCH_REQUESTS = 100;

/** A search tries up to about 15 loads, and each then waits for its requests in flight. */
const LOADS_IN_SEARCH_TIME = 20;

/** A low rate sends this many conversations however short its time is, since a load without any would fail. */
const MIN_TIMED_ARRIVALS = 10;

type CellOptions = RequestOptions &
  Given<typeof MODEL & typeof CLIENT & typeof AUDIT & typeof VERIFY> &
  Pick<WorkloadOptions, 'search' | 'searchTime'> & { gates?: Gates; referenceHash?: string };

/** These metrics improve with load, or do not depend on it, so their limits do not bound a search. They are gates on the load that it finds. */
const BETTER_UNDER_LOAD =
  /^(highest|cost|joules|requests|sent|goodput|steady|peak|inputs?|output|total|kl|top)_/;

/** Gives the settings of one cell for each combination of a rate or speed with a concurrency. */
export function resolveSettings(
  workload: WorkloadFacts,
  load: LoadOptions,
  options: CellOptions,
): CellSettings[] {
  const { slo, search: by, gates = {} } = options;
  if (options.searchTime !== undefined && !by)
    throw new UsageError(
      'search-time limits a search. Give search too, or a duration for each load.',
    );
  const request = resolveRequest(options, workload);
  const limits = slo && { ttft_ms: slo.ttft, tpot_ms: slo.tpot, e2e_ms: slo.e2e };
  const verify = resolveVerify(options, options.referenceHash);
  checkKinds(workload, request, { slo: limits, isVerified: verify !== undefined });

  const gated = Object.values(gates).flatMap((levels) =>
    isObject(levels) ? Object.keys(levels) : [],
  );
  const counters = uniq(gated.flatMap((metric) => /^counter\.(.+)/.exec(metric)?.[1] ?? []));
  checkSessionLoad(workload, load, by);
  const search = by && resolveSearch(by, workload, load, options);
  const loads = by
    ? [{ search: by, ...extentOf(load), ...(by === 'rate' && arrivalsOf(load)), warmup: 0 }]
    : resolveLoads(workload, load);
  checkGroups(gated, loads, workload);
  for (const one of loads) checkSize(search ? largestKnownLoad(one, search) : one, workload);
  return loads.map((loadSettings) => ({
    workload: workload.settings,
    multi_turn: workload.turns > 1,
    search,
    counters: counters.length > 0 ? counters : undefined,
    tokenizer: options.tokenizer,
    seed: withDefaults(CLIENT, options).seed,
    load: loadSettings,
    starts_cold: load.warmup?.amount === 0 || undefined,
    request,
    verify,
    slo: limits,
    audit: resolveAudit(options.audit),
  }));
}

/** A gate that names a stage which the load lacks would be found out only after the run. Other groups depend on the server. */
function checkGroups(
  gated: string[],
  loads: LoadSettings[],
  { kinds, settings, sessions }: WorkloadFacts,
): void {
  const names = sessions
    ? ['main', 'sub-agents']
    : loads.flatMap(({ stages = [] }) => stages.map(({ name }) => name));
  const unknown = gated.find(
    (metric) => ![undefined, ...names].includes(partsOfAddress(metric).group),
  );
  if (unknown && kinds.length === 1 && !settings.documents)
    throw new UsageError(
      `a gate is on ${unknown}, and this load has ${names.length > 0 ? `only ${uniq(names).join(', ')}` : 'no stages'}.`,
    );
}

/** A count for each user is held to the most users that the search may try, since the server decides how far it goes. */
function largestKnownLoad(
  load: LoadSettings,
  { by, from, floor, ceiling, requests, warmup }: SearchSettings,
): LoadSettings {
  const point =
    by === 'rate'
      ? { rate: from ?? floor }
      : { concurrency: ceiling ?? Math.max(from ?? 0, MAX_LOAD.concurrency) };
  return {
    ...load,
    ...point,
    requests: resolveCount(requests, point),
    warmup: resolveCount(warmup, point) ?? 0,
  };
}

/** Each option is within its own limit, but their product may not be. */
function checkSize(load: LoadSettings, workload: WorkloadFacts): void {
  const sizes = { load: requestsIn(load, workload) ?? 0, 'warm-up': load.warmup };
  for (const [phase, requests] of Object.entries(sizes)) {
    if (requests <= MAX_REQUESTS) continue;
    const where =
      load.search && load.concurrency
        ? ` at the ${formatCount(load.concurrency)} users that the search may try`
        : '';
    throw new UsageError(
      `this ${phase} has ${formatCount(requests)} requests${where}, and the limit is 10 million (${formatCount(MAX_REQUESTS)}). Ask for fewer requests, a lower rate or a shorter duration.`,
    );
  }
}

/** The server decides how many requests a closed loop sends in a given time, so that has no count. */
function requestsIn(load: LoadSettings, workload: WorkloadFacts): number | undefined {
  const { requests, duration_ms, replay_per_s, rate = replay_per_s } = load;
  if (rate === undefined || duration_ms === undefined) return requests;
  // Only a scenario's conversations are known to be all as long as the longest.
  const turns = workload.settings.scenario ? workload.turns : 1;
  const arrivals = Math.ceil(
    load.stages ? sumBy(load.stages, arrivalsIn) : (rate * duration_ms) / 1000,
  );
  return Math.min(requests ?? Number.POSITIVE_INFINITY, turns * arrivals);
}

function resolveSearch(
  by: SearchSettings['by'],
  workload: WorkloadFacts,
  load: LoadOptions,
  { gates, slo, searchTime }: CellOptions,
): SearchSettings {
  if (workload.settings.documents || load.speed || load.stages)
    throw new UsageError('a search goes neither with documents nor with a speed or stages.');
  const limitsIn = (levels: Record<string, number> = {}): Record<string, number> =>
    omitBy(levels, (_, metric) => BETTER_UNDER_LOAD.test(metric)) as Record<string, number>;
  const max = limitsIn(gates?.max);
  const min = { ...(slo && { slo_met_percent: DEFAULT_SLO_MET_PERCENT }), ...limitsIn(gates?.min) };
  if (Object.keys({ ...max, ...min }).length === 0) {
    throw new UsageError(
      'a search needs limits: a max like ttft_ms.p99=500ms, or an slo like ttft=500ms.',
    );
  }
  const { requests, warmup } = load;
  // A search by rate has no users, so this throws for a count per user.
  if (by === 'rate') for (const count of [requests, warmup]) resolveCount(count, {});
  const given = load[by] ?? [];
  const range =
    given.length > 1
      ? { floor: Math.min(...given), ceiling: Math.max(...given) }
      : { from: given[0] };
  return { by, ...range, time_ms: searchTime, max, min, requests, warmup };
}

/** Gives each load's share of a search's time limit, unless the user has said how long a load is. */
export function loadTimeOf({ load, search }: CellSettings, rounds = 1): number | undefined {
  if (!search?.time_ms || search.requests || load.duration_ms) return undefined;
  return Math.ceil(search.time_ms / rounds / LOADS_IN_SEARCH_TIME);
}

/** Gives the settings of one of the loads that a search tries. `timeMs` ends it before its count of requests. */
export function loadAt(
  { load: { search: by = 'rate', ...load }, search }: CellSettings,
  workload: WorkloadFacts,
  value: number,
  timeMs?: number,
): LoadSettings {
  const { turns } = workload;
  const point = { [by]: value };
  const requests =
    resolveCount(search?.requests, point) ??
    (load.duration_ms
      ? undefined
      : Math.max(MIN_SEARCH_REQUESTS, turns * defaultRequestCount(point)));
  // With fewer requests, the client could not reach the concurrency.
  const least = by === 'concurrency' ? 2 * turns * value : 0;
  const tried = {
    ...load,
    ...point,
    requests: requests && Math.max(least, requests),
    warmup: resolveCount(search?.warmup, point) ?? 0,
  };
  if (timeMs && by === 'concurrency') tried.duration_ms = load.stagger_ms + timeMs;
  else if (timeMs && tried.requests) {
    // Random arrivals could leave a short duration empty, so a rate's time is turned into a count.
    const arrivals = Math.max(MIN_TIMED_ARRIVALS, Math.ceil((value * timeMs) / 1000));
    tried.requests = Math.min(tried.requests, turns * arrivals);
  }
  // The user did not choose this load, so it is cut at the limit and not refused.
  const isOver = (requestsIn(tried, workload) ?? 0) > MAX_REQUESTS;
  return isOver ? { ...tried, requests: MAX_REQUESTS } : tried;
}

/** A limit is a share or a duration. It is stored under its name in snake case, with `_ms` after a duration. */
export function resolveAudit(given?: Given<typeof AUDIT_LIMITS>): AuditLimits {
  const entries = Object.entries(withDefaults(AUDIT_LIMITS, given)).map(([name, limit]) => {
    const isDuration = Reflect.get(AUDIT_LIMITS, name).parse !== percent;
    return [name.replaceAll('-', '_') + (isDuration ? '_ms' : ''), limit];
  });
  return Object.fromEntries(entries);
}
