/** Counts a run's verdicts in a few words, as a list of runs needs. */

import { partition } from 'es-toolkit';
import { formatCount, plural } from '../../../core/format/numbers.ts';
import type { Ruled } from '../../../judge/outcome.ts';
import { capacityOf, isUnsettled, sloResultsOf } from '../capacity.ts';
import type { Tone } from '../section.ts';
import type { Subject } from './subject.ts';

/** The tone is bad if and only if the run does not exit 0, and good only if something was judged. */
export function tallyOf(
  { cells, gates, comparisons = [] }: Subject,
  verdicts: Ruled[],
): { tone: Tone; headline: string } {
  const say = (
    group: Ruled['group'],
    outcomes: string[],
    words: string,
    among = verdicts,
  ): string[] => {
    const all = verdicts.filter((ruled) => ruled.group === group);
    const count = among.filter(
      (ruled) => ruled.group === group && outcomes.includes(ruled.outcome),
    ).length;
    const subject =
      group === 'run'
        ? plural(count, 'problem')
        : count === all.length
          ? plural(count, group)
          : `${formatCount(count)} of ${plural(all.length, group)}`;
    return count > 0 ? [`${subject} ${words}`] : [];
  };
  const tally = (among: Ruled[]): string[] => {
    const [withoutBaseline, withBaseline] = partition(among, (one) => Boolean(one.hasNoBaseline));
    return [
      ...say('gate', ['failed'], 'failed', among),
      ...say('check', ['failed'], 'failed', among),
      ...say('cell', ['error'], 'failed or invalid', among),
      ...say('gate', ['not-comparable'], 'not comparable', among),
      ...say('check', ['error', 'skipped', 'not-comparable', 'inconclusive'], 'not judged', among),
      ...say('cell', ['suspect'], 'suspect', among),
      ...say('cell', ['skipped'], 'skipped', among),
      ...say('gate', ['inconclusive'], 'inconclusive', withBaseline),
      ...say('gate', ['inconclusive'], 'without a baseline yet', withoutBaseline),
      ...say('run', ['error', 'suspect', 'skipped'], 'with the run', among),
    ];
  };

  const holdingBack = verdicts.filter(({ exitCode }) => exitCode !== 0);
  if (holdingBack.length > 0) return { tone: 'bad', headline: tally(holdingBack).join(', ') };
  const doubtful = tally(verdicts);
  const passed = [...say('gate', ['passed'], 'passed'), ...say('check', ['passed'], 'passed')];
  if (doubtful.length > 0)
    return { tone: 'warn', headline: `Nothing failed; ${[...doubtful, ...passed].join(', ')}` };

  const imported = cells.filter(({ verdict }) => verdict === 'unaudited').length;
  const missed = [...sloResultsOf(cells, gates).values()].filter(({ isMet }) => !isMet);
  const good = [
    ...(cells.length > imported ? [`${plural(cells.length - imported, 'cell')} valid`] : []),
    ...(imported > 0 ? [`${plural(imported, 'cell')} from other tools`] : []),
    ...passed,
    ...(missed.length > 0 ? [`${plural(missed.length, 'cell')} missed the SLO`] : []),
  ];
  const isJudged = verdicts.some(({ group }) => group !== 'cell') || cells.some(capacityOf);
  const isInDoubt = cells.some(isUnsettled) || (missed.length > 0 && !isJudged);
  return {
    tone: isInDoubt ? 'warn' : isJudged ? 'good' : 'quiet',
    headline:
      good.join(', ') ||
      (comparisons.length > 0
        ? `${plural(comparisons.length, 'cell')} compared`
        : 'Nothing was measured'),
  };
}
