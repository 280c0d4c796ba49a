/**
 * Builds the parts of a plan that are the same for every command, and lists the work that a plan
 * selects.
 */

import { resolve } from 'node:path';
import { mapValues, pick, uniq } from 'es-toolkit';
import { UsageError } from '../core/base/errors.ts';
import { literal } from '../core/base/variables.ts';
import type { ConnectionOptions } from '../core/options/connection.ts';
import type { CLIENT } from '../core/options/load.ts';
import { type Given, withDefaults } from '../core/options/option.ts';
import { OUTPUT, RUNNING } from '../core/options/running.ts';
import { routeOf } from '../core/schema/fingerprint.ts';
import type {
  PlannedLauncher,
  PlannedServer,
  PlannedWorkload,
  RunPlan,
} from '../core/schema/run-plan.ts';
import type { RequestSettings } from '../core/schema/settings.ts';
import { checkKeyOf, keyOf, keysOfWork } from '../core/store/attempts.ts';
import type { Endpoint } from '../measure/transport/endpoint.ts';
import type { Workload } from '../measure/workload/outline.ts';

type Choices = Given<typeof RUNNING & typeof OUTPUT & typeof CLIENT> & { out: string };

/** The plan selects all of its cells and checks. */
export function newPlan(
  work: Pick<RunPlan, 'name' | 'folder'> & Partial<RunPlan>,
  choices: Choices,
): RunPlan {
  const { out, threads, repeats = { min: 1, max: 1 }, resume, reuse, publish, force } = choices;
  const { servers = [], launchers = [] } = work;
  if (force && !publish) throw new UsageError('--force goes with --publish.');
  const hasRelativeGate = servers
    .flatMap(({ cells }) => cells)
    .flatMap(({ gates, peer }) => [gates, peer?.gates ?? {}])
    .some((gates) => gates.maxRegression ?? gates.minImprovement ?? gates.maxImprovement);
  if (repeats.max > repeats.min && !hasRelativeGate)
    throw new UsageError(
      '--repeats: a range goes on until the gates are decided, so it needs one like max-regression.',
    );
  return {
    ...withDefaults(RUNNING, choices),
    workloads: {},
    servers,
    launchers,
    selection: [...servers, ...launchers].flatMap(keysOfWork),
    files: {},
    repeats,
    threads,
    failOn: withDefaults(OUTPUT, choices).failOn,
    out,
    resume: resume || undefined,
    reuse: reuse ? resolve(reuse === true ? out : reuse) : undefined,
    publish: publish ? (force ? 'always' : 'if-passed') : undefined,
    ...work,
  };
}

export function plannedWorkloadOf(workload: Workload): PlannedWorkload {
  return {
    ...pick(workload, ['source', 'settings', 'requests', 'turns', 'tracePerS']),
    ...pick(workload, ['kinds', 'loggedParts', 'sessions']),
    usualTokens: workload.usualInputTokens + workload.usualOutputTokens,
  };
}

/** Plans a server that the command line names by its URL. It has no cells or checks yet. */
export function serverAt(
  endpoint: Endpoint,
  options: ConnectionOptions & { model?: string },
  checkRequest: RequestSettings,
): PlannedServer {
  const { host: name, url } = endpoint;
  const { dialect, apiKeyEnv, ca, proxy, headers = {} } = options;
  // A spec's values may refer to variables, so those from the command line are escaped.
  const connection = {
    url: literal(options.url ?? url),
    dialect,
    apiKeyEnv,
    ca,
    proxy: proxy && literal(proxy),
    headers: mapValues(headers, literal),
  };
  const { model } = options;
  const env: Record<string, string> = model === undefined ? {} : { MODEL: literal(model) };
  return {
    name,
    family: name,
    isAddress: true,
    variables: {},
    labels: {},
    slurm: {},
    spec: {
      name,
      model,
      env,
      processes: [],
      connection,
      setupMs: 0,
      graceMs: 0,
      isOptional: false,
    },
    recipe: { ...routeOf({ ...options, url }), processes: [], setup: [], watched: {} },
    checkRequest,
    dependsOnCheckout: false,
    cells: [],
    checks: [],
  };
}

/** Returns the servers with only their selected cells and checks, in the order of the selection. */
export function selectedServers({ selection, servers }: RunPlan): PlannedServer[] {
  const places = new Map(selection.map((key, place) => [key, place]));
  const inOrder = <Item>(items: Item[], keyFor: (item: Item) => string | undefined): Item[] =>
    items
      .map((item) => ({ item, place: places.get(keyFor(item) ?? '') ?? -1 }))
      .filter(({ place }) => place >= 0)
      .sort((a, b) => a.place - b.place)
      .map(({ item }) => item);
  const narrowed = servers.map((server) => ({
    ...server,
    cells: inOrder(server.cells, keyOf),
    checks: inOrder(server.checks, checkKeyOf),
  }));
  return inOrder(
    narrowed,
    ({ cells, checks }) => keysOfWork({ cells: cells.slice(0, 1), checks })[0],
  );
}

/** Returns the launchers that have selected work, with only that work. */
export function selectedLaunchers({ selection, launchers }: RunPlan): PlannedLauncher[] {
  const keys = new Set(selection);
  return launchers
    .map((launcher) => ({
      ...launcher,
      cells: launcher.cells.filter((cell) => keys.has(keyOf(cell))),
      checks: launcher.checks.filter((check) => keys.has(checkKeyOf(check))),
    }))
    .filter(({ cells, checks }) => cells.length + checks.length > 0);
}

/** Names these servers, and those that their parity references are recorded from. */
export function serversStartedFor(servers: PlannedServer[]): string[] {
  const sources = servers
    .flatMap(({ checks }) => checks)
    .flatMap((check) => (check.kind === 'parity' && check.recording?.server) || []);
  return uniq([...servers.map(({ name }) => name), ...sources]);
}
