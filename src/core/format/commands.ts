/** Writes commands that a user can paste into a shell. */

import type { CellName } from '../schema/comparison.ts';
import type { Provenance } from '../schema/provenance.ts';

/** Gives the flags that select one cell of a suite, with the profiles and values of its run. */
export function flagsSelecting(
  { server, workload, load }: CellName,
  suite: Provenance['suite'],
): string[] {
  return [
    ...(suite?.profiles ?? []).map((name) => ['--profile', name]),
    ...(suite?.set ?? [])
      .filter((assignment) => !assignment.startsWith('baseline='))
      .map((assignment) => ['--set', assignment]),
    ['--server', server],
    ['--workload', workload],
    ...Object.entries(load)
      .filter(([key, value]) => value !== undefined && key !== 'shape')
      .map(([key, value]) => ['--where', `${key}=${value}`]),
  ].flat();
}

export function commandOf(words: string[]): string {
  return words
    .map((word) => (/^[\w%+,./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(' ');
}
