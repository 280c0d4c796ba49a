/** The cells and checks whose fingerprints have changed since a commit, and why. */

import { groupBy } from '../base/collections.ts';
import { inThePast } from '../base/past.ts';
import { splitSecrets } from '../base/secrets.ts';
import { relativeGatesOf } from '../gate/relative.ts';
import { describeCheck } from '../schema/checks.ts';
import { describeChange } from '../schema/differences.ts';
import type { CellIdentity, Run } from '../schema/run.ts';
import { type CellSettings, describeCell } from '../schema/settings.ts';
import type { PlannedServer } from './cells.ts';
import type { PlannedCheck } from './checks.ts';
import { gatesOf } from './gates.ts';
import type { Overrides } from './layers.ts';
import { readSuite, type Suite } from './read.ts';

export interface Changes {
  servers: PlannedServer[];
  /** By the name of the cell or the check. */
  reasons: Map<string, string[]>;
}

interface Item {
  name: string;
  fingerprint: string;
  facts: object;
}

function cellItem(
  recipe: object | undefined,
  cell: CellIdentity & { settings?: CellSettings },
): Item {
  const { audit, slo, counters, multi_turn, workload, ...settings } = splitSecrets({
    ...cell.settings,
  }).visible;
  return {
    name: describeCell(cell),
    fingerprint: cell.fingerprint,
    facts: { recipe, settings, workload: { ...workload, name: undefined } },
  };
}

function checkItem(
  { real }: PlannedServer,
  { server, kind, name, fingerprint, ...settings }: PlannedCheck,
): Item {
  return {
    name: describeCheck({ server, kind, name }),
    fingerprint,
    facts: { recipe: real.recipe, settings },
  };
}

function itemsOf(servers: PlannedServer[]): Item[] {
  return servers.flatMap((server) => [
    ...server.cells.map((cell) => cellItem(server.recipe, cell)),
    ...server.checks.map((check) => checkItem(server, check)),
  ]);
}

export async function changedSince(
  ref: string,
  file: string,
  overrides: Overrides,
  servers: PlannedServer[],
): Promise<Changes> {
  const before = (await inThePast(file, ref, (old) => readSuite(old, overrides)))?.servers ?? [];
  const reasons = reasonsFor(itemsOf(servers), itemsOf(before));
  return { servers: keepNamed(servers, reasons), reasons };
}

/** Checks are not published, so a server's are run if any of its cells is. */
export function changedSincePublished(published: Run[], servers: PlannedServer[]): Changes {
  const before = published.flatMap(({ cells, provenance }) =>
    cells.map((cell) => {
      const { version, for_checks, ...recipe } = { ...provenance.servers?.[cell.server] };
      return cellItem(recipe, cell);
    }),
  );
  const reasons = reasonsFor(itemsOf(servers.map((server) => ({ ...server, checks: [] }))), before);
  for (const server of servers.filter(({ cells }) =>
    cells.some((cell) => reasons.has(describeCell(cell))),
  )) {
    for (const check of server.checks)
      reasons.set(checkItem(server, check).name, ['its server has changed']);
  }
  return { servers: keepNamed(servers, reasons), reasons };
}

function reasonsFor(items: Item[], before: Item[]): Changes['reasons'] {
  const known = groupBy(before, ({ name }) => name);
  const reasons = new Map<string, string[]>();
  for (const { name, fingerprint, facts } of items) {
    const olds = known.get(name);
    if (!olds?.some((old) => old.fingerprint === fingerprint))
      reasons.set(name, olds ? describeChange(olds[0].facts, facts) : ['new']);
  }
  return reasons;
}

/** A gate between two servers can only be judged if both are measured. */
export function withCounterparts({ reasons }: Changes, suite: Suite): Changes {
  const pairs = suite.servers.flatMap(({ cells, baseline }) =>
    cells
      .filter(
        ({ workload }) => baseline && relativeGatesOf(gatesOf(suite.settings, workload)).length > 0,
      )
      .map((cell) => [describeCell(cell), describeCell({ ...cell, server: String(baseline) })]),
  );
  const needed = pairs.filter((names) => names.some((name) => reasons.has(name))).flat();
  const all = new Map([
    ...needed.map((name): [string, string[]] => [name, ['gated with a changed cell']]),
    ...reasons,
  ]);
  return { servers: keepNamed(suite.servers, all), reasons: all };
}

function keepNamed(servers: PlannedServer[], reasons: Changes['reasons']): PlannedServer[] {
  return servers
    .map((server) => ({
      ...server,
      cells: server.cells.filter((cell) => reasons.has(describeCell(cell))),
      checks: server.checks.filter((check) => reasons.has(checkItem(server, check).name)),
    }))
    .filter(({ cells, checks }) => cells.length + checks.length > 0);
}
