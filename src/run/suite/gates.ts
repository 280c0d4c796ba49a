/** Gives a suite's gates for each workload, and the repeats that they need. */

import { omit } from 'es-toolkit';
import { isObject } from '../../core/base/json.ts';
import { type Gates, isHistory } from '../../core/options/gates.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import type { Repeats } from '../../core/schema/run-plan.ts';
import { needsInterval, type RelativeGate, relativeGatesOf } from '../../judge/gates/relative.ts';

/** Gates stop as soon as they are decided, so only a noisy machine or a close call takes this many rounds. */
export const UNTIL_DECIDED: Repeats = { min: 3, max: 30 };

export function repeatsOf(suite: WrittenSuite): Repeats {
  if (suite.repeats) return suite.repeats;
  if (!relativeGatesIn(suite).some(needsInterval)) return { min: 1, max: 1 };
  const { min } = UNTIL_DECIDED;
  return gainsFromRounds(suite) ? UNTIL_DECIDED : { min, max: min };
}

/** History counts each run once however many trials it has, so more trials cannot decide a gate against it. */
export function gainsFromRounds(suite: WrittenSuite): boolean {
  if (!suite.baseline?.some(isHistory)) return true;
  return hasStoredGates(suite) && relativeGatesIn(suite, [gatesOf]).some(needsInterval);
}

export function relativeGatesIn(
  suite: WrittenSuite,
  kinds = [gatesOf, storedGatesOf],
): RelativeGate[] {
  return Object.keys(suite.workloads ?? {}).flatMap((workload) =>
    kinds.flatMap((kind) => relativeGatesOf(kind(suite, workload))),
  );
}

export function hasStoredGates(suite: WrittenSuite): boolean {
  return relativeGatesIn(suite, [storedGatesOf]).length > 0;
}

export function gatesOf({ gates, workloads }: WrittenSuite, workload: string): Gates {
  return omit(overlay(gates, workloads?.[workload]?.gates), ['stored']);
}

export function storedGatesOf({ gates, workloads }: WrittenSuite, workload: string): Gates {
  return overlay(gates?.stored, workloads?.[workload]?.gates?.stored);
}

/** A workload's limits override the suite's, metric by metric. */
export function overlay<Limits extends Gates>(below?: Limits, above?: Limits): Limits {
  const own = Object.entries(above ?? {}).map(([key, value]) => {
    const usual: unknown = below && Reflect.get(below, key);
    return [key, isObject(usual) && isObject(value) ? { ...usual, ...value } : value];
  });
  return { ...below, ...Object.fromEntries(own) };
}
