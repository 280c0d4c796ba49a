/** Reads the metrics that a server publishes in Prometheus's text format. */

import { minBy, sum } from 'es-toolkit';
import type { Failure } from '../../core/schema/record.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { COUNTERS, GAUGES, type ServerMetric } from '../engines/engine.ts';
import { ENGINES, repeatingLabelsOf, seriesNamesOf } from '../engines/engines.ts';
import { namesOfSample } from './draft-positions.ts';
import { type Endpoint, parseUrl, resolveEndpoint } from './endpoint.ts';
import { ask } from './http.ts';

/**
 * Maps a series name without `_total`, both as `prefix:name` and without its prefix, to values that
 * add up: one for each set of labels, apart from those that repeat a total. A value that is not
 * finite is NaN.
 */
export type Scrape = Map<string, number[]>;

export interface MetricsEndpoint extends Endpoint {
  /** The route beside the API, which is `/metrics` unless the user or the engine's row gives one. */
  metricsPath?: string;
  /** The user gave this address. */
  isGiven?: boolean;
  /** The server's other processes have their metrics here, and all series add up. */
  others?: MetricsEndpoint[];
}

/** Every series that gives a figure or a finding. */
export const KNOWN_SERIES = new Set([...GAUGES, ...COUNTERS].flatMap(seriesNamesOf));

const SCRAPE_TIMEOUT_MS = 3000;
const PREFIXES = Object.values(ENGINES).flatMap(({ metricPrefix }) => metricPrefix ?? []);
const NAME = new RegExp(String.raw`^(?:(\w+):|(${PREFIXES.join('|')})_)?(.+?)(?:_total)?$`);

/** A label's value may hold braces, commas and escaped quotes. */
const QUOTED = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const LABEL = new RegExp(String.raw`\b(\w+)[ \t]*=[ \t]*(${QUOTED})`, 'g');

/** A timestamp or an exemplar may follow the value. */
const SAMPLE = new RegExp(
  String.raw`^[ \t]*([\w:]+)(?:[ \t]*\{([^"}\n]*(?:${QUOTED}[^"}\n]*)*)\}[ \t]*|[ \t]+)([^\s{]\S*)`,
  'gm',
);

const GAUGE_NAMES = new Set(GAUGES.flatMap(seriesNamesOf));
const REPEATING = repeatingLabelsOf('all');
const REPEATING_IN_GAUGES = [...REPEATING, ...repeatingLabelsOf('gauges')];

function splitName(fullName: string): { prefix: string; name: string } {
  const [, beforeColon, beforeUnderscore, name = fullName] = NAME.exec(fullName) ?? [];
  return { prefix: beforeColon ?? beforeUnderscore ?? '', name };
}

export function parseScrape(text: string): Scrape {
  /** Maps a name to the prefixes that it has, and each of those to its values by their labels. */
  const series = new Map<string, Map<string, Map<string, number>>>();
  for (const [, fullName = '', labelText = '', written] of text.matchAll(SAMPLE)) {
    const value = Number.isFinite(Number(written)) ? Number(written) : Number.NaN;
    const { prefix, name } = splitName(fullName);
    const repeating = GAUGE_NAMES.has(name) ? REPEATING_IN_GAUGES : REPEATING;
    const labels = [...labelText.matchAll(LABEL)]
      .filter(([, label = '']) => !repeating.includes(label))
      .map(([, label, quoted]) => `${label}=${quoted}`);
    const key = labels.sort().join();
    const selections = labels.map((label) => `${name}{${label}}`);
    const known = selections.filter((one) => KNOWN_SERIES.has(one));
    for (const selection of [...namesOfSample(name, labelText), ...known]) {
      const prefixes = series.get(selection) ?? new Map<string, Map<string, number>>();
      const values = prefixes.get(prefix) ?? new Map<string, number>();
      values.set(key, Math.max(value, values.get(key) ?? value));
      series.set(selection, prefixes.set(prefix, values));
    }
  }

  const found: Scrape = new Map();
  for (const [name, prefixes] of series) {
    // A router's series counts the same requests as the engine's, so only the engine's is taken.
    const preferred = minBy([...prefixes.keys()], (prefix) => (PREFIXES.includes(prefix) ? 0 : 1));
    for (const [prefix, values] of prefixes) {
      if (prefix === preferred) found.set(name, [...values.values()]);
      if (prefix) found.set(`${prefix}:${name}`, [...values.values()]);
    }
  }
  return found;
}

/** Resolves to undefined unless every address gives metrics, since a part would pass for the total. */
export async function scrape(
  endpoint: MetricsEndpoint,
  signal: AbortSignal,
): Promise<Scrape | undefined> {
  return (await readMetrics(endpoint, signal)).found;
}

interface Reading {
  /** It is absent if the server has no metrics, or answers with something else, such as JSON. */
  found?: Scrape;
  failure?: Failure;
}

/** Does as `scrape` does, and also gives the failure of a request. */
export async function readMetrics(
  endpoint: MetricsEndpoint,
  signal: AbortSignal,
): Promise<Reading> {
  const parts = await Promise.all(
    [endpoint, ...(endpoint.others ?? [])].map((one) => readOne(one, signal)),
  );
  return parts.reduce((all, part) => {
    const { found } = all;
    if (!found || !part.found) return found ? part : all;
    for (const [name, values] of part.found)
      found.set(name, [...(found.get(name) ?? []), ...values]);
    return all;
  });
}

async function readOne(endpoint: MetricsEndpoint, signal: AbortSignal): Promise<Reading> {
  const { body, failure } = await ask(
    endpoint,
    { route: endpoint.metricsPath ?? '/metrics', isAtRoot: true, timeoutMs: SCRAPE_TIMEOUT_MS },
    signal,
  );
  if (failure) return { failure };
  const found = parseScrape(body);
  // An exporter that has counted nothing yet may give only comments.
  const isEmpty = !/^[ \t]*[^#\s]/m.test(body);
  return isEmpty || [...found.values()].flat().some(Number.isFinite) ? { found } : {};
}

/** Returns the values of the first of these series that the scrape has. */
function valuesOf(found: Scrape | undefined, names: string[]): number[] | undefined {
  return names.map((name) => found?.get(name)).find(Boolean);
}

/** Adds a gauge's values over all its labels. */
export function totalOf(found: Scrape | undefined, metric: ServerMetric): number | undefined {
  const values = valuesOf(found, seriesNamesOf(metric));
  return values && sum(values);
}

/** Averages a gauge's values over all its labels. */
export function averageOf(found: Scrape | undefined, metric: ServerMetric): number | undefined {
  const values = valuesOf(found, seriesNamesOf(metric));
  return values && sum(values) / values.length;
}

/** Finds the first time that a counter was lower than in the scrape before. */
export function fallOf(
  scrapes: (Scrape | undefined)[],
  names: string[],
): { from: number; to: number } | undefined {
  const totals = scrapes
    .map((found) => sum(valuesOf(found, names) ?? [Number.NaN]))
    .filter(Number.isFinite);
  return totals
    .slice(1)
    .map((to, at) => ({ from: totals[at] as number, to }))
    .find(({ from, to }) => to < from);
}

/**
 * Returns how much a counter grew from the first scrape to the last. A counter may be missing until
 * it has counted something. It falls if the server restarts, and its growth is then unknown.
 */
export function growthOf(scrapes: (Scrape | undefined)[], names: string[]): number | undefined {
  const [before] = scrapes;
  const after = valuesOf(scrapes.at(-1), names);
  if (!before || !after) return undefined;
  const growth = sum(after) - sum(valuesOf(before, names) ?? []);
  return growth >= 0 ? growth : undefined;
}

/**
 * The acceptance length is 1 plus the draft tokens accepted in each verification step, or the output
 * tokens for each such step. Without counters, a gauge of recent steps is averaged over the later
 * scrapes.
 */
export function acceptanceLengthOf(scrapes: (Scrape | undefined)[]): number | undefined {
  const grown = (metric: ServerMetric) => growthOf(scrapes, seriesNamesOf(metric));
  const [drafts, accepted] = [grown('drafts'), grown('acceptedTokens')];
  if (drafts && accepted !== undefined) return 1 + accepted / drafts;

  const [verifyCalls, output] = [grown('verifyCalls'), grown('outputTokens')];
  if (verifyCalls && output) return output / verifyCalls;

  // A rank that has verified nothing shows 0.
  const gauges = scrapes
    .slice(1)
    .flatMap((found) => valuesOf(found, seriesNamesOf('acceptanceLength')) ?? [])
    .filter(Boolean);
  return gauges.length > 0 ? meanOf(gauges) : undefined;
}

/**
 * A `url` with a path is used as it was written, and `none` turns scraping off. A separate address
 * is never sent the server's keys.
 */
export function metricsEndpointOf(
  urls: string | string[] | undefined,
  server: Endpoint,
): MetricsEndpoint | undefined {
  const [url, ...others] = [urls ?? []].flat();
  if (url === undefined) return server;
  if (url === 'none') return undefined;
  return { ...endpointAt(url), others: others.map(endpointAt) };
}

function endpointAt(url: string): MetricsEndpoint {
  const { pathname } = parseUrl(url, 'metrics-url');
  return {
    ...resolveEndpoint({ url }, {}),
    basePath: '',
    metricsPath: pathname === '/' ? undefined : pathname,
    isGiven: true,
  };
}

/** Gives an endpoint without a path the route at which this engine has its metrics. */
export function withMetricsRoute(endpoint: MetricsEndpoint, dialect: DialectName): MetricsEndpoint {
  return {
    ...endpoint,
    metricsPath: endpoint.metricsPath ?? ENGINES[dialect].metricsRoute,
    others: endpoint.others?.map((other) => withMetricsRoute(other, dialect)),
  };
}

/** Returns a scrape's keys for a name that a user gave: with its prefix, and else under any prefix. */
export function keysOf(fullName: string): string[] {
  const { prefix, name } = splitName(fullName);
  return [`${prefix}:${name}`, name];
}
