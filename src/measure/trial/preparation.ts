/** Sees to it that a load starts on a server that is warm and has finished the load before it. */

import { warmUpOf } from '../../core/options/resolve.ts';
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

/** Resolves to a finding if the server stayed busy. */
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
    return busy ?? (await settle());
  } catch (error) {
    // The trial reports an interruption, and a search keeps the loads that it has measured.
    if (signal.aborted) return undefined;
    throw error;
  }
}

export function noteAbandoned(condition: ServerCondition, records: RequestRecord[]): void {
  condition.mayBeBusy ||= records.some(isAbandoned);
}
