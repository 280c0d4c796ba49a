/** Finds the data that a suite names by a relative path which leaves the repository, such as `../models`. */

import { realpathSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { groupBy } from 'es-toolkit';
import { isWithin } from '../../../core/base/paths.ts';
import { isBuildFolder } from '../sides/foreign-code.ts';
import {
  find,
  isProgram,
  launchCommandsOf,
  type Side,
  setupCommandsOf,
  wordsIn,
} from '../sides/named-paths.ts';

/**
 * Gives whole neighbours of the repository, since the other shards of a model are not named. One that
 * has a program or that a setup names is left out, since it may be made from the working tree.
 */
export function outsideDataOf(sides: Side[], workingTree: string): string[] {
  const namedBy = (commandsOf: (side: Side) => string): Record<string, string[]> => {
    const paths = sides.flatMap((side) =>
      wordsIn(side, commandsOf(side))
        .filter((word) => !isAbsolute(word))
        .map((word) => resolve(realpathSync(side.folder), word))
        .filter((path) => !isWithin(workingTree, path) && !isWithin(path, workingTree)),
    );
    return groupBy(paths, (path) => {
      const steps = relative(workingTree, path).split('/');
      return join(workingTree, ...steps.slice(0, steps.lastIndexOf('..') + 2));
    });
  };
  const inSetups = namedBy(setupCommandsOf);
  return Object.entries(namedBy(launchCommandsOf)).flatMap(([neighbour, named]) => {
    const found = named.flatMap((path) => find(path) ?? []);
    const isData = found.length > 0 && !found.some((one) => isProgram(one) || isBuildFolder(one));
    return isData && !inSetups[neighbour] ? neighbour : [];
  });
}
