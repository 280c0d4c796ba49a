/** Plans a cell for each combination of a suite's servers, workloads and loads. */

import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { mapValues, sumBy } from 'es-toolkit';
import { Memo } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { describeCell } from '../../core/format/names.ts';
import type { LoadOptions } from '../../core/options/load.ts';
import { withDefaults } from '../../core/options/option.ts';
import { PARITY } from '../../core/options/parity.ts';
import { resolveSettings } from '../../core/options/resolve.ts';
import { countLoads, MAX_CELLS } from '../../core/options/resolve-load.ts';
import {
  RequestError,
  refuseIdleOptions,
  resolveRequest,
} from '../../core/options/resolve-request.ts';
import type { WrittenServer } from '../../core/options/server.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import type { Path, Problem } from '../../core/options/validate.ts';
import { fingerprintOf } from '../../core/schema/fingerprint.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedCell, PlannedServer } from '../../core/schema/run-plan.ts';
import type { ServerSpec } from '../../core/schema/server.ts';
import { type CellSettings, loadOf, type RequestSettings } from '../../core/schema/settings.ts';
import { hashSentinels } from '../../judge/parity/reference-file.ts';
import type { Endpoint } from '../../measure/transport/endpoint.ts';
import { checkServer } from './check-server.ts';
import { type Expansion, reportingAt } from './expansion.ts';
import { gatesOf, overlay, storedGatesOf } from './gates.ts';
import { type MatrixRow, nameOfRow, namerOfValues, rowsOf } from './matrix.ts';
import { forThroughput, withSpeculation } from './purposes.ts';
import { recipeOf } from './recipe.ts';
import { specOf } from './server-spec.ts';

/** Counts the cells without making them, so that too many are refused before any dataset is read. */
export function checkCellCount({ servers = {}, workloads = {}, load }: WrittenSuite): void {
  let cells = 0;
  for (const server of Object.values(servers)) {
    for (const row of rowsOf(server.matrix, () => {})) {
      const own = sumBy(Object.values(workloads), (workload) => {
        const loads = [load, workload.load, server.load, row.load];
        return workload.search ? 1 : countLoads(loads.reduce<LoadOptions>(overlayLoad, {}));
      });
      // A row that only has checks is as costly to plan as a cell.
      cells += Math.max(1, own);
      if (cells > MAX_CELLS)
        throw new UsageError(`the suite has over ${MAX_CELLS} cells, which is the limit.`);
    }
  }
}

export async function planServers(expansion: Expansion): Promise<PlannedServer[]> {
  const { suite, folder, report } = expansion;
  const planned = new Map<string, PlannedServer>();
  const ids = new Set<string>();
  const addresses = new Memo<Endpoint>();
  const referenceHashes = new Memo<string>();
  // The caller's variables play no part here, so that a row has the same name in every job.
  const secrets = new KnownSecrets().collect(suite);
  const watchedByAll = await hashWatched(suite.watch, [], expansion);

  for (const [family, server] of Object.entries(suite.servers ?? {})) {
    const path = ['servers', family];
    const reportHere = (problem: Problem): void =>
      report({ ...problem, path: [...path, ...problem.path] });
    const watched = { ...watchedByAll, ...(await hashWatched(server.watch, path, expansion)) };
    const show = namerOfValues(secrets);

    for (const row of rowsOf(server.matrix, reportHere)) {
      const shown = mapValues(row.variables, show);
      const spec = specOf(nameOfRow(family, shown), server, row.variables, suite, folder);
      checkServer(server, spec, Object.keys(suite.workloads ?? {}), addresses).forEach(reportHere);

      // Rows with the same variables are one server under more loads.
      const { name } = spec;
      const entry = planned.get(name) ?? {
        name,
        family,
        variables: shown,
        cells: [],
        checks: [],
        checkRequest: checkRequestOf(server, suite),
        dependsOnCheckout:
          !(suite.watch ?? server.watch) &&
          Boolean(spec.processes.length > 0 || spec.setup || suite.setup),
        files: [...(suite.watch ?? []), ...(server.watch ?? [])],
        labels: { ...suite.labels, ...server.labels, ...row.labels },
        slurm: {
          ...suite.slurm,
          ...server.slurm,
          ...row.slurm,
          args: { ...suite.slurm?.args, ...server.slurm?.args, ...row.slurm?.args },
        },
        ...(await purposesOf(spec, server, path, watched, expansion)),
      };
      planned.set(name, entry);

      const cells = cellsOf(entry, server, row, expansion, referenceHashes);
      if (spec.clientNodes && cells.some(({ settings }) => settings.verify))
        reportHere({
          path: ['client-nodes'],
          message: 'verify reads every reply on one host, so it does not go with client-nodes.',
          atKey: true,
        });
      if (
        spec.clientNodes &&
        cells.some(({ workload }) => expansion.workloads.get(workload)?.replay)
      )
        reportHere({
          path: ['client-nodes'],
          message: "agents' sessions share one idle cap, so they do not go with client-nodes.",
          atKey: true,
        });
      for (const cell of cells) {
        if (ids.has(cellId(cell)))
          reportHere({ path: row.path, message: `${describeCell(cell)} is in the matrix twice.` });
        ids.add(cellId(cell));
        entry.cells.push(cell);
      }
    }
  }
  return [...planned.values()];
}

function checkRequestOf(server: WrittenServer, suite: WrittenSuite): RequestSettings {
  const { timeout } = withDefaults(PARITY, { timeout: server.timeout ?? suite.timeout });
  return resolveRequest({
    api: server.api ?? suite.api ?? 'completions',
    body: server.body,
    timeout,
  });
}

async function purposesOf(
  written: ServerSpec,
  { speculative, throughput: changes }: WrittenServer,
  path: Path,
  watched: Record<string, string>,
  expansion: Expansion,
): Promise<
  Pick<PlannedServer, 'spec' | 'recipe' | 'forChecks' | 'goldenLength' | 'syntheticLength'>
> {
  const { suite, folder } = expansion;
  const speculating =
    speculative &&
    (await reportingAt([...path, 'speculative'], expansion, () =>
      withSpeculation(written, speculative, folder, changes),
    ));
  const { throughput, real, ...lengths } = speculating ?? { throughput: written, real: written };
  const changed =
    changes &&
    (await reportingAt([...path, 'throughput'], expansion, () =>
      forThroughput(throughput, changes),
    ));

  const spec = changed ?? throughput;
  const recipe = recipeOf(spec, suite.setup, watched);
  const realRecipe = real === spec ? recipe : recipeOf(real, suite.setup, watched);
  return {
    spec,
    recipe,
    forChecks: isDeepStrictEqual(recipe, realRecipe)
      ? undefined
      : { spec: real, recipe: realRecipe },
    ...lengths,
  };
}

async function hashWatched(
  patterns: string[] | undefined,
  path: Path,
  { watch, report }: Expansion,
): Promise<Record<string, string>> {
  const hashes = {};
  for (const [index, pattern] of (patterns ?? []).entries()) {
    const found = await watch(pattern);
    Object.assign(hashes, found);
    if (Object.keys(found).length > 0) continue;
    report({
      path: [...path, 'watch', index],
      message: `no file matches "${pattern}" in the suite's folder.`,
    });
  }
  return hashes;
}

/**
 * A row's settings override the server's, which override the workload's, which override the
 * suite's.
 */
function cellsOf(
  { name, family, recipe }: PlannedServer,
  server: WrittenServer,
  row: MatrixRow,
  { suite, folder, workloads, report }: Expansion,
  referenceHashes: Memo<string>,
): PlannedCell[] {
  return Object.entries(suite.workloads ?? {}).flatMap(([workloadName, workload]) => {
    const source = workloads.get(workloadName);
    if (!source) return [];
    const loads: [Path, LoadOptions | undefined][] = [
      [[], suite.load],
      [['workloads', workloadName], workload.load],
      [['servers', family], server.load],
      [['servers', family, ...row.path], row.load],
    ];
    try {
      const load = loads.reduce<LoadOptions>((below, [, above]) => overlayLoad(below, above), {});
      const gates = gatesOf(suite, workloadName);
      const options = {
        ...suite,
        ...workload,
        ...server,
        // A counter is read if a gate against either baseline names it.
        gates: overlay(gates, storedGatesOf(suite, workloadName)),
        body: { ...suite.body, ...workload.body, ...server.body },
        audit: { ...suite.audit, ...workload.audit },
      };
      const file =
        options.verify && options.verifyReference
          ? resolve(folder, options.verifyReference)
          : undefined;
      const referenceHash = file && referenceHashes.get(file, () => hashSentinels(file));
      const all = resolveSettings(source, load, { ...options, referenceHash });
      refuseIdleOptions(workload, source, (all[0] as CellSettings).request);
      return all.map((settings) => ({
        server: name,
        workload: workloadName,
        load: loadOf(settings.load),
        fingerprint: fingerprintOf(recipe, settings),
        settings,
        gates,
        overrides: [],
        verifyReference: file,
      }));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const [path = []] = loads.findLast(([, load]) => load) ?? [];
      const place = error instanceof RequestError ? ['workloads', workloadName] : [...path, 'load'];
      report({ path: place, message: error.message, atKey: true });
      return [];
    }
  });
}

/**
 * A new rate, speed, concurrency or list of stages replaces all four. Otherwise an inherited concurrency would
 * silently cap a rate.
 */
function overlayLoad(below: LoadOptions, above: LoadOptions = {}): LoadOptions {
  const { rate, speed, concurrency, stages, stageUnit, ...shaping } = below;
  const { arrivals, burstiness, stagger, ...extent } = shaping;
  // Stages decide how long the load lasts.
  if (above.stages) {
    const isOpen = (above.stageUnit ?? stageUnit) !== 'concurrency';
    const { warmup, drain } = extent;
    return { warmup, drain, stageUnit, ...(isOpen && { arrivals, burstiness }), ...above };
  }
  if (above.speed) return { ...extent, ...above };
  if (above.rate) return { ...extent, arrivals, burstiness, ...above };
  return above.concurrency ? { ...extent, stagger, ...above } : { ...below, ...above };
}
