/** Names the knee of each sweep and each ramp of a run. */

import { groupBy } from '../../core/base/collections.ts';
import { formatNumber, plural } from '../../core/format/numbers.ts';
import { type Cell, isUntrusted, type Knee } from '../../core/schema/run.ts';
import { findKnee, type KneeResult, type LoadPoint } from '../../core/stats/knee.ts';
import { kneeOfRamp } from '../../measure/metrics/staged.ts';
import { type Section, section } from './section.ts';

/** The client or the length of the load held these back, so they say nothing of the server's knee. */
const HELD_BACK = ['client-bound', 'rate-missed', 'interrupted'];

export function kneesOf(all: Cell[]): Knee[] {
  const cells = all.filter(
    (cell) => cell.requests.ok > 0 && !cell.findings.some(({ code }) => HELD_BACK.includes(code)),
  );
  const ramps = cells.flatMap((cell) => {
    const { settings, slices } = cell;
    const found = settings && slices && kneeOfRamp(slices, settings);
    return found ? kneeOf(cell, settings.load.stage_unit ?? 'rate', found) : [];
  });

  const level = cells.filter(({ load }) => !load.shape && !load.search && !load.speed);
  // An open loop past its knee often has failures, and it is what shows the knee.
  const usable = level.filter((cell) => cell.load.rate || !isUntrusted(cell));
  const sweeps = groupBy(usable, ({ server, workload, load }) =>
    JSON.stringify([server, workload, load.rate && [load.concurrency]]),
  );
  const swept = [...sweeps.values()].flatMap((sweep) => {
    const by = sweep[0].load.rate ? 'rate' : 'concurrency';
    const found = findKnee(pointsOf(sweep, by), by);
    return found ? kneeOf(sweep[0], by, found) : [];
  });
  return [...swept, ...ramps];
}

function pointsOf(sweep: Cell[], by: Knee['by']): LoadPoint[] {
  const names = ['steady_output_tokens_per_s', 'output_tokens_per_s', 'requests_per_s'] as const;
  const name =
    by === 'rate'
      ? 'requests_per_s'
      : names.find((one) => sweep.every(({ metrics }) => metrics[one]));
  return sweep.map(({ load, metrics, requests, settings }) => ({
    hasTurns: settings?.multi_turn,
    load: load[by] ?? 0,
    throughput: (name && metrics[name]) ?? 0,
    sent: metrics.sent_per_s ?? load.rate,
    latencyMs: (metrics.e2e_from_due_ms ?? metrics.e2e_ms)?.p50,
    failedShare: requests.failed / requests.sent,
  }));
}

function kneeOf(
  { server, workload, settings }: Cell,
  by: Knee['by'],
  { where, load }: KneeResult,
): Knee {
  const level =
    by === 'rate'
      ? `${formatNumber(load)} ${settings?.multi_turn ? 'conversations' : 'requests'}/s`
      : plural(Math.round(load), 'user');
  const answers = {
    at: `The knee is at about ${level}: past that, only latency grows.`,
    above: `The knee was not reached: throughput was still growing at ${level}.`,
    below: `The knee is at or below ${level}, the lightest load: from there on, only latency grows.`,
  };
  return {
    server,
    workload,
    by,
    load: where === 'at' ? Number(load.toPrecision(3)) : undefined,
    answer: answers[where],
  };
}

export function kneeSections(workload: string, cells: Cell[], namesServers: boolean): Section[] {
  const about = kneesOf(cells).map(({ server, answer }) =>
    namesServers ? `${server}: ${answer}` : answer,
  );
  return about.length > 0 ? [section(`${workload}, knee`, { about })] : [];
}
