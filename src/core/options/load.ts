/** How much is sent, and when. */

import type * as z from 'zod';
import { parseCount, parseNumber } from '../base/units.ts';
import { ARRIVALS, type Count } from '../schema/settings.ts';
import { type Given, group, option } from './option.ts';
import { MAX_CONCURRENCY, MAX_RATE, stages } from './stages.ts';
import {
  choice,
  count,
  decimal,
  duration,
  listOf,
  parsed,
  parseRange,
  positiveDuration,
  text,
  withSyntax,
} from './values.ts';

export const MAX_REQUESTS = 10_000_000;

/**
 * A range such as `1..64` doubles at each step. It always has both its bounds, even if they are equal, so
 * that a search can tell it from a single value.
 */
function stepsOf(item: string, { min, max }: { min: number; max: number }): number[] {
  if (!item.includes('..')) return [max];
  const values = [min];
  for (let value = 2 * min; value < max; value *= 2) values.push(value);
  return [...values, max];
}

const concurrencies = listOf((item) => stepsOf(item, parseRange(item, MAX_CONCURRENCY)));
const parseRate = (text: string): number => parseNumber(text, 0.001, MAX_RATE);
const rates = listOf((item) => stepsOf(item, parseRange(item, MAX_RATE, parseRate)));
const speeds = listOf((item) => [parseNumber(item.replace(/x$/i, ''), 0.0001, 1_000_000)]);

/** Accepts a number of requests, or with the suffix `x` a number per user. */
function requestCount(min: number): z.ZodType<Count, string | number> {
  const type = parsed((spelling) => ({
    amount: parseCount(spelling.replace(/x$/i, ''), min, MAX_REQUESTS),
    per_user: /x$/i.test(spelling),
  }));
  return withSyntax(type, { value: '<n>' });
}

export const LOAD = group('Load', ['bench', 'load'], {
  concurrency: option(concurrencies, 'Users, like 1,4,16 or 1..64. With a rate it is a cap.', {
    otherwise: '1',
  }),
  rate: option(rates, 'Requests per second in an open loop, like 2,5 or 0.5..8.'),
  stages: option(
    stages,
    'A load that changes: times with a level or a ramp, like 30s:10,2m:10..100.',
  ),
  stageUnit: option(choice(['rate', 'concurrency']), "What the stages' levels are.", {
    otherwise: 'rate',
  }),
  speed: option(speeds, 'Replay a trace this much faster.', {
    otherwise: '1, without a rate or concurrency',
  }),
  arrivals: option(choice(ARRIVALS), 'How an open loop spaces its requests.', {
    otherwise: 'poisson',
  }),
  burstiness: option(
    decimal(0.01, 1000),
    'The shape of gamma arrivals. 1 is Poisson, and lower is burstier.',
  ),
  requests: option(requestCount(1), 'Requests for each load. 10x is ten for each user.', {
    otherwise: '10x, or 30s of arrivals, and at least 20',
  }),
  duration: option(positiveDuration, 'Stop sending after this long.'),
  warmup: option(requestCount(0), 'Requests before each load that are not measured.', {
    otherwise: 'one short wave before the first load',
  }),
  stagger: option(duration, "Spread the users' starts over this long.", { default: '0s' }),
  drain: option(duration, 'Cut requests off this long after sending stops.', {
    otherwise: '2m after a duration',
  }),
});

export const CLIENT = group('Client', ['bench', 'suite'], {
  seed: option(count(0, Number.MAX_SAFE_INTEGER), 'Decides the lengths and the schedule.', {
    default: 0,
  }),
  salt: option(text, 'Decides the text, so that the same prompts can be sent again.', {
    places: ['bench'],
    otherwise: 'new for each trial',
  }),
  threads: option(count(1, 256), 'Load threads.', { otherwise: 'as the load needs' }),
});

export type LoadOptions = Given<typeof LOAD>;
