/** Writes the one sentence of verdict and cause that every output opens with, and what to do next. */

import { lowerFirst, maxBy } from 'es-toolkit';
import { plural } from '../../../core/format/numbers.ts';
import { amountInWords, cellInWords, headingOf, listed } from '../../../core/format/words.ts';
import { valueAt, worseningOf } from '../../../core/schema/metrics.ts';
import { type Cell, FORMAT, type Run } from '../../../core/schema/run.ts';
import { conclude, type Ruled } from '../../../judge/outcome.ts';
import { capacityOf, sloResultsOf } from '../capacity.ts';
import type { Cause } from './causes.ts';
import { changeStatement } from './changes.ts';
import { sureChangeIn } from './gates.ts';
import { leadingMetricOf, rankingOf } from './ranking.ts';
import type { Advice, Statement, Subject } from './subject.ts';

/** The keys are exit codes. */
const VERDICTS = {
  ofChange: { 0: 'OK to merge', 1: 'Do not merge', 3: 'Do not merge yet' },
  plain: { 0: 'Passed', 1: 'Failed', 3: 'No trustworthy answer' },
};

export interface Opening extends Advice {
  headline: string;
}

/** `decidesMerge` is false for one of several runs, whose verdict is not the last word. */
export function openingOf(
  subject: Subject,
  verdicts: Ruled[],
  [cause]: Cause[],
  decidesMerge = true,
): Opening {
  // A night is held against earlier nights after its changes were merged.
  const isChange = subject.gates?.some(
    ({ gate, against, nights }) => gate !== 'comparable' && against && nights === undefined,
  );
  const verdict =
    VERDICTS[isChange && decidesMerge ? 'ofChange' : 'plain'][conclude(subject).exit_code];
  const say = (opening: string, { clause, next, command, log }: Statement): Opening => ({
    headline: `${opening}${clause}.`,
    next,
    command,
    log,
  });

  const [cell, ...others] = subject.cells;
  const capacity = others.length === 0 && cell && capacityOf(cell);
  const isSearchItself = cell?.findings[0]?.code === 'search-unsettled';
  // A search's own limits are in its answer, but a gate against a baseline is not.
  const hasHeld = !cause && subject.gates?.some(({ against }) => against);
  if (capacity && cause?.outcome !== 'failed' && (isSearchItself || !cause))
    return {
      headline: hasHeld ? `${verdict}: ${lowerFirst(capacity)}` : capacity,
      next: cause?.next,
    };

  if (cause?.holdsBack)
    return say(`${verdict}: `, { ...cause, next: cause.next ?? 'Mend that, and run it again.' });
  if (verdicts.some(({ group }) => group === 'gate' || group === 'check'))
    return cause ? say('Nothing failed, but ', cause) : say(`${verdict}: `, passOf(verdicts));

  const found = findingsOf(subject);
  if (!cause) return say('', found);
  if (found.isEmpty) return say('Nothing failed, but ', cause);
  return say(`${found.clause}, but `, { ...cause, clause: cause.gist ?? cause.clause });
}

function passOf(verdicts: Ruled[]): Statement {
  const counts = (['gate', 'check'] as const).flatMap((group) => {
    const { length } = verdicts.filter((ruled) => ruled.group === group);
    return length > 0 ? plural(length, group) : [];
  });
  const [baseline, ...others] = new Set(verdicts.flatMap(({ gate }) => gate?.against ?? []));
  const against = baseline ? ` against ${listed([baseline, ...others.slice(0, 2)])}` : '';
  const held = `${listed(counts)} held${against}${others.length > 2 ? ', among others' : ''}`;
  const change = sureChangeIn(verdicts.flatMap(({ gate }) => gate ?? []));
  return { clause: change ? `${held}, ${change}` : held };
}

function missedSloOf(cells: Cell[]): Statement | undefined {
  const [first, ...others] = [...sloResultsOf(cells)].filter(([, { isMet }]) => !isMet);
  if (!first) return undefined;
  const [cell, { slo }] = first;
  const more = others.length > 0 ? `, as did ${plural(others.length, 'more cell')}` : '';
  return {
    clause: `${cellInWords(cell)} missed the SLO of ${slo}${more}`,
    next: 'To find the highest load that meets it, use --search.',
  };
}

const ADD_GATE = 'No gate judged this. To make it pass or fail, add one, such as';

/** Says what a run without gates and checks has found. Its clause starts a sentence. */
function findingsOf(subject: Subject): Statement & { isEmpty?: true } {
  const { cells, comparisons = [], provenance } = subject;
  const run: Run | undefined = provenance && {
    format: FORMAT,
    id: '',
    status: 'complete',
    ...subject,
    provenance,
  };
  const compared = comparisons.filter(({ obstacle }) => !obstacle);
  const ranking = run && rankingOf(run);
  const missed = missedSloOf(cells);
  if (missed)
    return ranking ? { ...missed, clause: `${ranking.clause}, but ${missed.clause}` } : missed;

  const found = ranking ?? (compared.length > 0 && changeStatement(compared));
  if (found) {
    const next = `${ADD_GATE} max-regression on output_tokens_per_s, against a baseline.`;
    return { ...found, next: found.next ?? next };
  }

  // Such results are of any model and hardware, so the best of them would mean nothing.
  if (cells.length > 1 && cells.every(({ verdict }) => verdict === 'unaudited'))
    return {
      clause: `These are ${plural(cells.length, 'cell')} from other tools, which nothing here has audited or judged`,
      next: 'To judge a difference between them, use tokendyno compare.',
    };

  const metric = cells.map(leadingMetricOf).find(Boolean) ?? '';
  const alike = cells.filter((cell) => leadingMetricOf(cell) === metric);
  const best = maxBy(
    alike,
    ({ metrics }) => -worseningOf(metric) * (valueAt({ metrics }, metric) ?? 0),
  );
  if (!best) return { clause: 'Nothing was measured', isEmpty: true };
  const amount = amountInWords(valueAt(best, metric) ?? 0, metric);
  const among = alike.length > 1 ? `, the best of ${plural(alike.length, 'cell')}` : '';
  return {
    clause: `${headingOf(metric)} was ${amount} for ${cellInWords(best)}${among}`,
    next: `${ADD_GATE} a ${worseningOf(metric) > 0 ? 'max' : 'min'} on ${metric}.`,
  };
}
