/** Checks that two series did the same work, so that a difference between them means something. */

import { canonicalJson } from '../../core/base/json.ts';
import { describeLoad } from '../../core/format/names.ts';
import { formatNumber } from '../../core/format/numbers.ts';
import { cellId } from '../../core/schema/ids.ts';
import { type Cell, hostOf } from '../../core/schema/run.ts';
import { chanceOf, independentDifference } from '../../core/stats/difference.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { dependsOnReplyLength, dependsOnSlo } from '../../measure/audit/doubts.ts';
import { describeGap, lengthsOf, MAX_WORK_GAP } from './lengths.ts';
import { describeMachines } from './machine.ts';
import { describeModels } from './models.ts';
import type { RelativeGate } from './relative.ts';
import { type Entry, hasForcedLengths, perRequest, type Series } from './series.ts';
import { isWithin, type TokenSide, type Tolerance, toleratedGap } from './tolerance.ts';
import { describeDistances, describeUnlikeDistances } from './weights.ts';
import { describeUnlikeSettings } from './work.ts';

export interface Comparability {
  /** The reason why no metric can be compared. */
  obstacle?: string;
  /** The reason why latencies cannot be compared, although throughput can. */
  latencyObstacle?: string;
  /** The reason why no gate can be judged, although the figures can be shown side by side. */
  unlike?: string;
  notes: string[];
}

/**
 * If unforced replies differ in length by more than this, the load under which each token is
 * generated differs too. A token tolerance widens it.
 */
const MAX_UNFORCED_GAP = 0.25;
/** A gap in reply length below this share of a gate's limit is too small to hide a regression. */
const HARMLESS_SHARE_OF_LIMIT = 0.2;
const CHANCE_OF_GAP = 0.005;

export function comparabilityOf(
  baseline: Series,
  candidate: Series,
  tolerance: Tolerance,
): Comparability {
  const all = [...baseline.entries, ...candidate.entries];
  const distinct = (figureOf: (entry: Entry) => string | undefined): string[] => [
    ...new Set(all.flatMap((entry) => figureOf(entry) ?? [])),
  ];
  const loads = distinct(
    ({ cell: { load } }) => describeLoad(load) + (load.shape ? ` (${load.shape})` : ''),
  );
  const arrivals = distinct(({ cell }) =>
    cell.settings?.load.arrivals?.concat(` ${cell.settings.load.burstiness ?? ''}`).trim(),
  );
  const tools = distinct(({ cell }) => cell.imported?.definitions ?? 'tokendyno');
  const isForced = all.every(({ cell }) => hasForcedLengths(cell));
  const askedLengths = distinct(
    ({ cell }) =>
      cell.planned_tokens &&
      String(
        Math.round((cell.planned_tokens.output ?? 0) / (cell.requests.ok + cell.requests.failed)),
      ),
  );
  const isPartlySimulated = distinct(({ cell }) => String(cell.simulated)).length > 1;
  const gapIn = (side: TokenSide): string | undefined =>
    describeGap(baseline, candidate, side, toleratedGap(baseline, candidate, side, tolerance));
  const outputGap = gapIn('output');
  // Unforced reply lengths may differ by chance, but two workloads must not have asked for
  // different ones.
  const isOtherOutput =
    isForced ||
    (askedLengths.length > 1 && distinct(({ cell }) => cell.settings?.workload.name).length > 1);

  const models = describeModels(all);
  const distances = models && describeDistances(all);
  const mismatch =
    (loads.length > 1 ? `The loads differ: ${loads.join(' and ')}.` : undefined) ??
    (arrivals.length > 1 ? `The arrivals differ: ${arrivals.join(' and ')}.` : undefined) ??
    (isPartlySimulated ? 'One side is simulated.' : undefined) ??
    (distances ? undefined : models) ??
    gapIn('input') ??
    (isOtherOutput ? outputGap : undefined);
  const obstacle =
    distrustOf(baseline, 'baseline') ??
    distrustOf(candidate, 'candidate') ??
    describeOverlap(baseline, candidate) ??
    describeUnknownLoad(all) ??
    (mismatch && `${mismatch} ${SAME_WORK}`) ??
    describeUnknownWork(all);

  const [last] = candidate.entries;
  const unlike = all
    .map(
      (entry) =>
        describeHardware(entry, last) ??
        describeAcceptance(entry, last) ??
        (entry.cell.settings &&
          last.cell.settings &&
          describeUnlikeSettings(entry.cell.settings, last.cell.settings)),
    )
    .find(Boolean);
  const notes = [
    unlike,
    distances && `${models} ${distances}`,
    outputGap && `${outputGap} They were not forced, so rates and E2E reflect different work.`,
    ...(['input', 'output'] as const).map((side) => {
      const gap = describeGap(baseline, candidate, side, 0);
      return gap && !gapIn(side) && `${gap} The token tolerance allows that.`;
    }),
    sharesLaunches(baseline, candidate) &&
      'The trials of a side share one launch, so the interval leaves out the noise between launches.',
    describeMachines(baseline, candidate),
    all.some(({ cell }) => cell.verdict === 'suspect') && 'The audit found a side suspect.',
  ];
  return {
    obstacle,
    latencyObstacle:
      tools.length > 1
        ? `Latencies follow the definitions of different tools: ${tools.join(' and ')}. Measure both sides with one.`
        : undefined,
    unlike: unlike && `${unlike} ${SAME_WORK}`,
    notes: obstacle ? [] : notes.filter((note) => typeof note === 'string'),
  };
}

const SAME_WORK = 'Measure the baseline again, as the candidate was measured.';

/** Gives the reason why this gate cannot be judged, even if the pair's other gates can. */
export function describeUnlikeFor(
  gate: RelativeGate,
  baseline: Series,
  candidate: Series,
  tolerance: Tolerance,
): string | undefined {
  const { metric, limit } = gate;
  const distances = describeUnlikeDistances(gate, [...baseline.entries, ...candidate.entries]);
  if (distances) return distances;
  const slos = [...baseline.entries, ...candidate.entries].flatMap(({ cell: { settings } }) =>
    settings?.slo ? canonicalJson(settings.slo) : [],
  );
  if (dependsOnSlo(metric) && new Set(slos).size > 1) return `The SLOs differ. ${SAME_WORK}`;

  const [before = [], after = []] = lengthsOf(baseline, candidate, 'output', (cell) =>
    cell.trials.length > 0 ? cell.trials : [cell],
  );
  if (before.length === 0 || after.length === 0) return undefined;
  const { estimate, noise } = independentDifference(before.map(Math.log), after.map(Math.log));
  if (isWithin(Math.exp(estimate), 1, toleratedGap(baseline, candidate, 'output', tolerance)))
    return undefined;
  const gap = Math.abs(estimate);
  // A gap that chance explains is part of the noise, which the gate's interval allows for.
  const isSystematic = !noise || chanceOf(gap, noise) < CHANCE_OF_GAP;
  const matters =
    dependsOnReplyLength(metric) &&
    gap > Math.max(MAX_WORK_GAP, HARMLESS_SHARE_OF_LIMIT * limit) * (1 + 1e-9);
  return gap > MAX_UNFORCED_GAP || (matters && isSystematic)
    ? `The output lengths differ: ${formatNumber(meanOf(before))} and ${formatNumber(meanOf(after))} tokens a request. Force them with ignore-eos, or ask for shorter replies.`
    : undefined;
}

function describeUnknownLoad(entries: Entry[]): string | undefined {
  const { imported } = entries.find(({ cell }) => cell.load.unknown)?.cell ?? {};
  return (
    imported &&
    `The load of ${imported.file} is unknown, so it may differ. Use a file that gives one concurrency or rate, such as the result of a single stage.`
  );
}

/** Lengths that a file does not count cannot be checked, so both sides must name one workload. */
function describeUnknownWork(entries: Entry[]): string | undefined {
  const cells = entries.map(({ cell }) => cell);
  const sidesLacking = (cell: Cell): string[] =>
    (['input', 'output'] as const).filter((side) => perRequest(cell, side) === undefined);
  const uncounted = cells.find((cell) => cell.imported && sidesLacking(cell).length > 0);
  // Among imports from before `names_workload`, only InferenceX's named a workload without counts.
  const isOneWorkload = cells.every(
    ({ workload, imported }) =>
      workload === uncounted?.workload &&
      (!imported || (imported.names_workload ?? imported.tool === 'InferenceX')),
  );
  if (!uncounted || isOneWorkload) return undefined;
  return `The ${sidesLacking(uncounted).join(' and ')} lengths of ${uncounted.imported?.file} are unknown, and the sides do not name one workload. If they did the same work, import them with the same --as-workload.`;
}

/** A measurement that is compared with itself would always pass, so the sides must not share one. */
function describeOverlap(baseline: Series, candidate: Series): string | undefined {
  const isShared = baseline.entries.some(({ run, cell }) =>
    candidate.entries.some(
      (other) =>
        run.provenance.host && other.run.id === run.id && cellId(other.cell) === cellId(cell),
    ),
  );
  return isShared
    ? 'Both sides hold the same measurement. Name another run or server as the baseline.'
    : undefined;
}

/**
 * Hardware labels decide if both sides have one, since the recorded host is the client's and the
 * server may be elsewhere.
 */
function describeHardware(a: Entry, b: Entry): string | undefined {
  const describeHost = ({ run, cell }: Entry): string | undefined => {
    const host = hostOf(run, cell);
    const [accelerator] = host?.accelerators ?? [];
    return accelerator
      ? `${host?.accelerators?.length} × ${accelerator}`
      : host && `${host.cores} cores of ${host.cpu}`;
  };
  const labels = [a, b].map(({ cell }) => cell.labels?.hardware);
  const [first, second] = labels.every(Boolean) ? labels : [a, b].map(describeHost);
  return first && second && first.toLowerCase() !== second.toLowerCase()
    ? `The hardware differs: ${first} and ${second}.`
    : undefined;
}

/**
 * A result with synthetic acceptance is comparable with a real one only if an acceptance check
 * passed in its run.
 */
function describeAcceptance(a: Entry, b: Entry): string | undefined {
  const isVouchedFor = ({ run, cell }: Entry): boolean =>
    cell.synthetic_acceptance === undefined ||
    (run.checks ?? []).some(
      ({ kind, server, outcome }) =>
        kind === 'acceptance' && server === cell.server && outcome === 'passed',
    );
  return a.cell.synthetic_acceptance === b.cell.synthetic_acceptance || [a, b].every(isVouchedFor)
    ? undefined
    : 'The sides differ in synthetic acceptance, and no acceptance check of the same run has passed.';
}

function sharesLaunches(baseline: Series, candidate: Series): boolean {
  const [{ run, cell }, ...others] = baseline.entries;
  return (
    others.length === 0 &&
    cell.trials.length > 1 &&
    run.id === candidate.entries[0].run.id &&
    run.provenance.suite?.order !== 'alternate'
  );
}

export function distrustOf({ entries }: Series, side: string): string | undefined {
  const { cell } =
    entries.find((entry) => ['invalid', 'failed', 'skipped'].includes(entry.cell.verdict)) ?? {};
  if (!cell) return undefined;
  const state = cell.verdict === 'failed' ? 'could not be measured' : `is ${cell.verdict}`;
  return `The ${side} ${state} (${cell.findings[0]?.code}). Mend that, and measure it again.`;
}
