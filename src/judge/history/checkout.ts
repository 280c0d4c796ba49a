/** Asks git what history needs to know about a store's runs, in at most five calls however many they are. */

import { isAbsolute } from 'node:path';
import { uniqBy } from 'es-toolkit';
import { type CommitGraph, readCommitGraph, renamesAmong } from '../../core/base/git.ts';
import type { Run } from '../../core/schema/run.ts';
import { isSameSuite } from '../gates/eligible.ts';
import { inCommitOrder, NO_COMMITS } from './order.ts';

export interface Checkout {
  graph: CommitGraph;
  /** This gives the present path of a suite for each path that runs were stored under. */
  suites: Map<string, string>;
  /** This leads from the working folder to the root, as `../` does. Without it, commands are written for the root. */
  toRoot?: string;
}

/** The checkout is that of the working folder, or else that of the store if only it knows the runs' commits. */
export async function readCheckout(runs: Run[], store: string): Promise<Checkout> {
  const commits = runs.flatMap(({ provenance }) => provenance.commit ?? []);
  for (const folder of commits.length > 1 ? ['.', store] : []) {
    const graph = await readCommitGraph(folder);
    if (commits.some((commit) => graph.parents.has(commit)))
      return { graph, suites: await presentSuites(inCommitOrder(runs, graph), folder) };
  }
  return { graph: NO_COMMITS, suites: await presentSuites(inCommitOrder(runs, NO_COMMITS), '.') };
}

/** Follows a suite that was renamed or moved, as the gates do. `runs` are oldest first. */
async function presentSuites(runs: Run[], folder: string): Promise<Map<string, string>> {
  const suites = uniqBy(
    runs.flatMap(({ provenance }) => provenance.suite ?? []).reverse(),
    ({ file }) => file,
  );
  const tracked = suites.map(({ file }) => file).filter((file) => !isAbsolute(file));
  const renames = tracked.length > 1 ? await renamesAmong(folder, tracked) : [];
  // A path that was still in use after the other had been measured holds a suite of its own.
  const files = runs.map(({ provenance }) => provenance.suite?.file);
  const moves = renames.filter(([from, to]) => files.lastIndexOf(from) < files.indexOf(to));
  return new Map(
    suites.map((suite) => {
      let { file } = suites.find((newer) => isSameSuite(suite, newer)) ?? suite;
      for (const [from, to = file] of moves) if (from === file) file = to;
      return [suite.file, file];
    }),
  );
}
