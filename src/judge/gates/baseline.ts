/** Finds a stored baseline: named runs or files, a commit's runs, published results or recent history. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { noop, partition } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { lineageOf, readCommitGraph, resolveCommit, unmergedCommits } from '../../core/base/git.ts';
import { parseCount } from '../../core/base/units.ts';
import { isHistory } from '../../core/options/gates.ts';
import type { CellName } from '../../core/schema/comparison.ts';
import { ofOwnCommit, type Run } from '../../core/schema/run.ts';
import { nameMasterRuns } from '../../core/store/migrate.ts';
import { officialIn, readPublished } from '../../core/store/published.ts';
import { locateRun, type OnDamaged, readStore } from '../../core/store/read.ts';
import { matchHistory } from '../history/match.ts';
import { ancestorsOf, NO_COMMITS } from '../history/order.ts';
import { describeFallback, nearestOf } from './ancestors.ts';
import {
  eligibleBaselines,
  isSameSuite,
  latestOfEach,
  validIfAny,
  withoutCopies,
} from './eligible.ts';
import {
  type Entry,
  entriesOf,
  groupSeries,
  matchSeries,
  type Pair,
  type Series,
} from './series.ts';
import type { Tolerance } from './tolerance.ts';

export interface BaselineSource {
  store: string;
  /** Relative paths start from this folder, and git runs in it. */
  folder: string;
  /** Reads a stored run, or any other file that the caller can import as runs. */
  read(path: string): Run[] | Promise<Run[]>;
  /** A damaged run comes with its message if it may be one of those that were asked for. */
  warn: OnDamaged;
  /** The candidate's commit. History leaves out the commits of other branches. */
  head?: string;
}

export interface Baseline {
  source: Pair['source'];
  /** The commit that `commit:REF` names. */
  commit?: string;
  /** All the runs that the baseline may come from, newest first. */
  runs: Run[];
  /** These runs show the noise between runs, for a baseline that is not a history itself. */
  earlier: Run[];
  /** For `commit:REF`, this is 0 for a run of that commit, and higher for a run of an older ancestor. */
  ageOf?(run: Run): number | undefined;
  /**
   * Pairs each candidate with its baseline. `keeps` filters the baseline's cells, and `isRenamed`
   * says that the two sides' servers have different names.
   */
  match(
    candidates: Series[],
    keeps: (entry: Entry) => boolean,
    toleranceOf: (cell: CellName) => Tolerance,
    isRenamed?: boolean,
  ): Pair[];
}

const DEFAULT_NIGHTS = 10;

export function storedRuns(
  { store, warn }: Pick<BaselineSource, 'store' | 'warn'>,
  isWanted = (_: Run): boolean | undefined => true,
): Run[] {
  const onDamaged: OnDamaged = (message, run) =>
    warn(message, run?.outline && !isWanted(run.outline) ? undefined : run);
  const runs = [...readStore(store, onDamaged)].map(({ run }) => ofOwnCommit(run));
  return nameMasterRuns(runs).filter(isWanted);
}

/** Each name is a path, a run's id, `commit:REF` or `published`. */
export async function readRuns(names: string[], from: BaselineSource): Promise<Run[]> {
  const runs: Run[] = [];
  const paths = new Set<string>();
  for (const name of names) {
    if (name === 'published') {
      runs.push(...officialIn(readPublished(from.store, from.warn)));
      continue;
    }
    const path = resolve(locateRun(name, from.store, from.folder));
    // A trial that is counted twice would make the noise look smaller than it is.
    if (paths.has(path)) throw new UsageError(`${name} is given twice.`);
    paths.add(path);
    runs.push(
      ...(name.startsWith('commit:')
        ? runsOfCommit(await commitOf(name, from), from)
        : await from.read(path)),
    );
  }
  const ids = runs.map(({ id }) => id);
  const twice = runs.find(
    ({ id, provenance }, index) => ids.indexOf(id) !== index && provenance.host,
  );
  if (twice) throw new UsageError(`the run ${twice.id} is given twice.`);
  return runs;
}

async function commitOf(name: string, { folder }: BaselineSource): Promise<string> {
  const ref = name.slice('commit:'.length);
  return /^[\da-f]{7,40}$/.test(ref) ? ref : resolveCommit(folder, ref);
}

function isCleanAndComplete({ status, provenance }: Run): boolean {
  return status === 'complete' && !provenance.dirty;
}

function runsOfCommit(commit: string, from: BaselineSource): Run[] {
  return storedRuns(
    from,
    (run) => isCleanAndComplete(run) && run.provenance.commit?.startsWith(commit),
  );
}

/** `history`, `history:N` and `history:DATE` must be the only name. Other names are read by `readRuns`. */
export async function openBaseline(names: string[], from: BaselineSource): Promise<Baseline> {
  const name = names.length === 1 ? String(names[0]) : 'the baseline';
  if (isHistory(name)) return openHistory(name, from);

  const commit = name.startsWith('commit:') ? await commitOf(name, from) : undefined;
  const source = commit ? 'commit' : name === 'published' ? name : undefined;
  const isFound = names.some((one) => /^(commit:|published$)/.test(one));
  const lineage = commit ? await lineageOf(from.folder, commit) : [];
  const ages = new Map(lineage.map((ancestor, age) => [ancestor, age]));
  const ageOf = ({ provenance: { commit: own = '' } }: Run): number | undefined =>
    commit && own.startsWith(commit) ? 0 : ages.get(own);
  const runs =
    source === 'published'
      ? readPublished(from.store, from.warn)
      : source === 'commit'
        ? storedRuns(from, (run) => isCleanAndComplete(run) && ageOf(run) !== undefined)
        : await readRuns(names, from);
  const earlier = await earlierRuns(from);
  return {
    source,
    commit,
    runs,
    earlier,
    ageOf: commit ? ageOf : undefined,
    match(candidates, keeps, toleranceOf, isRenamed = false) {
      nameMasterRuns([...new Set(candidates.map(({ entries }) => entries[0].run)), ...runs]);
      const kept = entriesOf(runs).filter(
        (entry) =>
          entry.cell.verdict !== 'skipped' && (isRenamed || !entry.cell.revision) && keeps(entry),
      );
      const eligible = withoutCopies(isFound ? eligibleBaselines(kept, candidates) : kept);
      const entries =
        source === 'published'
          ? latestOfEach(eligible)
          : source === 'commit'
            ? validIfAny(nearestOf(eligible, candidates, ageOf))
            : eligible;
      const onlyByName =
        isFound && !isRenamed && candidates.every(({ entries: [{ run }] }) => run.provenance.suite);
      const pairs = matchSeries(groupSeries(entries), candidates, name, { onlyByName });
      const histories = new Map(
        matchOwnHistory(earlier, candidates, DEFAULT_NIGHTS, keeps, NO_COMMITS, toleranceOf).map(
          (pair) => [pair.candidate, pair.baseline?.entries],
        ),
      );
      return pairs.map((pair) => ({
        ...pair,
        ...describeFallback(pair, ageOf),
        source,
        history: pair.candidate && histories.get(pair.candidate),
      }));
    },
  };
}

/** A damaged run only makes this history shorter, so it is reported only where it may be the baseline. */
async function earlierRuns({ store, folder, head }: BaselineSource): Promise<Run[]> {
  if (!existsSync(store)) return [];
  const runs = storedRuns({ store, warn: noop }, ({ status }) => status === 'complete');
  const unmerged = await unmergedCommits(folder, runs.length > 0 ? head : undefined);
  return runs.filter(({ provenance: { commit = '' } }) => !unmerged.has(commit));
}

const matchOwnHistory: typeof matchHistory = (runs, candidates, ...rest) => {
  const suite = candidates[0]?.entries[0].run.provenance.suite;
  const own = runs.filter(({ provenance }) => isSameSuite(provenance.suite, suite));
  return matchHistory(own, candidates, ...rest);
};

const DAY_MS = 86_400_000;

async function openHistory(name: string, from: BaselineSource): Promise<Baseline> {
  const [, detail] = name.split(':');
  const since = /^\d{4}-\d\d-\d\d$/.test(detail ?? '') ? detail : undefined;
  // With a future date, every run until then would start the history anew, and no gate could fail.
  if (since && !(Date.parse(since) <= Date.now() + DAY_MS))
    throw new UsageError(`${name} names no day that has come yet.`);
  const count = detail === undefined || since ? DEFAULT_NIGHTS : parseCount(detail, 2, 365);
  const unmerged = await unmergedCommits(from.folder, from.head);
  const graph = await readCommitGraph(from.folder);
  const [recent, accepted] = partition(
    storedRuns(
      from,
      ({ status, provenance: { commit = '' } }) => status === 'complete' && !unmerged.has(commit),
    ),
    ({ provenance }) => provenance.started_at >= (since ?? ''),
  );
  // Measuring an old commit again, as in a bisection, must not bring back the level from before the date.
  const outdated = ancestorsOf(
    graph,
    accepted.map(({ provenance }) => provenance.commit),
  );
  const runs = recent.filter(({ provenance: { commit = '' } }) => !outdated.has(commit));
  return {
    source: 'history',
    runs,
    earlier: [],
    match(candidates, keeps, toleranceOf) {
      const pairs = matchOwnHistory(runs, candidates, count, keeps, graph, toleranceOf);
      return pairs.map((pair) => ({ ...pair, source: 'history' }));
    },
  };
}
