/** Plans a suite's baseline, gates and repeats. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { isObject } from '../../core/base/json.ts';
import { type Gates, isHistory } from '../../core/options/gates.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedCell, PlannedServer, Repeats } from '../../core/schema/run-plan.ts';
import { needsInterval, type RelativeGate, relativeGatesOf } from '../../judge/gates/relative.ts';
import { choose } from './checks.ts';
import { type Expansion, reportingAt } from './expansion.ts';

/** Gates stop as soon as they are decided, so only a noisy machine or a close call takes this many rounds. */
export const UNTIL_DECIDED: Repeats = { min: 3, max: 30 };

export function repeatsOf(suite: WrittenSuite): Repeats {
  if (suite.repeats) return suite.repeats;
  if (!relativeGatesIn(suite).some(needsInterval)) return { min: 1, max: 1 };
  // History counts each run once however many trials it has, so more trials cannot decide a gate.
  const { min } = UNTIL_DECIDED;
  return isHistory(suite.baseline?.[0] ?? '') ? { min, max: min } : UNTIL_DECIDED;
}

function relativeGatesIn(suite: WrittenSuite): RelativeGate[] {
  return Object.keys(suite.workloads ?? {}).flatMap((workload) =>
    relativeGatesOf(gatesOf(suite, workload)),
  );
}

/** A workload's limits override the suite's, metric by metric. */
export function gatesOf({ gates = {}, workloads }: WrittenSuite, workload: string): Gates {
  const own = Object.entries(workloads?.[workload]?.gates ?? {}).map(([key, value]) => {
    const usual: unknown = Reflect.get(gates, key);
    return [key, isObject(usual) && isObject(value) ? { ...usual, ...value } : value];
  });
  return { ...gates, ...Object.fromEntries(own) };
}

/**
 * If the baseline is one of the suite's servers, assigns it to the others. Otherwise resolves to
 * the names of the stored baseline.
 */
export async function planBaseline(
  servers: PlannedServer[],
  expansion: Expansion,
  isRequired: boolean,
): Promise<string[] | undefined> {
  const { suite, folder, report } = expansion;
  const { baseline } = suite;
  const relative = relativeGatesIn(suite);
  const { min, max } = repeatsOf(suite);
  if (isRequired && !baseline && relative[0]) {
    report({
      path: ['gates'],
      message: `${relative[0].gate} needs a baseline. Give --against main..., or name a server, a run, commit:REF or history as the baseline.`,
      atKey: true,
    });
  }
  const recording = suite.parity?.findIndex(({ record }) => record?.baseline) ?? -1;
  if (isRequired && recording >= 0) {
    report({
      path: ['parity', recording, 'record', 'baseline'],
      message: 'this reference is recorded at another commit. Give --against main...',
    });
  }
  if (max > min && !relative.some(needsInterval)) {
    report({
      path: ['repeats'],
      message:
        'a range of repeats goes on until the gates are decided, so it needs one like max-regression.',
    });
  }
  if (!baseline) return undefined;

  const [name = ''] = baseline;
  const isServer = servers.some((server) => [server.name, server.family].includes(name));
  const isStored =
    baseline.length > 1 ||
    isHistory(name) ||
    /^(published$|commit:|\d{8}-)|\//.test(name) ||
    existsSync(resolve(folder, name));
  if (isServer || !isStored) {
    await reportingAt(['baseline'], expansion, () =>
      assignBaselines(servers, choose(servers, baseline)),
    );
    return undefined;
  }
  if (max > min && isHistory(name)) {
    report({
      path: ['repeats'],
      message: 'against history a night counts once, however many trials it has. Give one number.',
    });
  }
  return baseline;
}

/** Another commit takes the place of the suite's baseline, except where `min-improvement` holds its servers against one of them. */
export function dropReplacedBaseline(suite: WrittenSuite): void {
  const family = suite.baseline?.[0]?.replace(/\[.*/s, '') ?? '';
  const hasImprovement = relativeGatesIn(suite).some(({ gate }) => gate === 'min-improvement');
  if (!hasImprovement || !Object.hasOwn(suite.servers ?? {}, family)) suite.baseline = undefined;
}

/** No server can improve on itself with every change, so `min-improvement` keeps the suite's own baseline. */
export function keepImprovements(servers: PlannedServer[]): void {
  if (!servers.some(({ baseline }) => baseline)) return;
  for (const server of servers) {
    for (const cell of server.cells) {
      const { minImprovement, ...gates } = cell.gates;
      cell.gates = gates;
      if (server.baseline && minImprovement)
        cell.improvement = { over: server.baseline, gates: { minImprovement } };
    }
  }
}

/**
 * A matrix row is compared with the baseline's row that has the same values for the variables that
 * they share.
 */
function assignBaselines(servers: PlannedServer[], rows: PlannedServer[]): void {
  const candidates = servers.filter((server) => !rows.includes(server));
  if (candidates.length === 0) {
    throw new UsageError(
      `no other server is left to compare${rows.length > 1 ? `. Name one row, like "${rows[0]?.name}"` : ''}.`,
    );
  }
  for (const server of candidates) {
    const agrees = ({ variables }: PlannedServer): boolean =>
      Object.entries(variables).every(
        ([name, value]) => (server.variables[name] ?? value) === value,
      );
    const [match, ...others] = rows.length === 1 ? rows : rows.filter(agrees);
    if (others.length > 0)
      throw new UsageError(
        `${server.name} could be held against several rows. Name one, like "${match?.name}".`,
      );
    const workOf = (cell: PlannedCell): string => cellId({ ...cell, server: '' });
    const loads = new Set(match?.cells.map(workOf));
    if (loads.size > 0 && !server.cells.some((cell) => loads.has(workOf(cell)))) {
      throw new UsageError(
        `${server.name} and ${match?.name} have no load in common, so nothing could be compared.`,
      );
    }
    server.baseline = match?.name ?? rows[0]?.family;
    // The absolute gates `max` and `min` do not apply to a baseline.
    for (const cell of match?.cells ?? []) cell.gates = omit(cell.gates, ['max', 'min']);
  }
}
