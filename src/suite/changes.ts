/** The cells and checks whose fingerprints have changed since a commit, and why. */
import { inThePast } from '../base/past.ts';
import { describeCell } from '../schema/settings.ts';
import type { PlannedCell, PlannedServer } from './cells.ts';
import type { PlannedCheck } from './checks.ts';
import { describeDifferences } from './differences.ts';
import type { Overrides } from './layers.ts';
import { readSuite } from './read.ts';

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

export async function changedSince(
  ref: string,
  file: string,
  overrides: Overrides,
  servers: PlannedServer[],
): Promise<Changes> {
  const before = (await inThePast(file, ref, (old) => readSuite(old, overrides)))?.servers ?? [];
  const items = before.flatMap((server) => [
    ...server.cells.map((cell) => cellItem(server, cell)),
    ...server.checks.map((check) => checkItem(server, check)),
  ]);
  const known = new Map(items.map((item) => [item.name, item]));

  const reasons = new Map<string, string[]>();
  const hasChanged = ({ name, fingerprint, facts }: Item): boolean => {
    const old = known.get(name);
    if (old?.fingerprint !== fingerprint)
      reasons.set(name, old ? describeDifferences(old.facts, facts) : ['new']);
    return reasons.has(name);
  };
  const narrowed = servers.map((server) => ({
    ...server,
    cells: server.cells.filter((cell) => hasChanged(cellItem(server, cell))),
    checks: server.checks.filter((check) => hasChanged(checkItem(server, check))),
  }));
  return {
    servers: narrowed.filter(({ cells, checks }) => cells.length + checks.length > 0),
    reasons,
  };
}
