/** Finds a suite's file in a checkout, also if it has been renamed since. */

import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { UsageError } from '../../../core/base/errors.ts';
import { formerPathsOf, treeOf } from '../../../core/base/git.ts';
import { isObject } from '../../../core/base/json.ts';
import type { SuiteOrigin } from '../../../core/schema/run-plan.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import { readLayers } from '../../suite/layers.ts';

/** Gives nothing if the suite is new. `families` are the names of its servers. */
export async function suiteIn(
  { commit, root, workingTree }: Checkout,
  { path, provenance }: SuiteOrigin,
  families: string[],
): Promise<string | undefined> {
  const followed = [provenance.file, ...(await formerPathsOf(path))]
    .map((file) => join(root, file))
    .find(existsSync);
  if (followed) return followed;

  // Git does not follow a rename that is not staged, or one that changes much of a short file.
  const gone = (await treeOf(root, commit))
    .filter(({ name }) => /\.ya?ml$/.test(name) && !existsSync(join(workingTree, name)))
    .map(({ name }) => join(root, name))
    .filter((file) => serversIn(file).some((name) => families.includes(name)));
  if (gone.length <= 1) return gone[0];
  throw new UsageError(
    `${provenance.file} is new since ${commit.slice(0, 7)}, where its servers are in ${gone.map((file) => relative(root, file)).join(' and ')}, which are gone. Either may hold the baseline. Commit the rename by itself, before any edit, so that git can follow it.`,
  );
}

function serversIn(file: string): string[] {
  try {
    const { servers } = readLayers(file, {}).data;
    return isObject(servers) ? Object.keys(servers) : [];
  } catch {
    // Most YAML files are not suites.
    return [];
  }
}
