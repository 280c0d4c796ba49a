/** A baseline that is stored: runs or files, a commit's runs, or recent history. */

import { resolve } from 'node:path';
import { UsageError } from '../base/errors.ts';
import { isDirty, resolveCommit } from '../base/git.ts';
import { parseCount } from '../base/units.ts';
import { matchHistory } from '../gate/history.ts';
import {
  type Entry,
  entriesOf,
  groupSeries,
  hardwareOf,
  matchSeries,
  type Pair,
  type Series,
} from '../gate/series.ts';
import { isHistory } from '../schema/gate-options.ts';
import { isUntrusted, type Run } from '../schema/run.ts';
import { describeCell } from '../schema/settings.ts';
import { readPublished } from '../store/published.ts';
import { locateRun, readStore } from '../store/read.ts';

export interface Shelf {
  store: string;
  /** Where paths start, and git is asked. */
  folder: string;
  /** A run, or whatever else the caller can read as runs. */
  read(path: string): Run[];
  warn(message: string): void;
  /** The candidate is this checkout, which is yet to be measured. */
  isAboutToRun?: boolean;
}

export type Matcher = (candidates: Series[], keeps?: (entry: Entry) => boolean) => Pair[];

const DEFAULT_NIGHTS = 10;

export function storedRuns({ store, warn }: Pick<Shelf, 'store' | 'warn'>): Run[] {
  return [...readStore(store, warn)].map(({ run }) => run);
}

/** Each is a path, a run's id, `commit:REF` or `published`. */
export async function readRuns(names: string[], shelf: Shelf): Promise<Run[]> {
  const runs: Run[] = [];
  const paths = new Set<string>();
  for (const name of names) {
    if (name === 'published') {
      runs.push(...readPublished(shelf.store));
      continue;
    }
    const path = resolve(locateRun(name, shelf.store, shelf.folder));
    // The same trial twice would pass for a very quiet machine.
    if (paths.has(path)) throw new UsageError(`${name} is given twice.`);
    paths.add(path);
    runs.push(
      ...(name.startsWith('commit:')
        ? await runsOfCommit(name.slice('commit:'.length), shelf)
        : shelf.read(path)),
    );
  }
  const ids = runs.map(({ id }) => id);
  const twice = runs.find(
    ({ id, provenance }, index) => ids.indexOf(id) !== index && provenance.host,
  );
  if (twice) throw new UsageError(`the run ${twice.id} is given twice.`);
  return runs;
}

async function runsOfCommit(ref: string, shelf: Shelf): Promise<Run[]> {
  const commit = /^[\da-f]{7,40}$/.test(ref) ? ref : await resolveCommit(shelf.folder, ref);
  const runs = storedRuns(shelf).filter(
    ({ status, provenance }) => status === 'complete' && provenance.commit?.startsWith(commit),
  );
  const clean = runs.filter(({ provenance }) => !provenance.dirty);
  if (clean.length > 0) return clean;
  // The first run of a commit has to come from somewhere.
  if (
    shelf.isAboutToRun &&
    (await resolveCommit(shelf.folder, 'HEAD')).startsWith(commit) &&
    !(await isDirty(shelf.folder))
  )
    return [];

  const edited = runs.length > 0 ? `, only ${runs.length} of an edited one` : '';
  throw new UsageError(
    `${shelf.store} holds no complete run of a clean checkout of ${ref}${edited}. Measure that commit first.`,
  );
}

/** `history`, `history:N` or `history:DATE` stands alone. Anything else is for `readRuns`. */
export async function openBaseline(names: string[], shelf: Shelf): Promise<Matcher> {
  const name = names.length === 1 ? String(names[0]) : 'the baseline';
  if (isHistory(name)) {
    const [, detail] = name.split(':');
    const since = /^\d{4}-\d\d-\d\d$/.test(detail ?? '') ? detail : undefined;
    const count = detail === undefined || since ? DEFAULT_NIGHTS : parseCount(detail, 2, 365);
    const runs = storedRuns(shelf).filter(
      ({ status, provenance }) => status === 'complete' && provenance.started_at >= (since ?? ''),
    );
    return (candidates, keeps = () => true) => matchHistory(runs, candidates, count, keeps);
  }

  const entries = entriesOf(await readRuns(names, shelf)).filter(
    ({ cell }) => cell.verdict !== 'skipped',
  );
  const isFound = names.some((name) => /^(commit:|published$)/.test(name));
  return (candidates, keeps = () => true) => {
    const kept = entries.filter(keeps);
    return matchSeries(groupSeries(isFound ? fitting(kept, candidates) : kept), candidates, name);
  };
}

/** Of runs that nobody picked by hand: not the candidate's own, on its hardware, and trusted if any is. */
function fitting(entries: Entry[], candidates: Series[]): Entry[] {
  const own = candidates.flatMap((series) => series.entries);
  const [ids, hardware] = [own.map(({ run }) => run.id), own.map(hardwareOf)].map(
    (values) => new Set(values),
  );
  const others = entries.filter(
    (entry) => !ids?.has(entry.run.id) && hardware?.has(hardwareOf(entry)),
  );
  const trusted = new Set(
    others.filter(({ cell }) => !isUntrusted(cell)).map(({ cell }) => describeCell(cell)),
  );
  return others.filter(({ cell }) => !isUntrusted(cell) || !trusted.has(describeCell(cell)));
}
