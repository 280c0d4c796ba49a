/** Reads a suite's file into its servers and cells, or reports every mistake in it. */

import { dirname, resolve } from 'node:path';
import { mapValues, sortBy, uniq, uniqBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { describeMistake, type Mistake, MistakesError } from '../../core/base/mistakes.ts';
import { givenAmong } from '../../core/options/option.ts';
import { suiteShape, type WrittenSuite } from '../../core/options/suite.ts';
import { type Path, type Problem, validate } from '../../core/options/validate.ts';
import { WORKLOAD_OPTIONS } from '../../core/options/workload.ts';
import type { PlannedServer, RunPlan } from '../../core/schema/run-plan.ts';
import { openWorkload } from '../../measure/workload/open.ts';
import type { Workload } from '../../measure/workload/outline.ts';
import { plannedWorkloadOf } from '../plan.ts';
import { type BaselineUse, dropReplacedBaseline, planBaseline } from './baseline.ts';
import { checkCellCount, planServers } from './cells.ts';
import { planChecks } from './checks.ts';
import { reportingAt } from './expansion.ts';
import { type Layered, type Overrides, readLayers } from './layers.ts';
import { noteOverrides } from './overrides.ts';
import { watchFolder } from './watch.ts';

export interface Suite {
  /** Commands run in this absolute folder, and paths start there. */
  folder: string;
  settings: WrittenSuite;
  servers: PlannedServer[];
  workloads: RunPlan['workloads'];
  files: RunPlan['files'];
  /** It is absent if the only baseline is one of the suite's servers. */
  storedBaseline?: string[];
  /** These tell the user how the datasets were read. */
  remarks: string[];
}

/** Reads the suite as `readSuite` does, and notes on each cell which overrides changed it. */
export async function readSuiteToRun(
  file: string,
  overrides: Overrides & { against?: string },
  open: typeof openWorkload,
): Promise<Suite> {
  const layers = readLayers(file, overrides);
  const use = overrides.against === undefined ? 'required' : 'replaced';
  const suite = await expandSuite(file, layers, open, use);
  await noteOverrides(suite.servers, layers.changes, () =>
    readSuite(file, {}, open).then(
      ({ servers }) => servers,
      (error: unknown) => {
        if (error instanceof UsageError) return [];
        throw error;
      },
    ),
  );
  return suite;
}

export async function readSuite(
  file: string,
  overrides: Overrides & { against?: string },
  open = openWorkload,
): Promise<Suite> {
  const use = overrides.against === undefined ? 'optional' : 'replaced';
  return expandSuite(file, readLayers(file, overrides), open, use);
}

export function refuseMistakes(layers: Layered, problems: Problem[]): void {
  const mistakes = [...layers.mistakes, ...problems.map(layers.locate)];
  if (mistakes.length > 0)
    throw new MistakesError(inOrder(new KnownSecrets().collect(layers.data).hide(mistakes)));
}

async function expandSuite(
  file: string,
  layers: Layered,
  open: typeof openWorkload,
  baseline: BaselineUse,
): Promise<Suite> {
  const folder = resolve(dirname(file));
  const { suite, problems } = salvage(layers.data);
  if (baseline === 'replaced') dropReplacedBaseline(suite);
  checkCellCount(suite);

  // A problem at, above or inside a value that was removed only follows from its removal, so it is
  // not reported.
  const removed = problems.map(({ path }) => path);
  const report = (problem: Problem): void => {
    if (!removed.some((path) => overlaps(problem.path, path))) problems.push(problem);
  };
  checkParts(suite).forEach(report);
  const workloads = new Map<string, Workload>();
  const files: RunPlan['files'] = {};
  const expansion = { suite, folder, watch: watchFolder(folder, files), workloads, report };
  for (const [name, written] of Object.entries(suite.workloads ?? {})) {
    await reportingAt(['workloads', name], expansion, async () =>
      workloads.set(name, await open({ options: givenAmong(WORKLOAD_OPTIONS, written), folder })),
    );
  }
  const servers = await planServers(expansion);
  await planChecks(servers, expansion);
  const storedBaseline = await planBaseline(servers, expansion, baseline);

  refuseMistakes(layers, problems);
  return {
    folder,
    settings: suite,
    servers,
    workloads: mapValues(Object.fromEntries(workloads), plannedWorkloadOf),
    files,
    storedBaseline,
    remarks: [...workloads].flatMap(([name, workload]) => remarksOn(name, workload, servers)),
  };
}

function remarksOn(name: string, workload: Workload, servers: PlannedServer[]): string[] {
  const requests = servers.flatMap(
    ({ cells }) => cells.find((cell) => cell.workload === name)?.settings.request ?? [],
  );
  const described = uniqBy(requests, (request) => JSON.stringify(request)).flatMap(
    (request) => workload.describeRequests?.(request) ?? [],
  );
  return [...workload.remarks, ...uniq(described)];
}

/** Lists the mistakes of the suite by itself, and with each of its profiles. */
export async function checkSuite(file: string): Promise<Mistake[]> {
  const mistakesWith = (profiles: string[]): Promise<Mistake[]> =>
    readSuite(file, { profiles }).then(
      () => [],
      (error: unknown) => {
        if (error instanceof MistakesError) return error.mistakes;
        throw error;
      },
    );

  const mistakes = await mistakesWith([]);
  for (const profile of readLayers(file, {}).profiles)
    mistakes.push(...(await mistakesWith([profile])));
  return inOrder(mistakes);
}

function inOrder(mistakes: Mistake[]): Mistake[] {
  return sortBy(uniqBy(mistakes, describeMistake), [
    ({ line = 0 }) => line,
    ({ column = 0 }) => column,
  ]);
}

/** Takes wrong values out until the rest parses, so that the later checks can still be made. */
export function salvage(written: JsonObject): { suite: WrittenSuite; problems: Problem[] } {
  const data = structuredClone(written);
  let first: Problem[] | undefined;
  for (;;) {
    const { value, problems } = validate(suiteShape, data);
    if (!problems) return { suite: value, problems: first ?? [] };
    first ??= problems;
    for (const { path } of problems) remove(data, path);
  }
}

/** A wrong item is removed with its whole list. For a missing key, its map is removed. */
function remove(data: JsonObject, path: Path): void {
  let parent: object = data;
  for (const [index, step] of path.entries()) {
    const inner: unknown = Reflect.get(parent, step);
    const next = path[index + 1];
    const goesOn =
      typeof next === 'string' && inner instanceof Object && Object.hasOwn(inner, next);
    if (!goesOn) return void Reflect.deleteProperty(parent, step);
    parent = inner;
  }
}

function overlaps(problem: Path, removed: Path): boolean {
  return problem.every((step, index) => index >= removed.length || step === removed[index]);
}

function checkParts({ servers = {}, workloads = {}, parity, evals }: WrittenSuite): Problem[] {
  const problems: Problem[] = [];
  const need = (path: Path, message: string): number =>
    problems.push({ path, message, atKey: true });
  if (Object.keys(servers).length === 0) need(['servers'], 'a suite needs servers.');
  const hasChecks =
    parity ||
    Object.keys(evals ?? {}).length > 0 ||
    Object.values(servers).some(({ speculative }) => speculative);
  if (Object.keys(workloads).length === 0 && !hasChecks)
    need(['workloads'], 'a suite needs workloads, parity or evals.');
  return problems;
}
