/** Reads only the servers of a suite as it is at another commit. */

import { omit, pick } from 'es-toolkit';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { Problem } from '../../core/options/validate.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import type { Task } from '../../core/schema/server.ts';
import { planServers } from './cells.ts';
import { type Overrides, readLayers } from './layers.ts';
import { refuseMistakes, salvage } from './read.ts';
import { setupOf } from './server-spec.ts';
import { watchFolder } from './watch.ts';

/** These keys say what work is done and how it is judged, and not how a server is built or started. */
const WORK_KEYS = ['load', 'gates', 'baseline', 'repeats', 'parity', 'evals'];

/**
 * The servers have no cells or checks, and their paths start at `folder`. `present` is the working
 * tree's suite, which lends the profiles that this one lacks. Only its `families` must be free of mistakes.
 */
export async function readServers(
  file: string,
  folder: string,
  overrides: Overrides,
  present: { file: string; families: string[] },
): Promise<{ servers: PlannedServer[]; setup?: Task }> {
  const layers = readLayers(file, overrides, readLayers(present.file, {}).definitions);
  const data: JsonObject = omit(layers.data, WORK_KEYS);
  // A lent profile or a `--set` may change a server that came later, which must not bring it into being.
  const { profiles: known } = readLayers(file, {});
  const profiles = overrides.profiles?.filter((name) => known.includes(name));
  const { servers: own } = readLayers(file, { profiles }).data;
  if (file !== present.file && isObject(data.servers))
    data.servers = pick(data.servers, Object.keys(isObject(own) ? own : {}));

  const { suite, problems } = salvage(data);
  const report = (problem: Problem): void => void problems.push(problem);
  const watch = watchFolder(folder);
  const servers = await planServers({ suite, folder, watch, workloads: new Map(), report });
  // A watched file may be ignored by git or newer than the commit, and decides nothing in a checkout.
  const matters = ({ path }: Problem): boolean => {
    const [key, family] = path;
    if (key === 'workloads' || path.at(-2) === 'watch') return false;
    return key !== 'servers' || family === undefined || present.families.includes(String(family));
  };
  refuseMistakes(layers, problems.filter(matters));
  return { servers, setup: setupOf(suite) };
}
