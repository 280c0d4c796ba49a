/** Decides which of a trial's scrapes can be about its load. Figures come only from those. */

import { compact } from 'es-toolkit';
import { formatCount, formatNumber } from '../../core/format/numbers.ts';
import type { Figures, Finding } from '../../core/schema/run.ts';
import { COUNTERS, GAUGES, type ServerMetric } from '../engines/engine.ts';
import { seriesNamesOf } from '../engines/engines.ts';
import { fallOf, type Scrape, totalOf } from '../transport/prometheus.ts';
import type { Sampled } from './observed.ts';

/** An engine updates its gauges between steps, so they may count a request that has just ended. */
const LAG_SLACK = { share: 0.25, requests: 2 };

/** A share may be rounded to a little over 1. */
const MOST_KV_USE = 1.01;

const LOAD_GAUGES: ServerMetric[] = ['running', 'queued', 'kvUse'];

/** `series` are those that give no figure because of the finding. */
interface Fault {
  finding: Finding;
  series: string[];
}

/**
 * Returns the scrapes without the series that cannot be true, and a finding for each reason. Each of
 * several `processes` may hold the same request, and an engine counts each input of a batch as one.
 */
export function checkScrapes(
  scrapes: Sampled<Scrape>[],
  requests: Figures['requests'],
  processes = 1,
): { usable: Sampled<Scrape>[]; findings: Finding[] } {
  const all = scrapes.map(({ value }) => value);
  const fall = fallingCounter(all);
  if (fall) return { usable: [], findings: [fall] };

  const faults = compact([
    moreThanSent(all.slice(1, -1), requests, processes),
    impossibleValues(all),
  ]);
  const unusable = faults.flatMap(({ series }) => series);
  return {
    usable: scrapes.map(({ atMs, value }) => ({
      atMs,
      value: new Map([...value].filter(([name]) => !unusable.includes(name))),
    })),
    findings: faults.map(({ finding }) => finding),
  };
}

function fallingCounter(scrapes: Scrape[]): Finding | undefined {
  for (const name of COUNTERS.flatMap(seriesNamesOf)) {
    const fall = fallOf(scrapes, [name]);
    if (!fall) continue;
    return {
      code: 'metrics-inconsistent',
      severity: 'suspect',
      message: `The server's counter ${name} fell from ${formatCount(fall.from)} to ${formatCount(fall.to)} between scrapes. Several replicas may answer /metrics in turn, or the server restarted. No figure is taken from its metrics, and they cannot confirm the token counts. Give a metrics-url that covers all replicas, one for each, or none.`,
    };
  }
  return undefined;
}

function moreThanSent(
  during: Scrape[],
  { peak_in_flight: peak = 0, ok, sent }: Figures['requests'],
  processes: number,
): Fault | undefined {
  const tooMany = during
    .map((found) => (totalOf(found, 'running') ?? 0) + (totalOf(found, 'queued') ?? 0))
    .filter((held) => held > processes * peak * (1 + LAG_SLACK.share) + LAG_SLACK.requests);
  if (tooMany.length === 0) return undefined;

  // A gauge may still show the load before this one, and a server may go on with a request that the
  // client gave up. Neither means that the trial shared the server.
  const isLasting = tooMany.length > during.length / 2 && ok === sent;
  return {
    series: LOAD_GAUGES.flatMap(seriesNamesOf),
    finding: {
      code: 'metrics-inconsistent',
      severity: isLasting ? 'suspect' : 'note',
      message: `The server's gauges showed ${formatNumber(tooMany[0] as number)} requests running or queued, and this load had at most ${formatCount(peak)} in flight. Something else may be using the server, or its series may repeat a total or be out of date. No figure is taken from its gauges. Measure a server that nothing else uses, or set metrics-url to none.`,
    },
  };
}

function impossibleValues(scrapes: Scrape[]): Fault | undefined {
  const wrong = [...GAUGES, ...COUNTERS].flatMap((metric) => {
    const most = metric === 'kvUse' ? MOST_KV_USE : Number.POSITIVE_INFINITY;
    // Gauges are read only during the load, and a ratio may well be NaN on an idle server.
    const read = GAUGES.some((gauge) => gauge === metric) ? scrapes.slice(1, -1) : scrapes;
    return seriesNamesOf(metric).flatMap((name) => {
      const value = read
        .flatMap((found) => found.get(name) ?? [])
        .find((one) => !(one >= 0 && one <= most));
      return value === undefined ? [] : { name, value };
    });
  });
  if (wrong.length === 0) return undefined;

  const seen = new Set(wrong.map(({ name, value }) => `${value} for ${name}`));
  return {
    series: wrong.map(({ name }) => name),
    finding: {
      code: 'metrics-unknown',
      severity: 'note',
      message: `The server's metrics gave ${[...seen].join(', and ')}, which cannot be true. No figure is taken from such a series. Check the server's exporter.`,
    },
  };
}
