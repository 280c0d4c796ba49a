/** Says which server of a run is ahead and how surely, where no gate judges them. */

import { maxBy, sortBy, uniq } from 'es-toolkit';
import { groupBy } from '../../../core/base/collections.ts';
import { formatChange, formatPercent } from '../../../core/format/numbers.ts';
import { listed, metricInWords } from '../../../core/format/words.ts';
import type { Change } from '../../../core/schema/comparison.ts';
import { cellId } from '../../../core/schema/ids.ts';
import { valueAt, worseningOf } from '../../../core/schema/metrics.ts';
import { type Cell, isUntrusted, type Run } from '../../../core/schema/run.ts';
import { isOpenLoop } from '../../../core/schema/settings.ts';
import { judgePairs } from '../../../judge/gates/judge.ts';
import { seriesFrom } from '../../../judge/gates/series.ts';
import { readingOf } from '../comparison.ts';
import { statementOf } from './messages.ts';
import { phrase, placesAmong, type Statement } from './subject.ts';

const BY_THROUGHPUT = [
  'highest_rate_per_s',
  'highest_concurrency',
  'output_tokens_per_s',
  'inputs_per_s',
];
/** At a given rate, every server that keeps up has the same throughput. */
const BY_LATENCY = ['e2e_ms.p50', ...BY_THROUGHPUT];

/** Gives the one metric that says most about a cell. */
export function leadingMetricOf({ load, metrics }: Cell): string | undefined {
  return (isOpenLoop(load) ? BY_LATENCY : BY_THROUGHPUT).find(
    (metric) => valueAt({ metrics }, metric) !== undefined,
  );
}

/** The two best servers at one workload and load. */
interface Contest {
  first: Cell;
  second: Cell;
  metric: string;
  change?: Change;
  obstacle?: string;
}

function contestsOf(run: Run): Contest[] {
  const usable = run.cells.filter((cell) => !isUntrusted(cell) && leadingMetricOf(cell));
  const places = groupBy(usable, (cell) => cellId({ ...cell, server: '' }));
  return [...places.values()].flatMap((cells) => {
    const metric = leadingMetricOf(cells[0]) as string;
    const [first, second] = sortBy(
      cells.filter((cell) => leadingMetricOf(cell) === metric),
      [({ metrics }) => worseningOf(metric) * (valueAt({ metrics }, metric) ?? 0)],
    );
    if (!first || !second) return [];
    const [candidate, baseline] = [first, second].map((cell) => seriesFrom([{ run, cell }]));
    const pair = { baseline, candidate, baselineName: second.server, metrics: [metric] };
    const [comparison] = judgePairs([pair], () => ({})).comparisons;
    const { metrics = {}, obstacle } = comparison ?? {};
    return { first, second, metric, change: metrics[metric], obstacle };
  });
}

const MORE_TRIALS = 'To tell them apart, run it again with --repeats';

/** Gives nothing unless two servers did the same work. */
export function rankingOf(run: Run): Statement | undefined {
  const all = contestsOf(run);
  const contests = all.flatMap(({ change, ...contest }) => (change ? { ...contest, change } : []));
  type Judged = (typeof contests)[number];
  const widestOf = (some: Judged[]): Judged | undefined =>
    maxBy(some, ({ change }) => Math.abs(change.change));
  const widest = widestOf(contests);
  if (!widest) {
    const obstacle = all.find((contest) => contest.obstacle)?.obstacle;
    const why = obstacle ? statementOf(obstacle) : undefined;
    return why && { ...why, clause: `The servers cannot be ranked, because ${why.clause}` };
  }

  const placeOf = placesAmong(contests.map(({ first }) => ({ ...first, server: '' })));
  const leadOf = ({ first, second, metric, change }: Judged): string =>
    phrase(
      `${formatPercent(Math.abs(change.change))} ${change.change < 0 ? 'lower' : 'higher'}`,
      `${metricInWords(metric)} than ${second.server}`,
      placeOf(first),
      change.interval && `(95% interval ${change.interval.map(formatChange).join(' to ')})`,
    );
  const readingIn = ({ metric, change }: Judged): string => readingOf(metric, change).reading;
  const sure = contests.filter((contest) => readingIn(contest) === 'better');
  const leads = [...groupBy(sure, ({ first }) => first.server).values()].flatMap(
    (own) => widestOf(own) ?? [],
  );

  const [lead, rival] = leads;
  if (lead && rival) {
    const both = [lead, rival].map((one) => `${one.first.server} has ${leadOf(one)}`);
    return {
      clause: `No server is ahead everywhere: ${both.join(', and ')}`,
      next: 'Choose by the workload and load that you expect.',
    };
  }
  if (lead) {
    const isEverywhere = sure.length === all.length;
    const where = isEverywhere
      ? all.length > 1 && 'at every load, with up to'
      : `in ${sure.length} of ${all.length} comparisons and no other is surely ahead in any, with up to`;
    return {
      clause: `${lead.first.server} is ahead${where ? ` ${where}` : ', with'} ${leadOf(lead)}`,
    };
  }
  if (contests.some((contest) => readingIn(contest) === 'noise unknown'))
    return {
      clause: `One trial cannot tell which server is ahead, although ${widest.first.server} measured ${leadOf(widest)}`,
      next: `${MORE_TRIALS} 3.`,
    };
  const tied = uniq(contests.flatMap(({ first, second }) => [first.server, second.server])).sort();
  return {
    clause: `${listed(tied)} are tied${run.cells.some(({ server }) => !tied.includes(server)) ? ' for the lead,' : ''} within the noise: at most, ${widest.first.server} measured ${leadOf(widest)}`,
    next: `${MORE_TRIALS} ${2 * widest.first.trials.length}.`,
  };
}
