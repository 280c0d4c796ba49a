/** Reads the cache, the login and the settings that huggingface_hub keeps on this machine. */

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../../core/base/variables.ts';

/** The names and defaults in this file are those of huggingface_hub's `constants.py`. */
const TRUE = /^(1|on|yes|true)$/i;

export interface Snapshot {
  commit: string;
  /** The folder holds only the files that have been downloaded so far. */
  folder: string;
}

/** Finds the commit of `main` that was last downloaded, which an engine here also loads. */
export function snapshotOf(model: string, env: Environment): Snapshot | undefined {
  const cache = pathOf(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE, 'hub', env);
  const repository = join(cache, `models--${model.replaceAll('/', '--')}`);
  const commit = textIn(join(repository, 'refs/main'));
  return commit ? { commit, folder: join(repository, 'snapshots', commit) } : undefined;
}

export function hubToken(env: Environment): string | undefined {
  const given = (env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN)?.trim();
  if (given || TRUE.test(env.HF_HUB_DISABLE_IMPLICIT_TOKEN ?? '')) return given;
  return textIn(pathOf(env.HF_TOKEN_PATH, 'token', env));
}

export function isOffline(env: Environment): boolean {
  return TRUE.test(env.HF_HUB_OFFLINE || env.TRANSFORMERS_OFFLINE || '');
}

function pathOf(given: string | undefined, nameInHome: string, env: Environment): string {
  const home = env.HF_HOME || join(env.XDG_CACHE_HOME || '~/.cache', 'huggingface');
  return (given || join(home, nameInHome)).replace(/^~(?=\/)/, () => env.HOME || homedir());
}

function textIn(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}
