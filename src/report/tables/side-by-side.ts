/** Gives the two sides of the Compare page: those that a run's gates used, or any two runs or servers. */

import { groupBy } from '../../core/base/collections.ts';
import { describeReason } from '../../core/format/reasons.ts';
import type { Comparison, Judgement } from '../../core/schema/comparison.ts';
import { cellId } from '../../core/schema/ids.ts';
import { differencesBetween } from '../../core/schema/reasons.ts';
import { hostOf, type Run } from '../../core/schema/run.ts';
import { judgePairs } from '../../judge/gates/judge.ts';
import {
  type Entry,
  entriesOf,
  groupSeries,
  matchSeries,
  type Pair,
} from '../../judge/gates/series.ts';
import { haveSameDefinition } from '../../judge/history/definitions.ts';

export interface Side {
  run: Run;
  server?: string;
}

interface SideBySide extends Judgement {
  /** The settings that differ, each with the servers that it differs for. They are absent if a side is not at hand. */
  differences?: { setting: string; servers: string[] }[];
}

function factsOf({ run, cell }: Entry): object {
  const { commit, servers, versions } = run.provenance;
  const { audit, ...settings } = { ...cell.settings };
  const { cpu, accelerators } = { ...hostOf(run, cell) };
  return {
    recipe: {
      model: cell.imported?.model ?? cell.trials[0]?.engine.model,
      ...servers?.[cell.server],
    },
    settings: { ...settings, ...cell.labels, cpu, accelerators },
    commit: commit?.slice(0, 10),
    'measured by': cell.imported?.tool ?? `tokendyno ${versions?.tokendyno}`,
  };
}

function differencesOf(sides: [before: Entry, after: Entry][]): SideBySide['differences'] {
  const differences = sides.flatMap(([before, after]) =>
    differencesBetween(factsOf(before), factsOf(after)).map((reason) => ({
      setting: describeReason(reason),
      server: after.cell.server,
    })),
  );
  return [...groupBy(differences, ({ setting }) => setting)].map(([setting, same]) => ({
    setting,
    servers: [...new Set(same.map(({ server }) => server))],
  }));
}

function pairsOf(baseline: Side, candidate: Side, baselineName: string): Pair[] {
  const seriesOf = ({ run, server }: Side) =>
    groupSeries(entriesOf([run]).filter(({ cell }) => (server ?? cell.server) === cell.server));
  return matchSeries(seriesOf(baseline), seriesOf(candidate), baselineName);
}

export function sideBySide(baseline: Side, candidate: Side, baselineName: string): SideBySide {
  const pairs = pairsOf(baseline, candidate, baselineName);
  const { comparisons, gates } = judgePairs(pairs, () => ({}));
  const differences = differencesOf(
    pairs.flatMap(({ baseline: before, candidate: after }) =>
      before && after ? [[before.entries[0], after.entries[0]]] : [],
    ),
  );
  return { comparisons, gates, differences };
}

/** Gives the comparisons and gates that the run stored, which are those that the terminal showed. `baseline` narrows them to one. */
export function asGated({ run, server }: Side, baseline?: string): SideBySide {
  const isShown = (cell: { server: string }): boolean => (server ?? cell.server) === cell.server;
  const isAgainst = (name = baseline): boolean => (baseline ?? name) === name;
  const comparisons =
    run.comparisons?.filter((one) => isShown(one) && isAgainst(one.baseline)) ?? [];
  const byId = new Map(entriesOf([run]).map((entry) => [cellId(entry.cell), entry]));
  const sides = comparisons.flatMap((comparison): [Entry, Entry][] => {
    const before = byId.get(cellId({ ...comparison, server: comparison.baseline }));
    const after = byId.get(cellId(comparison));
    return before && after ? [[before, after]] : [];
  });
  return {
    comparisons,
    gates: run.gates?.filter((gate) => isShown(gate) && isAgainst(gate.against)) ?? [],
    differences: sides.length > 0 ? differencesOf(sides) : undefined,
  };
}

/** Compares a run with the one before it. A cell whose work was redefined starts anew, as it does in history. */
export function changesSince(previous: Run, run: Run, metrics: string[]): Comparison[] {
  const pairs = pairsOf({ run: previous }, { run }, 'the run before').filter(
    ({ baseline, candidate }) =>
      baseline && candidate && haveSameDefinition(baseline.entries[0], candidate.entries[0]),
  );
  return judgePairs(
    pairs.map((pair) => ({ ...pair, metrics })),
    () => ({}),
  ).comparisons;
}
