/** Reads the YAML files that a suite refers to: eval thresholds and golden acceptance lengths. */

import { mapValues, omit } from 'es-toolkit';
import * as z from 'zod';
import { UsageError } from '../../core/base/errors.ts';
import { isObject } from '../../core/base/json.ts';
import { suggest } from '../../core/base/suggest.ts';
import { minimums, type WrittenSpeculative } from '../../core/options/checks.ts';
import { either } from '../../core/options/keys.ts';
import { decimal } from '../../core/options/values.ts';
import type { Thresholds } from '../../core/schema/run-plan.ts';
import { readYaml, validated } from './yaml-file.ts';

const thresholdsByModel = z
  .strictObject({ default: minimums, models: z.record(z.string(), minimums) })
  .partial();
export type ThresholdsFile = z.output<typeof thresholdsByModel>;

export function readThresholds(file: string): ThresholdsFile {
  const isByModel = (data: unknown): boolean =>
    isObject(data) && Object.values(data).some(isObject);
  return validated(
    readYaml(file),
    either<ThresholdsFile, ThresholdsFile>(
      isByModel,
      thresholdsByModel,
      minimums.transform((flat) => ({ default: flat })),
    ),
  );
}

/** A model's own threshold overrides the default. `names` are those that the model may go by. */
export function minimumsFor(
  { default: usual = {}, models = {} }: ThresholdsFile,
  names: unknown[],
): Thresholds['minimums'] {
  const candidates = names.map((name) => String(name).toLowerCase());
  const own = Object.keys(models).find((key) => candidates.includes(key.toLowerCase()));
  return {
    ...mapValues(usual, (minimum) => ({ minimum, minimum_for: 'default' })),
    ...(own && mapValues(models[own] ?? {}, (minimum) => ({ minimum, minimum_for: own }))),
  };
}

const curve = z.record(z.string(), decimal(0, 1001));
const METADATA = ['collection', 'source_run'];
const golden = z.preprocess(
  (data) => (isObject(data) ? omit(data, METADATA) : data),
  z.record(z.string(), z.strictObject({ thinking_on: curve, thinking_off: curve }).partial()),
);

export function goldenLength(
  file: string,
  { model, thinking }: WrittenSpeculative,
  draftTokens: number,
): number {
  const models = new Map(Object.entries(validated(readYaml(file), golden)));
  const names = [...models.keys()];
  const curves = models.get(model ?? (names.length === 1 ? String(names[0]) : ''));
  if (!curves)
    throw new UsageError(
      `say which model of the golden file is meant. ${suggest(model ?? '', names)}`,
    );
  if (thinking === undefined && curves.thinking_on && curves.thinking_off) {
    throw new UsageError(
      'the golden file has lengths with and without thinking. Add "thinking: true" or false.',
    );
  }

  const lengths = (thinking ?? curves.thinking_on) ? curves.thinking_on : curves.thinking_off;
  const length = lengths?.[draftTokens];
  if (length === undefined) {
    throw new UsageError(
      `the golden file has no length for ${draftTokens} draft tokens${lengths ? '' : ' with this thinking'}.`,
    );
  }
  if (length < 1 || length > draftTokens + 1) {
    throw new UsageError(
      `the golden length ${length} is impossible with ${draftTokens} draft tokens: it lies from 1 to ${draftTokens + 1}.`,
    );
  }
  return length;
}
