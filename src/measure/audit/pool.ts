/** Pools the trials of a cell into one measurement. */

import { compact, mapValues, uniqWith } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { plural } from '../../core/format/numbers.ts';
import { type Metrics, OBSERVED, valueAt } from '../../core/schema/metrics.ts';
import {
  type Finding,
  type Measurement,
  measurementOf,
  type Trial,
} from '../../core/schema/run.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { meanOf } from '../../core/stats/moments.ts';
import { computeFigures, tidy } from '../metrics/figures.ts';
import type { Samples } from '../metrics/samples.ts';
import { isSameVersion } from '../server/version.ts';
import { judge, unmeasured } from './assessment.ts';
import { fewSamples } from './outcomes.ts';

export interface Round {
  round: number;
  trial?: Trial;
  failure?: Finding;
}

const MAXIMA = ['server_queue_max', 'kv_use_max_percent'];

/**
 * The figures are computed over the requests of all trials. The findings come from the audit of
 * each trial.
 */
export async function poolRounds(
  rounds: [Round, ...Round[]],
  settings: CellSettings,
  samplesOf: (trial: Trial) => Promise<Samples>,
): Promise<Measurement> {
  const trials = rounds.flatMap(({ trial }) => trial ?? []);
  const [first] = trials;
  if (!first) return unmeasured(rounds[0].failure as Finding);
  if (rounds.length === 1) return measurementOf(first);

  const samples: Samples[] = [];
  for (const trial of trials) samples.push(await samplesOf(trial));
  const figures = computeFigures(samples, settings);
  Object.assign(figures.metrics, tidy(poolObserved(trials)));

  const found = rounds.flatMap(({ round, trial, failure }) => {
    // Another round did measure the cell, so a failed round makes it invalid and not failed.
    const findings = failure
      ? [{ ...failure, severity: 'invalid' as const }]
      : (trial?.findings ?? []);
    return findings
      .filter(({ code }) => code !== 'few-samples')
      .map((finding) => ({ round, finding }));
  });
  const merged = [...groupBy(found, ({ finding }) => finding.code).values()].map((same) => {
    const [worst = same[0].finding] = judge(same.map(({ finding }) => finding)).findings;
    const isUnanimous = same.every(({ finding }) => finding.message === worst.message);
    if (isUnanimous && same.length === rounds.length) return worst;
    const shown = same.find(({ finding }) => finding === worst)?.round;
    const others = same.length > 1 ? ` (and ${plural(same.length - 1, 'other')})` : '';
    return { ...worst, message: `Trial ${shown}${others}: ${worst.message}` };
  });

  const overall = [fewSamples().conclude(figures), mixedVersions(trials)];
  return { ...judge([...merged, ...compact(overall)]), ...figures };
}

function mixedVersions(trials: Trial[]): Finding | undefined {
  const versions = uniqWith(
    trials.flatMap((trial) => trial.launch?.version ?? []),
    isSameVersion,
  );
  if (versions.length < 2) return undefined;
  return {
    code: 'mixed-versions',
    severity: 'invalid',
    message: `Its trials ran on different versions of the engine. Measure it again in a new run.\n${versions.join('\n')}`,
  };
}

/** A figure is pooled only if every trial has it. A maximum stays a maximum, and the rest are means. */
function poolObserved(trials: Trial[]): Metrics {
  const pooled = (metric: string): number | undefined => {
    const values = trials.flatMap((measured) => valueAt(measured, metric) ?? []);
    if (values.length < trials.length) return undefined;
    return MAXIMA.includes(metric) ? Math.max(...values) : meanOf(values);
  };
  const { counter } = trials[0]?.metrics ?? {};
  return {
    ...mapValues(OBSERVED, (_, name) => pooled(name)),
    counter:
      counter && (mapValues(counter, (_, name) => pooled(`counter.${name}`)) as Metrics['counter']),
  };
}
