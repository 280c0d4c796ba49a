import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { suggest } from '../../core/base/suggest.ts';
import { isHistory } from '../../core/options/gates.ts';
import type { OptionsOf } from '../../core/options/shared.ts';
import type { CompareResult } from '../../core/schema/comparison.ts';
import type { Run } from '../../core/schema/run.ts';
import { damageIn } from '../../core/store/damage.ts';
import { asStored, type DamagedRun, requireStore } from '../../core/store/read.ts';
import { RUN_FILE } from '../../core/store/run-folder.ts';
import { explainFailures } from '../explain/explain.ts';
import { conclude } from '../outcome.ts';
import { type BaselineSource, readRuns } from './baseline.ts';
import { judgePairs } from './judge.ts';
import { openGuardedBaseline } from './lost-baseline.ts';
import { type Entry, entriesOf, groupSeries } from './series.ts';

export async function compare(
  given: OptionsOf<'compare'>,
  reader: Pick<BaselineSource, 'read' | 'warn'>,
): Promise<CompareResult> {
  const { baselineServer, candidateServer } = given;
  if (!given.candidate && !candidateServer)
    throw new UsageError(
      'give --candidate, or --baseline-server and --candidate-server to compare within a run.',
    );
  const options = { candidate: given.baseline, ...given };
  const folders = new Map<Run, string>();
  const read = async (path: string): Promise<Run[]> => {
    const runs = await reader.read(path);
    for (const run of runs) folders.set(run, basename(path) === RUN_FILE ? dirname(path) : path);
    return runs;
  };
  const source = { ...reader, read, store: options.out, folder: '.' };
  const sides = [...options.baseline, ...options.candidate];
  if (sides.some((name) => isHistory(name) || /^(commit:|published$)/.test(name)))
    requireStore(options.out);
  const isWithinRun = baselineServer !== undefined || candidateServer !== undefined;
  const twice = options.candidate.find((name) =>
    options.baseline.some((other) => resolve(other) === resolve(name)),
  );
  if (twice && !isWithinRun) throw new UsageError(`${twice} is on both sides.`);

  const all = entriesOf(await readCandidate(options.candidate, source));
  const baseline = await openGuardedBaseline(options.baseline, {
    ...source,
    head: all[0]?.run.provenance.commit,
  });

  const baselineServers = new Set<string>();
  const isBaseline = ({ cell }: Entry): boolean =>
    baselineServers.add(cell.server) && (baselineServer ?? cell.server) === cell.server;
  const candidates = all.filter(({ cell }) =>
    candidateServer === undefined ? !cell.revision : candidateServer === cell.server,
  );
  requireServer(candidateServer, 'candidate', new Set(all.map(({ cell }) => cell.server)));
  if (candidates.length === 0) throw new UsageError('the candidate holds no cell.');
  const pairs = baseline.match(
    groupSeries(candidates),
    isBaseline,
    () => options,
    baselineServer !== undefined,
  );
  if (baselineServers.size > 0) requireServer(baselineServer, 'baseline', baselineServers);

  // A history may span hundreds of runs, so only its `run.json` files are checked, which hold every figure.
  const compared = baseline.source === 'history' ? [] : pairs.map((pair) => pair.baseline);
  const runs = uniq(
    [...all, ...compared.flatMap((side) => side?.entries ?? [])].map(({ run }) => run),
  );
  const damage = runs.flatMap((run) => {
    const path = folders.get(run) ?? join(options.out, run.id);
    return existsSync(join(path, RUN_FILE)) ? damageIn({ run, folder: { id: run.id, path } }) : [];
  });
  for (const message of uniq(damage)) reader.warn(message);

  const named = pairs.map((pair) => ({
    ...pair,
    baselineName: baselineServer ?? pair.baselineName,
    // A candidate can start a history only if its run is in the store.
    isFounding:
      pair.isFounding && baseline.runs.some(({ id }) => id === pair.candidate?.entries[0].run.id),
  }));
  const judged = judgePairs(named, () => options);
  const { comparisons } = judged;
  const gates = await explainFailures(judged, { folder: '.', secrets: new KnownSecrets() });
  if (comparisons.length === 0 && gates.length === 0)
    throw new UsageError('the baseline holds nothing to compare with.');
  const conclusion = conclude({ comparisons, gates, fail_on: options.failOn });
  return asStored({ ...conclusion, comparisons, gates });
}

/** A damaged run may have held the candidate's worst trials, so the others are not judged without it. */
async function readCandidate(names: string[], source: BaselineSource): Promise<Run[]> {
  const damaged: DamagedRun[] = [];
  const runs = await readRuns(names, {
    ...source,
    warn(message, run) {
      source.warn(message);
      if (run) damaged.push(run);
    },
  });
  const lost = damaged.find(
    ({ id, outline }) => outline ?? (runs.length === 0 || runs.some((run) => run.id < id)),
  );
  if (lost)
    throw new UsageError(
      `the candidate may include ${lost.id}, which cannot be read. Restore it, or name the candidate's runs.`,
    );
  return runs;
}

function requireServer(name: string | undefined, side: string, known: Set<string>): void {
  if (name === undefined || known.has(name)) return;
  throw new UsageError(`the ${side} has no server "${name}". ${suggest(name, [...known])}`);
}
