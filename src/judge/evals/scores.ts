/** Compares an eval's results, in lm-evaluation-harness's format, with their thresholds. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import type { Score } from '../../core/schema/checks.ts';
import type { Thresholds } from '../../core/schema/run-plan.ts';

function objectAt(data: unknown, ...path: string[]): JsonObject {
  const found = path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), data);
  return isObject(found) ? found : {};
}

function numberOf(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

/**
 * The harness reports a metric once for each answer filter. All of them must reach the minimum, in
 * every file.
 */
export function judgeScores(
  files: JsonObject[],
  { minimums, required, metric, otherwise }: Thresholds,
): Score[] {
  const scored = files.flatMap((file) => Object.keys(objectAt(file, 'results')));
  const fallbacks: Thresholds['minimums'] =
    otherwise === undefined
      ? {}
      : Object.fromEntries(
          scored.map((task) => [task, { minimum: otherwise, minimum_for: 'default' }]),
        );
  return Object.entries({ ...fallbacks, ...minimums }).flatMap(([task, threshold]) => {
    const reports = files.filter((file) => Object.hasOwn(objectAt(file, 'results'), task));
    const scores = reports.flatMap((file) => {
      const results = objectAt(file, 'results', task);
      const names = Object.keys(results).filter((name) => name.split(',')[0] === metric);
      return names.map((name): Score => {
        const value = numberOf(results[name]);
        return {
          task,
          metric: name,
          value,
          stderr: numberOf(results[name.replace(metric, `${metric}_stderr`)]),
          samples: numberOf(objectAt(file, 'n-samples', task).effective),
          ...threshold,
          outcome: value !== undefined && value >= threshold.minimum ? 'passed' : 'failed',
        };
      });
    });
    const isMissing = scores.length === 0 && (reports.length > 0 || required.includes(task));
    return isMissing ? [{ task, metric, ...threshold, outcome: 'failed' }] : scores;
  });
}

export function describeScore({ task, metric, value, stderr, minimum, outcome }: Score): string {
  if (value === undefined)
    return `${task} has no ${metric} score. If it has another, name that with metric.`;
  const error = stderr === undefined ? '' : ` ± ${stderr.toFixed(3)}`;
  const isClose = Math.abs(value - minimum) < 2 * (stderr ?? 0);
  const caveat = isClose ? ', by less than two standard errors' : '';
  return `${task} ${metric} is ${value.toFixed(3)}${error}, ${outcome === 'passed' ? 'which reaches' : 'below'} ${minimum}${caveat}.`;
}
