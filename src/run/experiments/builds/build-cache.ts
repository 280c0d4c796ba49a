/** The build cache holds an entry for each commit that was measured: its checkout, and what was set up there. */

import { existsSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { orderBy } from 'es-toolkit';
import { messageOf, UsageError } from '../../../core/base/errors.ts';
import { parseObject } from '../../../core/base/json.ts';
import { writeTextFile } from '../../../core/base/text-file.ts';
import { parseCount } from '../../../core/base/units.ts';
import type { Environment } from '../../../core/base/variables.ts';
import { hashOf } from '../../../core/schema/fingerprint.ts';
import { namesIn } from '../../../core/store/run-folder.ts';
import { type Claim, claim, claimsOn } from './claims.ts';

export interface BuildState {
  repository: string;
  commit: string;
  usedAt: string;
  /** A checkout or a setup began and did not succeed, so no file of the entry can be trusted. */
  isUnfinished: boolean;
  /** These paths, from the checkout's root, are links to their counterparts from the working tree. */
  links: string[];
  /** What each finished setup left, by the hash of its commands and variables. */
  built: Record<string, Record<string, string>>;
}

export interface CachedBuild extends Partial<BuildState> {
  path: string;
  isInUse: boolean;
}

/** The cache may be a folder that holds other things too, so only folders with such a name are ever removed. */
const ENTRY_NAME = /^[\da-f]{12}-[\da-f]{8}-\d+$/;
const STATE_FILE = 'state.json';
/** A bisection of 256 commits builds this many. */
const DEFAULT_MAX_BUILDS = 10;

export function buildCacheOf(env: Environment): string {
  const usual = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tokendyno', 'builds');
  return resolve(env.TOKENDYNO_BUILDS || usual);
}

/** Gives the entry that holds a checkout. */
export function entryOf(root: string): string {
  const steps = root.split('/');
  return steps.slice(0, steps.findLastIndex((name) => ENTRY_NAME.test(name)) + 1).join('/');
}

export function readState(entry: string): BuildState | undefined {
  const file = join(entry, STATE_FILE);
  const state = existsSync(file) ? parseObject(readFileSync(file, 'utf8')) : undefined;
  return state as BuildState | undefined;
}

export function updateState(entry: string, changes: Partial<BuildState>): void {
  writeTextFile(join(entry, STATE_FILE), JSON.stringify({ ...readState(entry), ...changes }));
}

/**
 * Claims the commit's entry. If another run has it, this run gets a further one, since either may
 * have to build again while the other measures.
 */
export function claimEntry(
  cache: string,
  repository: string,
  commit: string,
): { entry: string; held: Claim } {
  for (let copy = 1; ; copy++) {
    const entry = join(cache, `${commit.slice(0, 12)}-${hashOf([repository]).slice(0, 8)}-${copy}`);
    const held = claim(entry, 'use');
    if (!held.isContested && claimsOn(entry, 'build').length === 0) return { entry, held };
    held.release();
  }
}

/** The caller must have claimed the entry. */
export function emptyEntry(entry: string): void {
  try {
    // The state goes first, so that an entry which is only partly removed is never used.
    rmSync(join(entry, STATE_FILE), { force: true });
    rmSync(entry, { recursive: true, force: true });
  } catch (error) {
    throw new UsageError(
      `cannot remove the build ${entry}: ${messageOf(error)}. A container may have written there as another user. Remove it by hand.`,
    );
  }
}

/** The latest used comes first. */
export function listBuilds(env: Environment): CachedBuild[] {
  const cache = buildCacheOf(env);
  const builds = namesIn(cache)
    .filter((name) => ENTRY_NAME.test(name))
    .map((name) => join(cache, name))
    .map((path) => ({ ...readState(path), path, isInUse: claimsOn(path, 'use').length > 0 }));
  return orderBy(builds, [({ usedAt = '' }) => usedAt], ['desc']);
}

/** Says whether the build was removed. One that is in use stays. */
export function removeBuild({ path }: CachedBuild): boolean {
  const held = claim(path, 'use');
  try {
    if (!held.isContested) emptyEntry(path);
    return !held.isContested;
  } finally {
    held.release();
  }
}

export function isBuildOf(prefix: string, { commit, path }: CachedBuild): boolean {
  return (commit ?? basename(path)).startsWith(prefix);
}

/** Removes the builds that were used longest ago, down to the limit. */
export function pruneBuilds(env: Environment, warn: (message: string) => void): void {
  for (const build of listBuilds(env).slice(maxBuildsOf(env))) {
    try {
      removeBuild(build);
    } catch (error) {
      warn(messageOf(error));
    }
  }
}

function maxBuildsOf({ TOKENDYNO_MAX_BUILDS: given }: Environment): number {
  try {
    return given ? parseCount(given, 1, 10_000) : DEFAULT_MAX_BUILDS;
  } catch (error) {
    throw new UsageError(`TOKENDYNO_MAX_BUILDS: ${messageOf(error)}`);
  }
}
