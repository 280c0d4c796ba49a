/** Turns the options of a load into the settings of each load that they ask for. */

import { uniq } from 'es-toolkit';
import { UsageError } from '../base/errors.ts';
import { plural } from '../format/numbers.ts';
import {
  isOpenLoop,
  type Load,
  type LoadSettings,
  type SearchSettings,
  type WorkloadSettings,
} from '../schema/settings.ts';
import { LOAD, type LoadOptions } from './load.ts';
import { withDefaults } from './option.ts';
import type { RequestFacts } from './resolve-request.ts';
import { stagedLoadOf } from './stages.ts';

export const MAX_CELLS = 100_000;

/** What the defaults need to know of a workload. */
export interface WorkloadFacts extends RequestFacts {
  settings: WorkloadSettings;
  /** One pass through the workload has this many requests. An endless workload has no count. */
  requests?: number;
  /** The longest conversation has this many turns. */
  turns: number;
  /** A workload of agents' sessions has this many. */
  sessions?: number;
  /** A trace has this many arrivals per second on average. */
  tracePerS?: number;
}

/** Counts the cells that these options make of one workload, without resolving them. */
export function countLoads({ rate, speed, concurrency }: LoadOptions): number {
  return ((rate ?? speed)?.length ?? 1) * (concurrency?.length ?? 1);
}

export function arrivalsOf(options: LoadOptions): Pick<LoadSettings, 'arrivals' | 'burstiness'> {
  const { burstiness, arrivals = burstiness === undefined ? 'poisson' : 'gamma' } = options;
  if ((arrivals === 'gamma') !== (burstiness !== undefined)) {
    throw new UsageError(
      'gamma arrivals and burstiness go together. A burstiness of 1 is Poisson; lower is burstier.',
    );
  }
  return { arrivals, burstiness };
}

export function extentOf(
  options: LoadOptions,
): Pick<LoadSettings, 'duration_ms' | 'stagger_ms' | 'drain_ms'> {
  const { duration, stagger, drain } = withDefaults(LOAD, options);
  return { duration_ms: duration, stagger_ms: stagger, drain_ms: drain };
}

export function resolveLoads(workload: WorkloadFacts, options: LoadOptions): LoadSettings[] {
  if (options.stages) return resolveStaged(workload, options);
  if (options.stageUnit) throw new UsageError('stage-unit goes with stages.');
  const { duration } = options;
  const [rates, users] = [options.rate, options.concurrency].map((list) => list && uniq(list));
  const { tracePerS, settings } = workload;
  const speeds = options.speed ?? (tracePerS && !rates && !users ? [1] : undefined);
  const mistake =
    (!rates &&
      (options.arrivals || options.burstiness) &&
      'arrivals and burstiness shape an open loop. Give a rate too.') ||
    ((rates || speeds) &&
      options.stagger &&
      'stagger spreads the users of a closed loop. It does not go with a rate.') ||
    (speeds &&
      !tracePerS &&
      `speed is for replaying a trace, and ${settings.name} has no times.`) ||
    (speeds &&
      rates &&
      'a trace is replayed either at its own times, with a speed, or at a rate.') ||
    (settings.documents &&
      rates &&
      'documents are sent in a closed loop. Give a concurrency in place of the rate.');
  if (mistake) throw new UsageError(mistake);
  if (countLoads(options) > MAX_CELLS)
    throw new UsageError(`these loads make over ${MAX_CELLS} cells, which is the limit.`);

  const paces: Load[] = rates?.map((rate) => ({ rate })) ??
    speeds?.map((speed) => ({ speed })) ?? [{}];
  const loads: Load[] = paces.flatMap((pace) =>
    (users ?? [isOpenLoop(pace) ? undefined : 1]).map((concurrency) => ({ concurrency, ...pace })),
  );
  return loads.map((load) => {
    const whole =
      duration && !load.speed
        ? undefined
        : (workload.requests ?? workload.turns * defaultRequestCount(load));
    return {
      ...load,
      ...(rates && arrivalsOf(options)),
      ...(load.speed &&
        tracePerS && { replay_per_s: Number((load.speed * tracePerS).toPrecision(3)) }),
      requests: resolveCount(options.requests, load) ?? whole,
      warmup: resolveCount(options.warmup, load) ?? 0,
      ...extentOf(options),
      // The rounds of the long-document test decide the number of requests.
      ...(settings.documents && {
        requests: workload.requests,
        duration_ms: undefined,
        drain_ms: undefined,
      }),
    };
  });
}

export function warmUpOf(load: LoadSettings, search?: SearchSettings): LoadSettings {
  const { warmup, concurrency, replay_per_s = 1, rate = replay_per_s } = load;
  // A closed loop goes as fast as the server answers, which could be over the ceiling.
  if (search?.by === 'rate' && search.ceiling)
    return { rate, arrivals: 'constant', requests: warmup, warmup: 0, stagger_ms: 0 };
  const users = Math.min(warmup, concurrency ?? Math.ceil(rate));
  return { concurrency: users, requests: warmup, warmup: 0, stagger_ms: 0 };
}

/** The default count is ten requests per user or half a minute of arrivals, and never fewer than 20. */
export function defaultRequestCount({ concurrency = 1, rate }: Load): number {
  return Math.max(20, rate === undefined ? 10 * concurrency : Math.ceil(30 * rate));
}

export function resolveCount(
  count: LoadOptions['requests'],
  { concurrency }: Load,
): number | undefined {
  if (!count?.per_user) return count?.amount;
  if (concurrency === undefined) {
    throw new UsageError(`"${count.amount}x" multiplies the concurrency, and none is given.`);
  }
  return count.amount * concurrency;
}

/** Refuses a load that is not a number of sessions at a time, if the workload is of agents' sessions. */
export function checkSessionLoad(
  { sessions, requests = 1, settings }: WorkloadFacts,
  options: LoadOptions,
  search?: string,
): void {
  if (sessions === undefined) return;
  const other = (['rate', 'speed', 'stages', 'stagger'] as const).find((name) => options[name]);
  const lanes = Math.max(...(options.concurrency ?? [1]));
  const plays = Math.ceil(
    (sessions * (resolveCount(options.requests, { concurrency: lanes }) ?? requests)) / requests,
  );
  const mistake =
    ((other || search === 'rate') && `It does not go with ${other ?? 'a search for the rate'}.`) ||
    (search &&
      (!options.duration || options.requests) &&
      'A search needs a duration for each load, and no count of requests.') ||
    ((options.requests || !options.duration) &&
      plays < lanes &&
      `This load has ${plural(plays, 'session')}, too few for ${lanes} at a time. Give it a duration alone.`);
  if (mistake)
    throw new UsageError(
      `${settings.name} holds agents' sessions, and its concurrency counts them. ${mistake}`,
    );
}

function resolveStaged({ settings }: WorkloadFacts, options: LoadOptions): LoadSettings[] {
  const { stages = [], stageUnit = 'rate', concurrency: caps } = options;
  const isOpen = stageUnit === 'rate';
  const own = [
    'rate',
    'speed',
    'duration',
    'stagger',
    ...(isOpen ? [] : ['concurrency', 'requests', 'arrivals', 'burstiness']),
  ];
  const clash =
    own.find((name) => Reflect.get(options, name)) ?? (settings.documents && 'documents');
  if (clash)
    throw new UsageError(
      `stages of ${stageUnit} decide the load and its time, so they do not go with ${clash}.`,
    );

  return (caps ? uniq(caps) : [undefined]).map((concurrency) => {
    const load = { concurrency, ...extentOf(options), ...stagedLoadOf(stages, stageUnit) };
    return {
      ...load,
      ...(isOpen && arrivalsOf(options)),
      requests: resolveCount(options.requests, load),
      warmup: resolveCount(options.warmup, load) ?? 0,
    };
  });
}
