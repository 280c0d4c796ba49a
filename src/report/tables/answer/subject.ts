/** Defines what an answer is about, and the statements that it is made of. */

import { atLoad, workInWords } from '../../../core/format/words.ts';
import type { CellName } from '../../../core/schema/comparison.ts';
import type { Run } from '../../../core/schema/run.ts';
import type { Judged } from '../../../judge/outcome.ts';

/** This is a run, a comparison, which has no cells, or the cells of several imported files. */
export type Subject = Judged & Pick<Run, 'cells'> & Partial<Pick<Run, 'provenance'>>;

export interface Advice {
  /** This says in a sentence or two what to do. */
  next?: string;
  /** This command does it, and can be pasted into a shell. */
  command?: string;
  /** This is the whole log of the server whose line is quoted. Its path starts at the run's folder. */
  log?: string;
}

export interface Statement extends Advice {
  /** It can stand inside a sentence, so it has no full stop, and no capital letter of its own. */
  clause: string;
}

/** Gives a function that words a cell as in `of vllm on chat at 16 users`, without what all of these share. */
export function placesAmong(cells: CellName[]): (cell: CellName) => string {
  const differs = (key: 'server' | 'workload'): boolean =>
    cells.some((cell) => cell[key] !== cells[0]?.[key]);
  const [namesServer, namesWorkload] = [differs('server'), differs('workload')];
  return ({ server, workload, load }) =>
    phrase(
      namesServer && `of ${server}`,
      namesWorkload ? workInWords(workload, load) : atLoad(load),
    );
}

export function phrase(...words: (string | false | undefined)[]): string {
  return words.filter(Boolean).join(' ');
}
