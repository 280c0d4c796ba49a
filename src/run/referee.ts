/** Applies a suite's gates to its run, and says which cells need more trials. */
import { groupBy } from '../base/collections.ts';
import { judgePairs } from '../gate/judge.ts';
import { entriesOf, type Pair, type Series, seriesFrom } from '../gate/series.ts';
import type { CellName, Judgement } from '../schema/comparison.ts';
import type { Run } from '../schema/run.ts';
import { describeCell } from '../schema/settings.ts';
import { readRun } from '../store/read.ts';
import { gatesOf, repeatsOf } from '../suite/gates.ts';
import type { Suite } from '../suite/read.ts';
import { type Matcher, openBaseline } from './baseline.ts';

export class Referee {
  readonly #suite: Suite;
  readonly #stored: Matcher | undefined;
  readonly #baselines: Map<string, string | undefined>;

  constructor(suite: Suite, stored: Matcher | undefined) {
    this.#suite = suite;
    this.#stored = stored;
    this.#baselines = new Map(suite.servers.map(({ name, baseline }) => [name, baseline]));
  }

  /** A stored baseline is read before anything runs, so that a wrong one costs nothing. */
  static async open(
    suite: Suite,
    store: string,
    warn: (message: string) => void,
  ): Promise<Referee> {
    const { storedBaseline: names, folder } = suite;
    const read = (path: string): Run[] => [readRun(path).run];
    const shelf = { store, folder, warn, read, isAboutToRun: true };
    return new Referee(suite, names && (await openBaseline(names, shelf)));
  }

  judge(run: Run): Partial<Judgement> {
    const { settings } = this.#suite;
    const { min, max } = repeatsOf(settings);
    const yardsticks = new Set(this.#baselines.values());
    const judgement = judgePairs(
      this.#pairsIn(run),
      ({ server, workload }) => gatesOf(settings, workload, yardsticks.has(server)),
      max - min + 1,
    );
    return judgement.comparisons.length + judgement.gates.length > 0 ? judgement : {};
  }

  /** The names of the cells with a gate that is still open, and their baselines. */
  undecided(run: Run): Set<string> {
    const open = (this.judge(run).gates ?? []).filter(
      ({ outcome, change }) => outcome === 'inconclusive' && change !== undefined,
    );
    return new Set(open.flatMap((gate) => [describeCell(gate), this.#baselineOf(gate)]));
  }

  #baselineOf(cell: CellName): string {
    return describeCell({ ...cell, server: this.#baselines.get(cell.server) ?? '' });
  }

  #pairsIn(run: Run): Pair[] {
    const series = entriesOf([run]).map((entry) => seriesFrom([entry]));
    if (this.#stored) {
      // A cell that a filter left out is not missing, and neither is one of another suite.
      const here = new Set(series.map(describeCell));
      const planned = new Set(this.#suite.servers.flatMap(({ cells }) => cells.map(describeCell)));
      const { file } = run.provenance.suite ?? {};
      const isRetired = (other: Run, cell: CellName): boolean =>
        !planned.has(describeCell(cell)) &&
        [file, undefined].includes(other.provenance.suite?.file);
      return this.#stored(
        series,
        ({ run: other, cell }) => here.has(describeCell(cell)) || isRetired(other, cell),
      ).map((pair) => ({ ...pair, isRetired: !pair.candidate }));
    }

    const byName = groupBy<Series, string>(series, describeCell);
    return series.map((candidate) => ({
      baseline: byName.get(this.#baselineOf(candidate))?.[0],
      candidate,
      baselineName: this.#baselines.get(candidate.server) ?? '',
    }));
  }
}
