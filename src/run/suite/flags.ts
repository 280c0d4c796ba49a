/** Finds a flag in a process, however the suite spells it. */

import { escapeRegExp } from 'es-toolkit';
import { expand, lookupIn, unexpanded } from '../../core/base/variables.ts';
import { flagFor, type ProcessSpec } from '../../core/schema/server.ts';

/** vLLM accepts underscores in place of a flag's hyphens, so both spellings get one key. */
export function keyOf(name: string): string {
  return flagFor(name).replaceAll('_', '-');
}

/** Gives the source of a regular expression that matches both spellings of a flag. */
export function patternOf(name: string): string {
  return escapeRegExp(keyOf(name)).replace(/(?<=\w)-/g, '[-_]');
}

/** Says whether the flag is in the text of the command, or in a variable that it names. */
export function commandHas({ command, env }: ProcessSpec, name: string): boolean {
  const text = expand(command, lookupIn(env, unexpanded));
  return new RegExp(`(?<![\\w-])${patternOf(name)}(?![\\w-])`).test(text);
}
