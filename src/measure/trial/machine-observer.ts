/** Records what else the machine was doing during a trial. It makes no finding, since a shared machine is no fault of the server. */

import { now } from '../../core/base/clock.ts';
import { type MachineReadings, meanReadings } from '../../core/schema/machine.ts';
import { type CpuTimes, cpuReadings, ownCpuMs, readCpuTimes } from '../machine/cpu.ts';
import { type GpuSampler, type GpuSource, sampleGpus } from '../machine/gpu.ts';
import { listProcesses, type ProcessEntry } from '../server/process-table.ts';
import type { Footprint } from '../server/teardown.ts';
import type { TrialObserver } from './observer.ts';

export interface MachineSource {
  /** A server that is only a URL has none, so its CPU time cannot be told from that of others. */
  footprints: Footprint[];
  gpu?: GpuSource;
}

interface Snapshot {
  at: number;
  times?: CpuTimes;
  processes: ProcessEntry[];
}

const SAMPLE_GPUS_EVERY_MS = 1000;
/** CPU time is counted in steps of 10 ms, so the readings of a shorter trial would be mostly rounding. */
const MIN_TRIAL_MS = 500;

export function machineObserver({ footprints, gpu }: MachineSource): TrialObserver {
  const isLaunched = footprints.length > 0;
  let before: Snapshot;
  let after: Snapshot | undefined;
  let sampler: GpuSampler | undefined;

  const snapshot = (): Snapshot => ({
    at: now(),
    times: readCpuTimes(),
    processes: isLaunched ? listProcesses() : [],
  });
  const readCpu = async (): Promise<MachineReadings | undefined> => {
    if (!before.times || !after?.times) return undefined;
    const ownMs = isLaunched
      ? await ownCpuMs(before.processes, after.processes, footprints)
      : undefined;
    return cpuReadings(before.times, after.times, ownMs);
  };

  return {
    async start() {
      sampler = gpu && sampleGpus(gpu, SAMPLE_GPUS_EVERY_MS);
      before = snapshot();
    },
    async stop() {
      if (now() - before.at >= MIN_TRIAL_MS) after = snapshot();
      sampler?.stop();
    },
    finish: async () => ({
      metrics: {},
      findings: [],
      samples: [],
      machine: meanReadings([await readCpu(), ...(sampler?.readings() ?? [])]),
    }),
  };
}
