/** Plans `bench`: a server that is already running, under each of a list of loads. */

import { resolve } from 'node:path';
import { ServerError, UsageError } from '../core/base/errors.ts';
import { GATES } from '../core/options/gates.ts';
import { givenAmong } from '../core/options/option.ts';
import { resolveSettings } from '../core/options/resolve.ts';
import { refuseIdleOptions } from '../core/options/resolve-request.ts';
import { parseScenario } from '../core/options/scenario.ts';
import type { OptionsOf } from '../core/options/shared.ts';
import { WORKLOAD_OPTIONS } from '../core/options/workload.ts';
import { API_TRAITS } from '../core/schema/apis.ts';
import { remarkerOf } from '../core/schema/events.ts';
import { fingerprintOf, routeOf } from '../core/schema/fingerprint.ts';
import type { RowLimits, RunPlan } from '../core/schema/run-plan.ts';
import { type CellSettings, isOpenLoop, loadOf } from '../core/schema/settings.ts';
import type { StoredRun } from '../core/store/read.ts';
import { checkFileLimit, readFileLimit } from '../measure/load/file-limit.ts';
import { chooseThreadCount } from '../measure/load/threads.ts';
import { prepareTarget } from '../measure/server/target.ts';
import { resolveEndpoint } from '../measure/transport/endpoint.ts';
import { metricsEndpointOf } from '../measure/transport/prometheus.ts';
import { checkFit } from '../measure/trial/fit.ts';
import type { Workload } from '../measure/workload/outline.ts';
import type { Tokenizer } from '../measure/workload/tokenizer/tokenizer.ts';
import type { RunContext } from './context.ts';
import { runPlan } from './execute/run-plan.ts';
import { newPlan, plannedWorkloadOf, serverAt } from './plan.ts';

export type BenchSettings = OptionsOf<'bench'> & {
  rowLimits?: RowLimits;
  /** A drop-in reads these counters of the server, and has no gates that would name them. */
  counters?: string[];
};

function defaultScenarioOf({ api = 'chat' }: BenchSettings): string {
  return API_TRAITS[api].generates ? 'D(256,128)' : 'D(256)';
}

export async function bench(options: BenchSettings, context: RunContext): Promise<StoredRun> {
  return runPlan(await planBench(options, context), context);
}

/** Works out the workload and the loads, for which no server is needed. */
export async function resolveBench(
  options: BenchSettings,
  context: RunContext,
): Promise<{ workload: Workload; loads: CellSettings[]; tokenizer?: Tokenizer }> {
  const { dataset, mix, rowLimits } = options;
  // A suite allows these, because a workload there may inherit them from the suite's load.
  if (options.search === 'rate' && options.concurrency)
    throw new UsageError('a search for the rate takes no concurrency.');
  if (options.search === 'concurrency' && options.rate)
    throw new UsageError('a search for the concurrency takes no rate.');
  if (options.documents && (options.requests || options.duration))
    throw new UsageError(
      'the rounds of documents decide how many requests there are, and how long they take.',
    );

  const scenario =
    options.scenario ??
    (dataset === undefined && !mix ? parseScenario(defaultScenarioOf(options)) : undefined);
  const source = {
    options: givenAmong(WORKLOAD_OPTIONS, { ...options, scenario }),
    folder: resolve('.'),
    rowLimits,
  };
  const workload = await context.workloadOf(source);
  const remark = remarkerOf(context);
  workload.remarks.forEach(remark);

  const { verifyReference } = options;
  const loads = resolveSettings(workload, options, {
    ...options,
    referenceHash:
      verifyReference &&
      (await import('../judge/parity/reference-file.ts')).hashSentinels(verifyReference),
    gates: givenAmong(GATES, options),
  });
  const [{ request }] = loads as [CellSettings];
  refuseIdleOptions(options, workload, request);
  workload.describeRequests?.(request).forEach(remark);
  if (
    loads.some(({ load }) => (load.requests ?? 0) > (workload.requests ?? Number.POSITIVE_INFINITY))
  )
    remark(`It holds only ${workload.requests} requests, so its rows will be reused.`);
  const { by, from } = loads[0]?.search ?? {};
  if (from !== undefined)
    remark(
      `The search starts at ${from}, and may go higher. A range is its floor and ceiling, like --${by} ${by === 'rate' ? from / 2 : 1}..${from}.`,
    );
  return {
    workload,
    loads,
    tokenizer: await context.tokenizerOf(source.folder, options.tokenizer),
  };
}

/**
 * The server is probed here, and not first by `execute`. A fingerprint covers the model that the server
 * reports, and a wrong URL, key or length is bad input that leaves no run behind.
 */
async function planBench(options: BenchSettings, context: RunContext): Promise<RunPlan> {
  const endpoint = resolveEndpoint(options, context.env, context.secrets.collect(options));
  const { workload, loads, tokenizer } = await resolveBench(options, context);
  const fileLimit = readFileLimit();
  for (const { load } of loads)
    checkFileLimit(load, chooseThreadCount(load, options.threads), fileLimit);

  // The load thread starts, and the host is described, while the server is being probed.
  const folder = resolve('.');
  context.threads.take(1);
  void context.provenanceOf(folder);

  const [{ request, load }] = loads as [CellSettings];
  const { dialect, model, startupTimeout: startupMs, power } = options;
  const probe = {
    endpoint,
    dialect,
    model,
    request,
    startupMs,
    probesAtOnce: isOpenLoop(load) ? 1 : load.concurrency,
    metricsEndpoint: metricsEndpointOf(options.metricsUrl, endpoint),
    power: power === undefined ? undefined : { command: power, env: context.env },
  };
  context.emit({ kind: 'activity', activity: 'reaching', server: endpoint.host });
  const probing = prepareTarget(probe, tokenizer, context);
  context.probed.set(endpoint.host, probing);
  // A server that is there but cannot generate is a result, which `execute` gives to each cell.
  const target = await probing.catch((error: unknown) => {
    if (error instanceof ServerError) return undefined;
    throw error;
  });
  if (target) await checkFit(target, workload, loads, context.signal);

  const reached = target?.wire.endpoint ?? endpoint;
  const server = serverAt(reached, options, request);
  const route = {
    ...routeOf({ ...options, url: reached.url }),
    model: target?.engine.model ?? model,
  };
  const isSentOnce =
    loads.length === 1 && !options.search && !options.resume && (options.repeats?.max ?? 1) === 1;
  const { name } = workload.settings;
  server.labels = options.labels ?? {};
  server.cells = loads.map((settings, index) => ({
    server: server.name,
    workload: name,
    load: loadOf(settings.load),
    fingerprint: fingerprintOf(route, settings),
    settings: { ...settings, counters: options.counters ?? settings.counters },
    gates: givenAmong(GATES, options),
    overrides: [],
    salt: options.salt && `${options.salt}-${index + 1}`,
    isSentOnce,
    verifyReference: options.verifyReference && resolve(options.verifyReference),
  }));
  const workloads = { [name]: plannedWorkloadOf(workload) };
  return newPlan(
    { name: `bench ${reached.url} ${name}`, folder, workloads, servers: [server] },
    options,
  );
}
