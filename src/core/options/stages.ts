/** Reads `--stages`, and turns it into the settings of a load. */

import { sumBy } from 'es-toolkit';
import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { parseDuration, parseNumber } from '../base/units.ts';
import type { LoadSettings } from '../schema/settings.ts';
import { peakOf, type Stage } from '../schema/stages.ts';
import { parsed, withSyntax } from './values.ts';

export const MAX_CONCURRENCY = 100_000;
export const MAX_RATE = 1_000_000;
const MAX_STAGES = 100;
const MAX_HOURS = 240;

const STAGE = /^(?:([a-z][\w-]*)\s*=)?([^:]+):([^:]+)$/i;

function parseStage(text: string, index: number): Stage {
  const [, name = String(index + 1), time, levels = ''] = STAGE.exec(text.trim()) ?? [];
  const bounds = levels.split('..');
  if (time === undefined || bounds.length > 2)
    throw new UsageError(
      `"${text.trim()}" is not a stage. Write a time and a level or a ramp, like 30s:10, 2m:10..100 or spike=10s:200.`,
    );
  const [from = 0, to = from] = bounds.map((bound) => parseNumber(bound, 0, MAX_RATE));
  const duration_ms = parseDuration(time);
  if (duration_ms === 0) throw new UsageError(`the stage "${text.trim()}" takes no time.`);
  return { name, duration_ms, from, to };
}

function parseStages(text: string): Stage[] {
  const written = text.split(',');
  if (written.length > MAX_STAGES) throw new UsageError(`give at most ${MAX_STAGES} stages.`);
  const all = written.map(parseStage);
  const twice = all.find(({ name }, at) => all.findIndex((other) => other.name === name) < at);
  if (twice) throw new UsageError(`two stages are called "${twice.name}".`);
  if (peakOf(all) === 0) throw new UsageError('no stage has any load.');
  if (sumBy(all, ({ duration_ms }) => duration_ms) > MAX_HOURS * 3_600_000)
    throw new UsageError(`the stages are over the limit of ${MAX_HOURS}h.`);
  return all;
}

export const stages = withSyntax(
  z
    .union([z.string(), z.array(z.string())], { error: 'expected stages, like 30s:10,2m:10..100.' })
    .transform((written): string | number => String(written))
    .pipe(parsed(parseStages)),
  { value: '<time:level>', isRepeatable: true },
);

/** A staged load has its highest level as its rate or concurrency, by which the client is sized. */
export function stagedLoadOf(
  all: Stage[],
  stage_unit: 'rate' | 'concurrency',
): Pick<LoadSettings, 'rate' | 'concurrency' | 'shape' | 'stages' | 'stage_unit' | 'duration_ms'> {
  const isCount = (level: number): boolean => Number.isInteger(level) && level <= MAX_CONCURRENCY;
  if (stage_unit === 'concurrency' && !all.every(({ from, to }) => isCount(from) && isCount(to)))
    throw new UsageError(`a stage's users are a whole number of at most ${MAX_CONCURRENCY}.`);
  const shapeOf = ({ duration_ms, from, to }: Stage): string =>
    `${duration_ms / 1000}s:${from}${to === from ? '' : `..${to}`}`;
  return {
    [stage_unit]: peakOf(all),
    shape: all.map(shapeOf).join(','),
    stages: all,
    stage_unit,
    duration_ms: sumBy(all, ({ duration_ms }) => duration_ms),
  };
}
