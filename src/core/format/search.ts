/** Words the answer of a search. Its finding, the terminal and every report use the same sentence. */

import { upperFirst } from 'es-toolkit';
import { describeMetric, infoOf } from '../schema/metrics.ts';
import type { Search } from '../schema/search.ts';
import type { CellSettings, Slo } from '../schema/settings.ts';
import { formatDuration, plural } from './numbers.ts';
import { listed } from './words.ts';

export type Searched = Pick<CellSettings, 'search' | 'slo' | 'multi_turn'>;

/** Gives words such as `500 ms (TTFT, 99% of requests)`. */
export function describeSlo(slo: Slo, percent: number): string {
  const limits = Object.entries(slo).filter(([, limit]) => limit !== undefined);
  const share = `${percent}% of requests`;
  const [only, ...others] = limits;
  if (only && others.length === 0) return `${only[1]} ms (${infoOf(only[0]).label}, ${share})`;
  return `${listed(limits.map(([name, limit]) => `${limit} ms ${infoOf(name).label}`))} (${share})`;
}

/** Gives words such as `500 ms (TTFT p99)`, which follow "within". */
function describeLimits({ search, slo }: Searched): string {
  const describe = ([metric, limit]: [string, number]): string => {
    const { label, unit } = infoOf(metric);
    const name = metric.includes('.') ? describeMetric(metric) : label;
    return `${`${limit} ${unit}`.trim()} (${name})`;
  };
  const atLeast = (entry: [string, number]): string =>
    slo && entry[0] === 'slo_met_percent'
      ? describeSlo(slo, entry[1])
      : `a minimum of ${describe(entry)}`;
  return listed([
    ...Object.entries(search?.max ?? {}).map(describe),
    ...Object.entries(search?.min ?? {}).map(atLeast),
  ]);
}

/** Gives one sentence, such as `16 users within 500 ms (TTFT p99); 17 did not hold.` */
export function describeSearch(search: Search, settings: Searched, aside?: string): string {
  return `${upperFirst(answerOf(search, settings))}${aside ? ` (${aside})` : ''}.`;
}

function answerOf({ by, low, high, ending, unsettled_at }: Search, settings: Searched): string {
  const within = `within ${describeLimits(settings)}`;
  const amount = (value = 0): string =>
    by === 'rate'
      ? `${value} ${settings.multi_turn ? 'conversation' : 'request'}${value === 1 ? '' : 's'}/s`
      : plural(value, 'user');
  const { floor, ceiling, time_ms = 0 } = settings.search ?? {};

  if (ending === 'bracketed') return `${amount(low)} ${within}; ${high} did not hold`;
  if (ending === 'ceiling') {
    const end = ceiling ? 'the ceiling was reached' : 'a search without a range goes no higher';
    return `at least ${amount(low)} ${within}; ${end}`;
  }
  if (ending === 'floor')
    return `no load ${within}; ${amount(high)}, ${floor ? 'the floor' : 'the lowest tried'}, did not hold`;

  const open = unsettled_at === undefined ? 'a load' : amount(unsettled_at);
  const cause = {
    client: `the client could not hold ${open}`,
    'server-busy': `at ${open} the server was still busy with an earlier load`,
    'out-of-time': `the time limit of ${formatDuration(time_ms)} ran out before ${open} could be settled`,
    interrupted: `the search was interrupted before ${open} could be settled`,
    unconfirmed: `the search ended before ${open} could be settled`,
  }[ending];
  const held =
    low === undefined ? `no load is known to be ${within}` : `at least ${amount(low)} ${within}`;
  const missed =
    high === undefined || high === unsettled_at ? '' : `, and ${amount(high)} did not hold`;
  return `unsettled: ${held}${missed}; ${cause}`;
}
