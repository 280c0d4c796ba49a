/** What else the machine was doing during a trial. */

import { mapValues, meanBy } from 'es-toolkit';

/** A reading that could not be taken is absent. */
export interface MachineReadings {
  /** Processes other than tokendyno and the server used this share of all cores. */
  other_cpu_percent?: number;
  /** The hypervisor gave this share of all cores' time to other guests. */
  steal_percent?: number;
  /** The mean clock of the server's GPUs while they worked. */
  gpu_clock_mhz?: number;
  /** In this share of those samples, power or heat held the clock down. */
  gpu_throttled_percent?: number;
}

/** Averages each reading over the records that have it. Gives nothing if there is no reading. */
export function meanReadings(
  records: (MachineReadings | undefined)[],
): MachineReadings | undefined {
  const values: Record<string, number[]> = {};
  for (const [name, value] of records.flatMap((record) => Object.entries(record ?? {}))) {
    if (value === undefined) continue;
    values[name] ??= [];
    values[name].push(value);
  }
  if (Object.keys(values).length === 0) return undefined;
  return mapValues(values, (all) => Math.round(10 * meanBy(all, Number)) / 10);
}
