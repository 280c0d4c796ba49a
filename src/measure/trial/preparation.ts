/** Sees to it that a load starts on a server that is warm and has finished the load before it. */

import { now } from '../../core/base/clock.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import { warmUpOf } from '../../core/options/resolve-load.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Finding } from '../../core/schema/run.ts';
import type { ServerCondition } from '../server/managed-server.ts';
import type { Target } from '../server/target.ts';
import { awaitIdle, isAbandoned } from './leftovers.ts';
import type { Phase, Player } from './phase.ts';
import { warmServer } from './warming.ts';

interface Preparation extends Omit<Phase, 'name' | 'load' | 'keep'> {
  target: Target;
  condition: ServerCondition;
}

/** InferenceX gives its warm-up this long. */
const PRIMING_MS = 1_800_000;

/** Resolves to a finding if the server stayed busy, or could not be primed. */
export async function prepareServer(
  plan: Preparation,
  play: Player,
  controls: Controls,
): Promise<Finding | undefined> {
  const { settings, target, workload, condition, salt } = plan;
  const { load } = settings;
  const { signal, emit } = controls;
  const settle = async (): Promise<Finding | undefined> => {
    if (!condition.mayBeBusy) return undefined;
    emit({ kind: 'activity', activity: 'awaiting-idle' });
    const busy = await awaitIdle(target, signal);
    condition.mayBeBusy = busy !== undefined;
    return busy;
  };

  try {
    const busy = await settle();
    if (load.warmup > 0) {
      const warmUp: Phase = {
        ...plan,
        name: 'warm-up',
        load: warmUpOf(load, settings.search),
        salt: `${salt} warm-up`,
        isTagged: true,
        keep: (records) => noteAbandoned(condition, records),
      };
      await play(warmUp, controls);
    } else if (!condition.isWarm && !settings.starts_cold) {
      emit({ kind: 'activity', activity: 'warming' });
      if (await warmServer(target, workload, load, signal)) condition.mayBeBusy = true;
    }
    condition.isWarm ||= load.warmup > 0 || !settings.starts_cold;
    const unprimed = workload.replay?.needsPriming(load)
      ? await prime(plan, play, controls)
      : undefined;
    return unprimed ?? busy ?? (await settle());
  } catch (error) {
    // The trial reports an interruption, and a search keeps the loads that it has measured.
    if (signal.aborted) return undefined;
    throw error;
  }
}

/** Sessions that start midway would otherwise be measured with a cold cache. The salt is the load's own, so the text is too. */
async function prime(
  plan: Preparation,
  play: Player,
  controls: Controls,
): Promise<Finding | undefined> {
  const { concurrency } = plan.settings.load;
  const load = { concurrency, duration_ms: PRIMING_MS, warmup: 0, stagger_ms: 0 };
  let trouble: string | undefined;
  const keep = (records: RequestRecord[]): void => {
    noteAbandoned(plan.condition, records);
    // A first token may be the end of the text, and the prompt is cached all the same.
    trouble ??= records.find(({ error }) => error && error.cause !== 'empty')?.error?.message;
  };
  const startedAt = now();
  await play({ ...plan, name: 'warm-up', load, isPriming: true, keep }, controls);
  if (now() - startedAt >= PRIMING_MS)
    trouble ??= `it did not end within ${formatDuration(PRIMING_MS)}`;
  if (trouble === undefined) return undefined;
  return {
    code: 'warm-up-failed',
    severity: 'invalid',
    message: `The sessions' warm-up failed (${trouble}), so some began without their history in the cache. See the server's log, or replay fewer sessions at once.`,
  };
}

export function noteAbandoned(condition: ServerCondition, records: RequestRecord[]): void {
  condition.mayBeBusy ||= records.some(isAbandoned);
}
