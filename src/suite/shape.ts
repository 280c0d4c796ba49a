/** The keys of a suite. Those that `bench` has as flags are spelt the same. */
import { z } from 'zod';
import { isObject } from '../base/json.ts';
import { choice, count, duration, flag, positiveDuration, text } from '../schema/fields.ts';
import { measureOptions, requestOptions, scenario } from '../schema/options.ts';
import { evaluation, parity } from './check-shapes.ts';
import { either, keys, name, oneOrMore } from './keys.ts';
import { command, env } from './process-shape.ts';
import { labels, load, server } from './server-shape.ts';

export const MAX_REPEATS = 100;

const { slo, audit } = measureOptions.shape;
const workloadKeys = keys({ scenario, load, ...requestOptions.shape, slo, audit });

export type WrittenWorkload = z.output<typeof workloadKeys>;

const workload: z.ZodType<WrittenWorkload> = either(
  isObject,
  workloadKeys,
  scenario.transform((only) => ({ scenario: only })),
);

export const suiteShape = keys({
  ...measureOptions.shape,
  ...requestOptions.shape,
  servers: z.record(name, server),
  workloads: z.record(name, workload),
  load,
  parity: oneOrMore(parity),
  evals: z.record(name, evaluation),
  repeats: count(1, MAX_REPEATS).describe('Trials of each cell.'),
  order: choice(['alternate', 'grouped']).describe('grouped launches each server only once.'),
  canary: flag.describe('Measure the cheapest cell first, and stop if it fails.'),
  failFast: flag.describe('Stop at the first cell that fails.'),
  setup: command.describe('Runs once, before any server.'),
  setupTimeout: positiveDuration,
  startupTimeout: positiveDuration,
  grace: duration,
  env,
  labels,
  watch: oneOrMore(text),
});

export type WrittenSuite = z.output<typeof suiteShape>;
