/** Writes the command that looks for the commit behind a step of the history. */

import { isAbsolute } from 'node:path';
import { commandOf, flagsSelecting } from '../../core/format/commands.ts';
import type { HistoryStep } from '../../core/schema/comparison.ts';
import type { Entry } from '../gates/series.ts';

/**
 * `entry` is the first at the new level, and `toRoot` leads from the working folder to the checkout's root.
 * There is no command unless the step lies between two commits, and the suite starts the server itself.
 */
export function bisectCommandOf(
  { change, from, to, regression }: HistoryStep,
  metric: string,
  { run, cell }: Entry,
  suite: string | undefined,
  toRoot = '',
): string | undefined {
  const { servers, suite: origin } = run.provenance;
  const isStarted = !cell.revision && servers?.[cell.server]?.processes.length;
  if (!suite || isAbsolute(suite) || !isStarted) return undefined;
  if (!from.commit || !to.commit || from.commit === to.commit) return undefined;

  // The suite may have no gate on this metric, so the command brings one that half of the step would fail.
  const limit = Number((50 * Math.abs(change)).toPrecision(2));
  const flags = [
    ['--good', from.commit.slice(0, 10)],
    ['--bad', to.commit.slice(0, 10)],
    flagsSelecting(cell, origin),
    [regression ? '--max-regression' : '--max-improvement', `${metric}=${limit}%`],
  ];
  return commandOf(['tokendyno', 'bisect', toRoot + suite, ...flags.flat()]);
}
