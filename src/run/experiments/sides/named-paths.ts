/** Finds the files and programs that a server's commands name. */

import { realpathSync, type Stats, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { type Environment, expand, lookupIn, unexpanded } from '../../../core/base/variables.ts';
import type { RunPlan } from '../../../core/schema/run-plan.ts';
import type { ServerSpec } from '../../../core/schema/server.ts';
import { commandsOf, scriptsNamedIn, shellScriptsAmong } from '../../select/sources.ts';

/** A server, with the place where its commands run. */
export interface Side {
  spec: ServerSpec;
  plan: RunPlan;
  folder: string;
  /** The variables that its commands inherit. */
  env: Environment;
}

export interface FoundPath {
  /** It has no links in it. */
  path: string;
  stats: Stats;
}

const SCRIPT_NAME = /\.(sh|bash|py|[cm]?[jt]s|jar)$/i;
/** Matches a comment, a quote, or `$PATH`, most of whose folders hold nothing that the server uses. */
const IGNORED = /(^|\s)#.*|["'\\]|\$\{?PATH\b\}?/g;
const WORD = /(?:\$\{\w+\}|[^\s;|&<>()`=:,[\]{}])+/g;

export function find(path: string): FoundPath | undefined {
  try {
    return { path: realpathSync(path), stats: statSync(path) };
  } catch {
    // Most words are not paths, and some are paths that this user may not read.
    return undefined;
  }
}

export function isProgram({ path, stats }: FoundPath): boolean {
  return stats.isFile() && ((stats.mode & 0o111) > 0 || SCRIPT_NAME.test(path));
}

/** Gives the path by which a shell would run the word, with its links. */
export function locateProgram(word: string, folder: string, searched = ''): string | undefined {
  const bins = word.includes('/') ? [''] : [...searched.split(delimiter), ''];
  return bins
    .map((bin) => resolve(folder, bin, word))
    .find((path) => {
      const found = find(path);
      return found && isProgram(found);
    });
}

/** Gives the value of a text as far as it is known before the shell runs. */
export function expandFor({ spec, folder, env }: Side, text: string): string {
  const outer: Environment = { ...env, PWD: folder };
  const own = Object.assign({}, spec.env, ...spec.processes.map((process) => process.env));
  return expand(
    text,
    lookupIn(own, (name) => outer[name] ?? unexpanded(name)),
  );
}

export function setupCommandsOf({ spec, plan }: Side): string {
  return [(spec.checkout ?? plan).setup?.command, spec.setup].join('\n');
}

export function launchCommandsOf({ spec }: Side): string {
  return commandsOf({ ...spec, setup: undefined }).join('\n');
}

/** Maps the path of each script or small input that the commands name to its text. */
export function scriptsOf({ plan, folder }: Side, commands: string): Map<string, string> {
  return scriptsNamedIn(commands, { ...plan, folder });
}

/** Lists the words of the commands and of the shell scripts that they name, without comments. */
export function wordsIn(side: Side, commands: string): string[] {
  const scripts = shellScriptsAmong(scriptsOf(side, commands));
  const lines = [commands, ...scripts].flatMap((text) => text.split('\n'));
  const words = lines
    .flatMap((line) => line.replace(IGNORED, '').match(WORD) ?? [])
    .map((word) => expandFor(side, word).replace(/^~(?=\/)/, side.env.HOME ?? '~'));
  // A path with spaces in it is whole only as a quoted word.
  const quoted = lines.flatMap((line) => line.match(/(?<=["'])\/[^"'\\]* [^"'\\]*/g) ?? []);
  return uniq([...words, ...quoted].filter(Boolean));
}
