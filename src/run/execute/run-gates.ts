/** Applies a plan's gates to its run, and says which cells need more trials. */

import { resolve } from 'node:path';
import { groupBy } from '../../core/base/collections.ts';
import type { Gates } from '../../core/options/gates.ts';
import type { CellName } from '../../core/schema/comparison.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import { cellId } from '../../core/schema/ids.ts';
import type { Run } from '../../core/schema/run.ts';
import type { PlannedCell, RunPlan, StoredBaseline } from '../../core/schema/run-plan.ts';
import type { Baseline } from '../../judge/gates/baseline.ts';
import { followRenames } from '../../judge/gates/eligible.ts';
import { judgePairs, type PairsJudgement } from '../../judge/gates/judge.ts';
import { openGuardedBaseline } from '../../judge/gates/lost-baseline.ts';
import { looksOf } from '../../judge/gates/rounds.ts';
import type { Entry, Pair, Series } from '../../judge/gates/series.ts';
import { entriesOf, seriesFrom } from '../../judge/gates/series.ts';
import { workOfEntry } from '../../judge/gates/work.ts';
import type { RunContext } from '../context.ts';
import { roundsUpTo } from './passes.ts';
import { requireComparison, withNewWork } from './revision-gates.ts';

export class RunGates {
  readonly #plan: RunPlan;
  readonly #stored: Baseline | undefined;
  readonly #baselineOf: Map<string, string | undefined>;
  readonly #gatesOf: Map<string, Gates>;
  readonly #peerOf: Map<string, PlannedCell['peer']>;

  private constructor(plan: RunPlan, stored: Baseline | undefined) {
    this.#plan = plan;
    this.#stored = stored;
    this.#baselineOf = new Map(plan.servers.map(({ name, baseline }) => [name, baseline]));
    const cells = plan.servers.flatMap((server) => server.cells);
    this.#gatesOf = new Map(cells.map((cell) => [cellId(cell), cell.gates]));
    this.#peerOf = new Map(cells.map((cell) => [cellId(cell), cell.peer]));
  }

  static async open(plan: RunPlan, context: RunContext): Promise<RunGates> {
    return new RunGates(plan, await openStoredBaseline(plan, context));
  }

  /**
   * Returns the rounds to run between one look at the gates and the next, such as [4], [5, 6] and
   * [7, 8, 9].
   */
  furtherRounds(): number[][] {
    const [first, ...later] = looksOf(this.#plan.repeats);
    return later.map((look, at) => roundsUpTo(look).slice(later[at - 1] ?? first));
  }

  /** The ids of the cells that need more rounds, and of their baselines. */
  undecided(run: Run): Set<string> {
    const { undecided } = this.judge(run);
    return new Set(
      undecided.flatMap((cell) => [
        cellId(cell),
        this.#baselineIdOf(cell),
        cellId({ ...cell, server: this.#peerOf.get(cellId(cell))?.server ?? '' }),
      ]),
    );
  }

  judge(run: Run): PairsJudgement {
    const series = entriesOf([run]).map((entry) => seriesFrom([entry]));
    const own = this.#stored
      ? this.#pairsWithStored(run, series, this.#stored)
      : withNewWork(this.#pairsWithin(series), this.#plan);
    // A peer shared the machine and the day, so its verdicts say more than those of stored runs, and come first.
    const peers = this.#pairsWithPeers(series);
    const pairs = this.#stored ? [...peers, ...own] : [...own, ...peers];
    const judged = judgePairs(
      pairs,
      (cell) => this.#gatesOf.get(cellId(cell)) ?? {},
      this.#plan.repeats,
    );
    return requireComparison(judged, pairs, this.#plan);
  }

  #baselineIdOf(cell: CellName): string {
    return cellId({ ...cell, server: this.#baselineOf.get(cell.server) ?? '' });
  }

  #pairsWithin(series: Series[]): Pair[] {
    const byId = groupBy<Series, string>(series, cellId);
    return series.map((candidate) => ({
      baseline: byId.get(this.#baselineIdOf(candidate))?.[0],
      candidate,
      baselineName: this.#baselineOf.get(candidate.server) ?? '',
    }));
  }

  #pairsWithPeers(series: Series[]): Pair[] {
    const byId = groupBy<Series, string>(series, cellId);
    return series.flatMap((candidate) => {
      const peer = this.#peerOf.get(cellId(candidate));
      if (!peer) return [];
      const { server, gates } = peer;
      const baseline = byId.get(cellId({ ...candidate, server }))?.[0];
      return { baseline, candidate, baselineName: server, gates };
    });
  }

  #pairsWithStored(run: Run, series: Series[], baseline: Baseline): Pair[] {
    // A cell that a filter left out is not missing, and neither is one of another suite.
    const here = new Set(series.map(cellId));
    const { commit = '', dirty, suite } = run.provenance;
    const keeps = ({ run: other, cell }: Entry): boolean =>
      here.has(cellId(cell)) ||
      (!this.#gatesOf.has(cellId(cell)) &&
        [suite?.file, undefined].includes(other.provenance.suite?.file));

    const { store, newWork } = this.#plan.baseline as StoredBaseline;
    const isInStore = resolve(store) === resolve(this.#plan.out);
    const isBaselineCommit =
      baseline.commit !== undefined && commit.startsWith(baseline.commit) && !dirty;
    const isPublishing = baseline.source === 'published' && this.#plan.publish !== undefined;
    const newIds = new Set(newWork);
    const gatesOf = (cell: CellName): Gates => this.#gatesOf.get(cellId(cell)) ?? {};
    return baseline.match(series, keeps, gatesOf).map((pair) => {
      const { candidate } = pair;
      if (!candidate) return { ...pair, isRetired: true };
      const isFounding = isInStore && (pair.isFounding ?? (isBaselineCommit || isPublishing));
      // Where git shows that the change left the work alone, a stored result of other work is out of date.
      const isRedefined =
        pair.source !== undefined &&
        (isFounding || !newWork) &&
        pair.baseline?.entries.every(
          (entry) => workOfEntry(entry) !== workOfEntry(candidate.entries[0]),
        );
      return { ...pair, isFounding, isNewWork: isRedefined || newIds.has(cellId(candidate)) };
    });
  }
}

/** A store is read only once for a run, so that every look at the gates has the same baseline. */
export async function openStoredBaseline(
  plan: RunPlan,
  context: RunContext,
): Promise<Baseline | undefined> {
  if (!plan.baseline) return undefined;
  const { names, store, formerFiles } = plan.baseline;
  const open = async (): Promise<Baseline> => {
    const baseline = await openGuardedBaseline(names, {
      store,
      folder: plan.folder,
      head: 'HEAD',
      read: context.importResults,
      warn: remarkerOf(context),
    });
    followRenames(
      [...baseline.runs, ...baseline.earlier, ...baseline.outlines],
      formerFiles,
      plan.suite?.provenance.file ?? '',
    );
    return baseline;
  };
  context.baseline ??= open();
  return context.baseline;
}
