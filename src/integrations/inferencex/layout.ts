/** Finds InferenceX's files in either layout: at the top of its checkout, or under `inferencex-e2e/`. */

import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const PROJECT_FOLDER = 'inferencex-e2e';

/** In the newer layout, this one program launches the jobs of every runner. */
export const LAUNCH_MODULE = 'infx/launch/__main__.py';

export function isNestedProject(folder: string): boolean {
  return basename(folder) === PROJECT_FOLDER;
}

/** Gives the place of a file that the older layout has at `path`, from the top of the checkout. */
export function inEitherLayout(path: string): string {
  const nested = join(PROJECT_FOLDER, path);
  return !existsSync(path) && existsSync(nested) ? nested : path;
}

/** Gives the place that a file of the project's own folder had at another commit, which may have the other layout. */
export function acrossLayouts(file: string): string {
  const folder = dirname(file);
  const other = isNestedProject(folder) ? dirname(folder) : join(folder, PROJECT_FOLDER);
  return [file, join(other, basename(file))].find(existsSync) ?? file;
}
