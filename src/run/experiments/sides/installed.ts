/** Notes what a server would run, so that a later change by another setup shows. */

import { resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { Memo } from '../../../core/base/collections.ts';
import { hashFile } from '../../../core/base/text-file.ts';
import type { Revision } from '../../../measure/server/managed-server.ts';
import {
  expandFor,
  find,
  launchCommandsOf,
  locateProgram,
  type Side,
  scriptsOf,
  wordsIn,
} from './named-paths.ts';
import { packagesBeside, runsOnPython } from './python-packages.ts';

/** Each key is a kind and a name, such as `file /usr/bin/engine`. Its value changes when the thing does. */
export type Installed = Record<string, string>;

type Kind = 'file' | 'package' | 'image' | 'version' | 'model';

/** A larger file is a model that happens to be marked as executable, and only its size is noted. */
const MAX_HASHED_BYTES = 2 ** 30;

const hashes = new Memo<Promise<string>>();

export function splitKey(key: string): [kind: Kind, name: string] {
  const at = key.indexOf(' ');
  return [key.slice(0, at) as Kind, key.slice(at + 1)];
}

/** The content counts and not the time, since both sides may install the same release. */
async function digestOf(path: string): Promise<string> {
  const found = find(path);
  if (!found?.stats.isFile()) return '';
  const { size, ctimeMs } = found.stats;
  // Node itself is large, and is named by many commands that only use it to run a script.
  if (size > MAX_HASHED_BYTES || found.path === process.execPath) return `${found.path} ${size}`;
  const hash = hashes.get([found.path, size, ctimeMs], () => hashFile(found.path).catch(() => ''));
  return `${found.path} ${await hash}`;
}

/** Notes the programs and scripts that the launch commands name, and the Python packages beside them. */
export async function programsOf(side: Side): Promise<Installed> {
  const { folder, env } = side;
  const commands = launchCommandsOf(side);
  const searched = expandFor(side, '$PATH');
  const programs = wordsIn(side, commands).flatMap(
    (word) => locateProgram(word, folder, searched) ?? [],
  );
  const inputs = [...scriptsOf(side, expandFor(side, commands)).keys()];
  const installed: Installed = {};
  for (const path of uniq([...programs, ...inputs.map((input) => resolve(folder, input))]))
    installed[`file ${path}`] = await digestOf(path);
  for (const program of programs.filter(runsOnPython))
    for (const { record, sources } of packagesBeside(program, env.HOME))
      installed[`package ${record}`] = JSON.stringify(sources);
  return installed;
}

export function revisionAsInstalled(side: Side, revision: Revision): Installed {
  const { version, processes, model } = side.spec;
  const images = processes.flatMap(({ container }) => container?.image ?? []);
  const installed: Installed = Object.fromEntries(
    images.map((image, at) => [`image ${expandFor(side, image)}`, revision.images?.[at] ?? '']),
  );
  if (version) installed[`version ${version}`] = revision.version ?? '';
  // A model is known by the times of its files, which change if each side downloads the same one.
  if (model) installed[`model ${model}`] = revision.model_revision ? 'present' : '';
  return installed;
}

/** Lists the keys of what was there before, and is different or gone now. */
export async function changesSince(before: Installed, now: Installed): Promise<string[]> {
  const changed: string[] = [];
  for (const [key, value] of Object.entries(before).filter(([, known]) => known)) {
    const [kind, name] = splitKey(key);
    // A server with other commands may not name the thing any more, although it is still there.
    const isGone = kind === 'package' && !find(name);
    const present = kind === 'file' ? await digestOf(name) : isGone ? '' : (now[key] ?? value);
    if (present !== value) changed.push(key);
  }
  return changed;
}
