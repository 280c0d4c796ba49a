/** `bisect`: finds the first commit that fails a suite's gates or checks. */

import { dirname, resolve } from 'node:path';
import { partition, sumBy } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import type { ParsedBisect } from '../../../core/options/bisect.ts';
import type { Bisection, Commit } from '../../../core/schema/bisection.ts';
import type { RunContext } from '../../context.ts';
import { preflight } from '../../preflight.ts';
import { readLayers } from '../../suite/layers.ts';
import { commitsBetween } from './commits.ts';
import { planAt, planWork, type Work, workFor } from './plans.ts';
import { BisectionRuns } from './runs.ts';
import { SymptomSearch } from './search.ts';
import { cheapestFirst, failsAt, failuresAt, isRelative } from './symptoms.ts';
import { type Verdict, verdictOf, withoutSymptom } from './verdict.ts';

export async function bisect(
  file: string,
  options: ParsedBisect,
  context: RunContext,
): Promise<Bisection> {
  // A suite that cannot be read is reported first, since git is asked in its folder.
  readLayers(file, options);
  const commits = context.secrets.hideInSettings(
    await commitsBetween(dirname(resolve(file)), options.good, options.bad),
  );
  const [good, bad] = endsOf(commits);
  const work = await planWork(file, good, options, context);
  const runs = await BisectionRuns.open(good, bad, work, context);

  const verdict = await investigate(commits, work, runs, context).catch(
    (error: unknown): Verdict => {
      if (!context.signal.aborted || runs.runs.length === 0) throw error;
      const reason = 'The bisection was interrupted. Run the same command to go on from here.';
      return { outcome: 'interrupted', reason };
    },
  );
  const result = context.secrets.hide<Bisection>({
    notes: [],
    not_followed: [],
    steps: [],
    unresolved: [],
    skipped: [],
    ...verdict,
    exit_code: verdict.outcome === 'found' ? 0 : 3,
    good,
    bad,
    store: runs.store,
    runs: runs.runs.map(({ id }) => id),
    trials: sumBy(
      runs.runs.flatMap(({ cells }) => cells),
      ({ trials }) => trials.length,
    ),
    run: verdict.run ?? runs.runs[0],
  });
  if (result.outcome !== 'interrupted') runs.finish(result);
  return result;
}

function endsOf(commits: Commit[]): [good: string, bad: string] {
  return [(commits[0] as Commit).commit, (commits.at(-1) as Commit).commit];
}

async function investigate(
  commits: Commit[],
  work: Work,
  runs: BisectionRuns,
  context: RunContext,
): Promise<Verdict> {
  const [good, bad] = endsOf(commits);
  const plan = await planAt(work, bad, good, context);
  if (!plan.servers.some(({ baseline }) => baseline))
    throw new UsageError(
      'the suite has none of the selected servers at both ends. Give two commits that have one.',
    );
  preflight(plan, context.env);
  const ends = await runs.run(plan, { kind: 'bisect-step', purpose: 'ends', commits: [bad, good] });

  const [symptoms, atBoth] = partition(
    failuresAt(bad, ends, work.servers),
    (symptom) => isRelative(symptom) || failsAt(good, symptom, ends) === false,
  );
  const [followed, ...others] = cheapestFirst(symptoms, ends, bad);
  if (!followed) return withoutSymptom(ends, atBoth);

  const hashes = commits.map(({ commit }) => commit);
  const search = new SymptomSearch(followed, hashes, workFor(followed, work), runs, context);
  return verdictOf([followed, ...others], await search.run(ends), commits);
}
