/** Plans what a suite's gates hold each cell against: another server, stored runs, or both. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { omit, partition } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { ABSOLUTE_GATES, isHistory, RELATIVE_GATES } from '../../core/options/gates.ts';
import { givenAmong } from '../../core/options/option.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { PlannedCell, PlannedServer } from '../../core/schema/run-plan.ts';
import { needsInterval } from '../../judge/gates/relative.ts';
import { choose, rowsLike } from './choose.ts';
import { type Expansion, reportingAt } from './expansion.ts';
import {
  gainsFromRounds,
  hasStoredGates,
  relativeGatesIn,
  repeatsOf,
  storedGatesOf,
} from './gates.ts';

/** A suite may leave its baseline to `--against` or `bisect`, which replace any that it has. */
export type BaselineUse = 'required' | 'optional' | 'replaced';

/**
 * If the baseline names one of the suite's servers, assigns it to the others. Resolves to the names
 * of the stored baseline, if there is one.
 */
export async function planBaseline(
  servers: PlannedServer[],
  expansion: Expansion,
  use: BaselineUse,
): Promise<string[] | undefined> {
  const { suite, report } = expansion;
  const { baseline } = suite;
  const relative = relativeGatesIn(suite);
  const { min, max } = repeatsOf(suite);
  if (use === 'required' && !baseline && relative[0]) {
    report({
      path: ['gates'],
      message: `${relative[0].gate} needs a baseline. Give --against main..., or name a server, a run, commit:REF or history as the baseline.`,
      atKey: true,
    });
  }
  const recording = suite.parity?.findIndex(({ record }) => record?.baseline) ?? -1;
  if (use === 'required' && recording >= 0) {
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
  } else if (max > min && !gainsFromRounds(suite)) {
    report({
      path: ['repeats'],
      message: 'against history a night counts once, however many trials it has. Give one number.',
    });
  }

  const [stored, own] = splitBaseline(servers, expansion);
  if (own.length > 0) {
    await reportingAt(['baseline'], expansion, () =>
      assignBaselines(servers, choose(servers, own)),
    );
  }
  const hasBoth = own.length > 0 && (stored.length > 0 || use === 'replaced');
  if (hasStoredGates(suite)) {
    if (hasBoth) holdAgainstBoth(servers, suite);
    else
      report({
        path: [baseline ? 'baseline' : 'gates'],
        message:
          'the gates under "stored" need two baselines: a server and a stored one, like baseline: [direct, history]. With one baseline, put them directly under "gates".',
      });
  } else if (own.length > 0 && stored.length > 0) {
    report({
      path: ['baseline'],
      message: `each baseline has its own limits. Give those against ${stored.join(', ')} under "gates.stored", like stored: { threshold: { output_tokens_per_s: 20% } }.`,
    });
  } else if (use === 'replaced') keepImprovements(servers);
  return stored.length > 0 ? stored : undefined;
}

/** A lone name that is neither is taken for a server's, so that the error can suggest one. */
function splitBaseline(
  servers: PlannedServer[],
  { suite, folder }: Expansion,
): [stored: string[], servers: string[]] {
  const { baseline = [] } = suite;
  const known = new Set(servers.flatMap(({ name, family }) => [name, family]));
  if (baseline.length > 1 && !baseline.some((name) => known.has(name)) && !hasStoredGates(suite))
    return [baseline, []];
  return partition(
    baseline,
    (name) => !known.has(name) && (namesStoredRuns(name) || existsSync(resolve(folder, name))),
  );
}

function namesStoredRuns(name: string): boolean {
  return isHistory(name) || /^(published$|commit:|\d{8}-)|\//.test(name);
}

/**
 * Another commit takes the place of the suite's baseline. A server stays where it is one of two
 * baselines, or where `min-improvement` holds the others against it.
 */
export function dropReplacedBaseline(suite: WrittenSuite): void {
  const hasImprovement = relativeGatesIn(suite).some(({ gate }) => gate === 'min-improvement');
  const isServer = (name: string): boolean =>
    Object.hasOwn(suite.servers ?? {}, name.replace(/\[.*/s, ''));
  const kept = suite.baseline?.filter((name) =>
    hasStoredGates(suite)
      ? isServer(name) || !namesStoredRuns(name)
      : hasImprovement && isServer(name),
  );
  suite.baseline = kept?.length ? kept : undefined;
}

/** No server can improve on itself with every change, so `min-improvement` keeps the suite's own baseline. */
function keepImprovements(servers: PlannedServer[]): void {
  if (!servers.some(({ baseline }) => baseline)) return;
  for (const server of servers) {
    for (const cell of server.cells) {
      const { minImprovement, ...gates } = cell.gates;
      cell.gates = gates;
      if (server.baseline && minImprovement)
        cell.peer = { server: server.baseline, gates: { minImprovement } };
    }
  }
}

/** Each cell's own gates get the stored baseline, and the server that was its baseline becomes its peer. */
function holdAgainstBoth(servers: PlannedServer[], suite: WrittenSuite): void {
  for (const server of servers) {
    for (const cell of server.cells) {
      if (server.baseline)
        cell.peer = { server: server.baseline, gates: givenAmong(RELATIVE_GATES, cell.gates) };
      cell.gates = {
        ...givenAmong(ABSOLUTE_GATES, cell.gates),
        ...storedGatesOf(suite, cell.workload),
      };
    }
    server.baseline = undefined;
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
    const [match, ...others] = rows.length === 1 ? rows : rowsLike(server, rows);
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
