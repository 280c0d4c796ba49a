/** A counter with a series for each position in a draft is also kept by position, as `NAME[0]`, `NAME[1]` and so on. */

import { seriesNamesOf } from '../engines/engines.ts';

const BY_POSITION = seriesNamesOf('acceptedByPosition');

/** Returns the names under which a scrape holds this sample. */
export function namesOfSample(name: string, labels: string): string[] {
  const position = BY_POSITION.includes(name) && /\bposition *= *"(\d+)"/.exec(labels)?.[1];
  return position ? [name, `${name}[${position}]`] : [name];
}

/** Returns the names of a counter's positions, in order, as far as `has` knows them. */
export function positionsOf(name: string, has: (name: string) => unknown): string[] {
  const names: string[] = [];
  while (has(`${name}[${names.length}]`)) names.push(`${name}[${names.length}]`);
  return names;
}
