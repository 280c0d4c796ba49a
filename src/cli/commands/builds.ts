import { UsageError } from '../../core/base/errors.ts';
import { plural } from '../../core/format/numbers.ts';
import { section, words } from '../../report/tables/section.ts';
import {
  buildCacheOf,
  type CachedBuild,
  isBuildOf,
  listBuilds,
  removeBuild,
} from '../../run/experiments/builds/build-cache.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { print, printJson, printSections, warn } from '../terminal.ts';

function factsOf({ commit, repository, usedAt, path, isInUse, isUnfinished, built }: CachedBuild) {
  const isBuilt = Object.keys(built ?? {}).length > 0;
  const state = isUnfinished !== false ? 'unfinished' : isBuilt ? 'built' : 'checked-out';
  return { commit, repository, used_at: usedAt, path, state, in_use: isInUse };
}

export const listCommand = command({
  options: { json },
  async run({ json }) {
    const folder = buildCacheOf(process.env);
    const builds = listBuilds(process.env).map(factsOf);
    const columns = ['Commit', 'Repository', 'Last used', 'State'].map((label) => words(label));
    const rows = builds.map(({ commit = '', repository = '', used_at = '', state, in_use }) => ({
      values: [commit.slice(0, 7), repository, used_at.slice(0, 10), in_use ? 'in use' : state],
    }));
    const title = `${plural(builds.length, 'build')} in ${folder}`;
    if (json) printJson({ folder, builds });
    else await printSections([section(title, { columns, rows })]);
    return EXIT.ok;
  },
});

export const clearCommand = command({
  argument: ['[commits...]', 'The first digits of their hashes. Without any, all builds go.'],
  options: { json },
  run({ json }, commits) {
    const all = listBuilds(process.env);
    const unknown = commits.find((commit) => !all.some((build) => isBuildOf(commit, build)));
    if (unknown)
      throw new UsageError(`there is no build of "${unknown}". See: tokendyno builds list`);
    const chosen = all.filter(
      (build) => commits.length === 0 || commits.some((commit) => isBuildOf(commit, build)),
    );
    const removed = chosen.filter(removeBuild);
    const kept = chosen.filter((build) => !removed.includes(build));
    for (const { path } of kept) warn(`${path} stays, since a run is using it.`);
    if (json) printJson({ removed: removed.map(factsOf), kept: kept.map(factsOf) });
    else print(`Removed ${plural(removed.length, 'build')}.`);
    return EXIT.ok;
  },
});
