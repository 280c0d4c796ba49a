/** Whether two series did the same work, so that a difference between them means something. */

import { formatNumber } from '../base/format.ts';
import type { Cell } from '../schema/run.ts';
import { describeLoad } from '../schema/settings.ts';
import { meanOf } from '../stats/moments.ts';
import { type Entry, hardwareOf, perRequest, type Series } from './series.ts';

export interface Comparability {
  /** Why nothing can be compared. */
  obstacle?: string;
  /** Why only throughput can. */
  latencyObstacle?: string;
  notes: string[];
}

const MAX_WORK_GAP = 0.01;

/** One odd trial can hide in a mean. */
const MAX_TRIAL_GAP = 0.05;

export function comparabilityOf(baseline: Series, candidate: Series): Comparability {
  const all = [...baseline.entries, ...candidate.entries];
  const distinct = (figureOf: (entry: Entry) => string | undefined): string[] => [
    ...new Set(all.flatMap((entry) => figureOf(entry) ?? [])),
  ];
  const loads = distinct(({ cell }) => describeLoad(cell.load));
  const arrivals = distinct(({ cell }) =>
    cell.settings?.load.arrivals?.concat(` ${cell.settings.load.burstiness ?? ''}`).trim(),
  );
  const tools = distinct(({ cell }) => cell.imported?.definitions ?? 'tokendyno');
  const isForced = all.every(
    ({ cell }) => cell.imported?.forced ?? cell.trials[0]?.engine.ignore_eos,
  );
  const askedLengths = distinct(
    ({ cell }) =>
      cell.planned_tokens &&
      String(Math.round(cell.planned_tokens.output / (cell.requests.ok + cell.requests.failed))),
  );
  const outputGap = describeGap(baseline, candidate, 'output');
  // Lengths that were not forced may differ by chance, but not by having been asked to.
  const isOtherOutput =
    isForced ||
    (askedLengths.length > 1 && distinct(({ cell }) => cell.settings?.workload.name).length > 1);

  const obstacle =
    distrustOf(baseline, 'baseline') ??
    distrustOf(candidate, 'candidate') ??
    (loads.length > 1 ? `The loads differ: ${loads.join(' and ')}.` : undefined) ??
    (arrivals.length > 1 ? `The arrivals differ: ${arrivals.join(' and ')}.` : undefined) ??
    (distinct(({ cell }) => String(cell.simulated)).length > 1
      ? 'One side is simulated.'
      : undefined) ??
    describeModels(all) ??
    describeGap(baseline, candidate, 'input') ??
    (isOtherOutput ? outputGap : undefined);

  const notes = [
    outputGap && `${outputGap} They were not forced, so rates and E2E reflect different work.`,
    distinct((entry) => hardwareOf(entry) || undefined).length > 1 &&
      `The hardware differs: ${distinct(hardwareOf).join(' and ')}.`,
    sharesLaunches(baseline, candidate) &&
      'The trials of a side share one launch or one day, so the interval leaves out the noise between those.',
    all.some(({ cell }) => cell.verdict === 'suspect') && 'The audit found a side suspect.',
    distinct(({ cell }) => String(cell.synthetic_acceptance)).length > 1 &&
      'The sides differ in synthetic acceptance.',
  ];
  return {
    obstacle,
    latencyObstacle:
      tools.length > 1
        ? `Latencies follow the definitions of different tools: ${tools.join(' and ')}.`
        : undefined,
    notes: obstacle ? [] : notes.filter((note) => typeof note === 'string'),
  };
}

function sharesLaunches(
  { entries: [first, ...others] }: Series,
  { entries: [second] }: Series,
): boolean {
  const isAlternated =
    first.run.id === second.run.id && first.run.provenance.suite?.order === 'alternate';
  return others.length === 0 && first.cell.trials.length > 1 && !isAlternated;
}

export function distrustOf({ entries }: Series, side: string): string | undefined {
  const { cell } =
    entries.find((entry) => ['invalid', 'failed', 'skipped'].includes(entry.cell.verdict)) ?? {};
  return cell && `The ${side} is ${cell.verdict} (${cell.findings[0]?.code}).`;
}

/** What a suite calls the model, and what the server does. The same file may be in another folder. */
function namesOf({ run, cell }: Entry): string[] {
  const names = [
    run.provenance.servers?.[cell.server]?.model,
    cell.imported?.model,
    cell.trials[0]?.engine.model,
  ];
  return names.flatMap((name) =>
    name && name !== 'default_model' ? name.replace(/\/+$/, '') : [],
  );
}

function describeModels(entries: Entry[]): string | undefined {
  const stem = (name: string): string => name.slice(name.lastIndexOf('/') + 1).toLowerCase();
  const [first = [], ...others] = entries.map(namesOf).filter((names) => names.length > 0);
  // A name that both suites give decides, since two files can share a name like model.gguf.
  const agree = (names: string[]): boolean =>
    names.length > 1 && first.length > 1
      ? stem(names[0] ?? '') === stem(first[0] ?? '')
      : names.some((name) => first.map(stem).includes(stem(name)));
  const other = others.find((names) => !agree(names));
  return other && `The models differ: ${first[0]} and ${other[0]}.`;
}

function describeGap(
  baseline: Series,
  candidate: Series,
  side: 'input' | 'output',
): string | undefined {
  // Given the same draws, a slower server only gets through fewer of them in a set time.
  const [{ cell: first }] = baseline.entries;
  const planOf = ({ settings }: Cell): string =>
    JSON.stringify([settings?.workload, settings?.seed]);
  const isOnePlan = [...baseline.entries, ...candidate.entries].every(
    ({ cell }) => cell.planned_tokens && planOf(cell) === planOf(first),
  );
  const plannedOf = ({ planned_tokens, requests }: Cell): number =>
    isOnePlan ? (planned_tokens?.[side] ?? 0) / (requests.ok + requests.failed) : 1;
  const [before = [], after = []] = [baseline, candidate].map(({ entries }) =>
    entries.flatMap(
      ({ cell }) => ((perRequest(cell, side) ?? 0) * plannedOf(first)) / plannedOf(cell) || [],
    ),
  );
  if (before.length === 0 || after.length === 0) return undefined;

  const usual = meanOf(before);
  const isOff = (length: number, gap: number): boolean =>
    Math.abs(length - usual) > gap * usual * (1 + 1e-9);
  const odd = isOff(meanOf(after), MAX_WORK_GAP)
    ? meanOf(after)
    : [...before, ...after].find((length) => isOff(length, MAX_TRIAL_GAP));
  if (odd === undefined) return undefined;
  return `The ${side} lengths differ: ${formatNumber(usual)} and ${formatNumber(odd)} tokens a request.`;
}
