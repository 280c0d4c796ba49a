/** Names metrics, loads and workloads as a person would. Each phrase can stand inside a sentence. */

import { upperFirst } from 'es-toolkit';
import { UsageError } from '../base/errors.ts';
import { type Length, parseScenario } from '../options/scenario.ts';
import type { CellName } from '../schema/comparison.ts';
import { infoOf, partsOfAddress } from '../schema/metrics.ts';
import type { Load } from '../schema/settings.ts';
import { termOf } from './glossary.ts';
import { describeLoad } from './names.ts';
import { formatCount, formatFigure, plural } from './numbers.ts';

const STATISTICS: Record<string, string> = { p50: 'median', min: 'lowest', max: 'highest' };

/** Gives words such as `output throughput` or `p99 time to first token`. */
export function metricInWords(address: string): string {
  const { name, statistic, group } = partsOfAddress(address);
  const term = termOf(name)?.term.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
  if (!term) return address;
  if (name === 'counter') return `${term} ${statistic}`;
  const words = statistic ? `${STATISTICS[statistic] ?? statistic} ${term}` : term;
  return group ? `${words} in ${group}` : words;
}

export function unitOf(address: string): string {
  return infoOf(address)
    .unit.replace(/^(mean|max) ?/, '')
    .replace(/\btok\//, 'tokens/')
    .replace(/\breq\//, 'requests/');
}

/** Gives a figure with its unit, such as `1,250 tokens/s` or `38.0 ms`. */
export function amountInWords(value: number, address: string): string {
  const unit = unitOf(address);
  return formatFigure(value, address) + (/^\w/.test(unit) ? ` ${unit}` : unit);
}

/** Gives words such as `16 users` or `5 requests/s`. */
export function loadInWords(load: Load): string {
  const { concurrency, rate, speed, search, shape } = load;
  if (shape) return `stages up to ${loadInWords({ concurrency, rate })}`;
  if (search) return search === 'rate' ? 'highest rate' : 'most users';
  const pace =
    (rate && `${rate} ${rate === 1 ? 'request' : 'requests'}/s`) || (speed && `${speed}× speed`);
  if (pace) return concurrency ? `${pace}, up to ${formatCount(concurrency)} at once` : pace;
  return concurrency ? plural(concurrency, 'user') : describeLoad(load);
}

/** Gives words such as `at 16 users`. The answer of a search is itself a load, so it has none. */
export function atLoad(load: Load): string {
  if (load.search || load.unknown) return '';
  const words = loadInWords(load);
  if (load.shape) return `over ${words}`;
  return /^\d/.test(words) ? `at ${words}` : `(${words})`;
}

function lengthInWords(length: Length): string {
  if (length.kind === 'fixed') return formatCount(length.tokens);
  return length.kind === 'normal'
    ? `${formatCount(length.mean)} ± ${formatCount(length.deviation)}`
    : `${formatCount(length.min)} to ${formatCount(length.below)}`;
}

/** Turns a scenario such as `D(1024,128)` into `1,024 in, 128 out`, and leaves any other name as it is. */
export function workloadInWords(name: string): string {
  if (!/^[DNU]\(/.test(name)) return name;
  try {
    const { input, output } = parseScenario(name);
    return `${lengthInWords(input)} in${output ? `, ${lengthInWords(output)} out` : ''}`;
  } catch (error) {
    if (error instanceof UsageError) return name;
    throw error;
  }
}

/** A workload that was redefined has what sets it apart after its name, as in `chat (scenario D(900,20))`. */
export function variantInWords(name: string): string {
  return workloadInWords(name).replace(/scenario ((?:[DNU/]\([\d,]+\))+)/, (_, scenario) =>
    workloadInWords(scenario),
  );
}

/** Gives words such as `on chat at 16 users`, or `at 16 users (1,024 in, 128 out)` if lengths name the workload. */
export function workInWords(workload: string, load: Load): string {
  const words = workloadInWords(workload);
  return (
    /^\d.* in\b/.test(words) ? `${atLoad(load)} (${words})` : `on ${words} ${atLoad(load)}`
  ).trim();
}

/** Gives words such as `vllm on chat at 16 users`. */
export function cellInWords({ server, workload, load }: CellName): string {
  return `${server} ${workInWords(workload, load)}`;
}

/** Gives a heading such as `Output throughput at 16 users`. */
export function headingOf(address: string, load?: Load): string {
  return capitalised(`${metricInWords(address)} ${load ? atLoad(load) : ''}`.trim());
}

/** A first word such as `p99` or `ttft_ms` is a name, and stays as it is. */
export function capitalised(text: string): string {
  return /^[a-z-]+( |$)/.test(text) ? upperFirst(text) : text;
}

/** Joins words as in `a, b and c`. */
export function listed(items: string[]): string {
  return items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');
}

const SPANS: [unit: string, seconds: number, usedBelow: number][] = [
  ['second', 1, 90],
  ['minute', 60, 90],
  ['hour', 3600, 48],
];

/** Gives an estimate such as `40 minutes` or `84 days`. It is rounded up, so that a bound stays one. */
export function timeInWords(durationMs: number): string {
  const amountIn = (seconds: number): number => Math.ceil(durationMs / 1000 / seconds);
  const [unit, seconds] = SPANS.find(([, size, below]) => amountIn(size) < below) ?? [
    'day',
    86_400,
  ];
  return plural(amountIn(seconds), unit);
}
