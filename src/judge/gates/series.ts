/**
 * Groups the results of one cell from several runs or files into a series, and pairs candidates
 * with baselines.
 */

import { groupBy } from '../../core/base/collections.ts';
import type { Gates } from '../../core/options/gates.ts';
import type { CellName } from '../../core/schema/comparison.ts';
import { loadId } from '../../core/schema/ids.ts';
import { type Cell, namesItsServer, type Run } from '../../core/schema/run.ts';

export interface Entry {
  run: Run;
  cell: Cell;
}

export interface Series extends CellName {
  entries: [Entry, ...Entry[]];
}

export interface Pair {
  baseline?: Series;
  candidate?: Series;
  /** Only these gates apply to the pair, since the cell's own have another baseline. */
  gates?: Gates;
  /** Only these are compared, besides those that are gated. By default the usual ones are. */
  metrics?: string[];
  /** The name that reports give to the baseline. */
  baselineName: string;
  /** For a history baseline, this is the most nights that are used. */
  nights?: number;
  /** For another stored baseline, these earlier results of the cell show the noise between runs. They are oldest first. */
  history?: Entry[];
  /** This says which ancestor stands in for a commit that has no result of the cell. */
  fallback?: string;
  /** How the baseline was found, unless the user named its runs or its server. */
  source?: 'commit' | 'published' | 'history';
  /** Later runs will use the candidate as their baseline, so it may have none itself. */
  isFounding?: boolean;
  /** The change under test added this cell, or changed the work that it does. */
  isNewWork?: boolean;
  /** The candidate lacks this cell because its suite no longer has it. */
  isRetired?: boolean;
  /** A damaged run may have been part of the baseline. This names it, and says what to do. */
  damage?: string;
}

/**
 * Other tools' files do not record the requested lengths, so mean lengths within this ratio count
 * as one workload.
 */
const SAME_WORKLOAD_RATIO = 1.2;

export function entriesOf(runs: Run[]): Entry[] {
  return runs.flatMap((run) => run.cells.map((cell) => ({ run, cell })));
}

export function seriesFrom(entries: [Entry, ...Entry[]]): Series {
  const { server, workload, load } = entries[0].cell;
  return { server, workload, load, entries };
}

export function hasForcedLengths({ imported, trials, findings }: Cell): boolean {
  if (findings.some(({ code }) => code === 'unforced-length')) return false;
  return Boolean(imported?.forced ?? trials[0]?.engine.ignore_eos);
}

export function perRequest(
  { tokens, requests }: Pick<Cell, 'tokens' | 'requests'>,
  side: 'input' | 'output',
): number | undefined {
  return (requests.ok > 0 && (tokens[side] ?? 0) / requests.ok) || undefined;
}

/**
 * A server that is known only by its address or its file gets no name, since those change between
 * trials.
 */
function serverOf(entry: Entry): string {
  return namesItsServer(entry) ? entry.cell.server : '';
}

/** Gives nothing if a cell does not count its tokens. */
export function haveLikeLengths(a: Cell, b: Cell): boolean | undefined {
  const ratios = (['input', 'output'] as const).map(
    (side) => (perRequest(a, side) ?? Number.NaN) / (perRequest(b, side) ?? Number.NaN),
  );
  if (ratios.some(Number.isNaN)) return undefined;
  return ratios.every((ratio) => Math.max(ratio, 1 / ratio) <= SAME_WORKLOAD_RATIO);
}

function isSameWorkload({ cell: a }: Entry, { cell: b }: Entry): boolean {
  if (a.workload === b.workload) return true;
  return Boolean(a.imported || b.imported) && haveLikeLengths(a, b) === true;
}

export function groupSeries(entries: Entry[]): Series[] {
  const groups = groupBy(entries, (entry) => `${serverOf(entry)} ${loadId(entry.cell.load)}`);
  return [...groups.values()].flatMap((group) => {
    const series: Series[] = [];
    for (const entry of group) {
      const same = series.find(({ entries: [first] }) => isSameWorkload(first, entry));
      if (same) same.entries.push(entry);
      else series.push(seriesFrom([entry]));
    }
    return series;
  });
}

/**
 * Pairs series by server, workload and load. If each side has only one server, workload or cell,
 * those are paired whatever their names.
 */
export function matchSeries(
  baseline: Series[],
  candidate: Series[],
  baselineName: string,
  { onlyByName = false } = {},
): Pair[] {
  const hasOne = (keyOf: (series: Series) => string): boolean =>
    !onlyByName && [baseline, candidate].every((side) => new Set(side.map(keyOf)).size === 1);
  const oneServer = hasOne(({ entries }) => serverOf(entries[0]));
  const oneWorkload = hasOne(({ workload }) => workload);
  const oneCell = !onlyByName && baseline.length === 1 && candidate.length === 1;
  const keyOf = ({ entries, load }: Series): string =>
    oneCell ? '' : `${oneServer ? '' : serverOf(entries[0])} ${loadId(load)}`;

  const byKey = groupBy(baseline, keyOf);
  const pairs = candidate.map((series): Pair => {
    const match = byKey
      .get(keyOf(series))
      ?.find(({ entries }) => oneWorkload || isSameWorkload(entries[0], series.entries[0]));
    return { baseline: match, candidate: series, baselineName };
  });
  const matched = new Set(pairs.map((pair) => pair.baseline));
  const unmatched = baseline.filter((series) => !matched.has(series));
  return [...pairs, ...unmatched.map((series) => ({ baseline: series, baselineName }))];
}
