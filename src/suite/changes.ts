/** The cells and checks whose fingerprints have changed since a commit, and why. */

import { inThePast } from '../base/past.ts';
import { relativeGatesOf } from '../gate/relative.ts';
import { describeCell } from '../schema/settings.ts';
import type { PlannedCell, PlannedServer } from './cells.ts';
import type { PlannedCheck } from './checks.ts';
import { describeDifferences } from './differences.ts';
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

function cellItem({ recipe }: PlannedServer, cell: PlannedCell): Item {
  const { audit, slo, counters, has_turns, workload, ...settings } = cell.settings;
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
    name: `${server} ${kind} ${name}`,
    fingerprint,
    facts: { recipe: real.recipe, settings },
  };
}

function itemsOf(servers: PlannedServer[]): Item[] {
  return servers.flatMap((server) => [
    ...server.cells.map((cell) => cellItem(server, cell)),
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
  const known = new Map(itemsOf(before).map((item) => [item.name, item]));

  const reasons = new Map<string, string[]>();
  for (const { name, fingerprint, facts } of itemsOf(servers)) {
    const old = known.get(name);
    if (old?.fingerprint !== fingerprint)
      reasons.set(name, old ? describeDifferences(old.facts, facts) : ['new']);
  }
  return { servers: keepNamed(servers, reasons), reasons };
}

/** A gate against another server can only be judged if that one is measured too. */
export function withBaselines({ servers, reasons }: Changes, suite: Suite): Changes {
  const needed = servers.flatMap(({ cells, baseline }) =>
    cells
      .filter(
        ({ workload }) => baseline && relativeGatesOf(gatesOf(suite.settings, workload)).length > 0,
      )
      .map(
        (cell) =>
          [
            describeCell({ ...cell, server: String(baseline) }),
            ['the baseline of a changed cell'],
          ] as [string, string[]],
      ),
  );
  const all = new Map([...needed, ...reasons]);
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
